package simulation

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/cluster"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/eviction"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/controller/internal/rollout"
	"github.com/polypod/polypod/controller/internal/set"
)

// setSeeing is seeing for a set.
func setSeeing(change func(*set.Observed)) func(*cluster.SetReconciler) {
	return func(r *cluster.SetReconciler) {
		r.Decide = func(o set.Observed) set.Decision {
			o.Set = o.Set.DeepCopy()
			change(&o)
			return set.Decide(o)
		}
	}
}

// setDeciding is deciding for a set.
func setDeciding(change func(set.Observed, *set.Decision)) func(*cluster.SetReconciler) {
	return func(r *cluster.SetReconciler) {
		r.Decide = func(o set.Observed) set.Decision {
			d := set.Decide(o)
			d.Status = *d.Status.DeepCopy()
			change(o, &d)
			return d
		}
	}
}

// replicasSaying returns a decider of replicas that spoils their answers to the set.
func replicasSaying(change func(*v1alpha1.PolyPod, *v1alpha1.ReplicaStatus)) func(rollout.Observed) rollout.Decision {
	return deciding(func(o rollout.Observed, d *rollout.Decision) { change(o.PolyPod, d.Status.Replica) })
}

func readingUnknownAs(value float64) func(*set.Observed) {
	return func(o *set.Observed) {
		if len(o.Metrics.Readings) > 0 && o.Metrics.Readings[0].Err != nil {
			o.Metrics.Readings = []prometheus.Reading{{Value: value}}
		}
	}
}

// noSets is a source in which every replica is an orphan.
type noSets struct{ kube.SetSource }

func (noSets) Set(context.Context, client.ObjectKey) (*kube.PolyPodSet, error) { return nil, nil }

var setMutants = map[string]mutant{
	"a step waits for one replica": {breaks: "grown", sets: setSeeing(func(o *set.Observed) {
		if isSetIn(o.Set.Status.Order, v1alpha1.PhaseGrowing) && len(o.Replicas) > 1 {
			o.Replicas, o.Set.Spec.Replicas = o.Replicas[:1], new(int32(1))
		}
	})},
	"it joins before it has grown": {breaks: "grown", decide: replicasSaying(func(p *v1alpha1.PolyPod, answer *v1alpha1.ReplicaStatus) {
		if p.Spec.Replica.State == v1alpha1.ReplicaJoining {
			answer.Behind, answer.Growing = "", ""
		}
	})},
	"it does not drain": {breaks: "grown", sets: setSeeing(func(o *set.Observed) {
		if o.Set.Status.Order != nil {
			o.Set.Spec.Handover.DrainSeconds = new(int32(0))
		}
	})},
	"it does not wait for the gateway": {breaks: "grown", sets: setDeciding(func(o set.Observed, d *set.Decision) {
		if isSetIn(o.Set.Status.Order, v1alpha1.PhaseRouting) && isSetIn(d.Status.Order, v1alpha1.PhaseRouting) {
			d.Status.Order.Phase = v1alpha1.PhaseDraining
		}
	})},
	"a destination need not be Ready": {breaks: "served", decide: replicasSaying(func(p *v1alpha1.PolyPod, answer *v1alpha1.ReplicaStatus) {
		if p.Status.Report.Begun != "" {
			answer.Growing = ""
			for i := range answer.Versions {
				answer.Versions[i].Reachable, answer.Versions[i].Problem = true, ""
			}
		}
	})},
	"the source stops once the destination has grown": {breaks: "served", decide: deciding(func(o rollout.Observed, d *rollout.Decision) {
		for _, pod := range o.Pods {
			if order := d.Status.Order; isIn(order, v1alpha1.PhaseHandingOver) && versionOf(pod) == order.From {
				d.Changes = d.Changes.And(decision.Deleting(pod))
			}
		}
	})},
	"a new budget replaces all replicas at once": {breaks: "replicas", sets: setSeeing(func(o *set.Observed) {
		hasOldBudget := func(p *v1alpha1.PolyPod) bool { return !p.Spec.Budget.Memory.Equal(o.Set.Status.Budget.Memory) }
		if slices.ContainsFunc(o.Replicas, hasOldBudget) {
			o.Set.Spec.Replicas = new(int32(0))
		}
	})},
	"an anchor never shrinks": {breaks: "reserved", decide: replicasSaying(func(p *v1alpha1.PolyPod, answer *v1alpha1.ReplicaStatus) {
		if answer.Resize != nil && answer.Resize.Budget.Memory.Equal(p.Status.Report.Budget.Memory) {
			answer.Resize.Phase = v1alpha1.ResizeDone
		}
	})},
	"a deferred resize is not withdrawn": {breaks: "reserved", decide: deciding(func(o rollout.Observed, d *rollout.Decision) {
		if said := o.PolyPod.Status.Replica; said != nil && said.Resize != nil && said.Resize.Phase == v1alpha1.ResizeWithdrawn {
			d.Changes.Resize = nil
		}
	})},
	"a replica has left once it is told to": {breaks: "drained", decide: seeing(func(o *rollout.Observed) {
		if o.PolyPod.Spec.Replica.State == v1alpha1.ReplicaLeaving {
			o.EndpointsSince = nil
		}
	})},
	"a Service goes before its backend": {breaks: "route", sets: setDeciding(func(o set.Observed, d *set.Decision) {
		for _, service := range o.Services {
			if !slices.ContainsFunc(d.Status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Name == versionOf(service) }) {
				d.Changes = d.Changes.And(decision.Deleting(service))
			}
		}
	})},
	"replicas are made from the cache": {breaks: "replicas", sets: func(r *cluster.SetReconciler) { r.Live = r.Cache }},
	"no answer is taken for a yes": {breaks: "counts", sets: setSeeing(func(o *set.Observed) {
		if o.Handover.Outcome == handover.Pending {
			o.Handover.Outcome = handover.Done
		}
	})},
	"a restore starts from the spec": {breaks: "counts", sets: setSeeing(func(o *set.Observed) {
		if o.Set.Status.Accepted == nil {
			delete(o.Set.Annotations, v1alpha1.AnnotationCheckpoint)
		}
	})},
	"the webhook's answer is forgotten": {breaks: "webhook", sets: func(r *cluster.SetReconciler) {
		r.Decide = func(o set.Observed) set.Decision {
			if o.Handover.Outcome == handover.Done {
				r.Handovers.Forget(key)
				o.Handover = handover.Status{}
			}
			return set.Decide(o)
		}
	}},
	"it is Ready while a replica is not": {breaks: "truth", sets: setDeciding(func(_ set.Observed, d *set.Decision) {
		if ready := &d.Status.Conditions[0]; ready.Reason == v1alpha1.ReasonReplicaNotReady {
			ready.Status = "True"
		}
	})},
	"a Service has no owner": {breaks: "deletion", sets: setDeciding(func(_ set.Observed, d *set.Decision) {
		d.Changes.Update = slices.DeleteFunc(d.Changes.Update, func(u decision.Update) bool {
			return len(u.Before.GetOwnerReferences()) == 0 && versionOf(u.Before) != ""
		})
		for _, batch := range d.Changes.Create {
			if versionOf(batch.Objects[0]) != "" {
				batch.Objects[0].SetOwnerReferences(nil)
			}
		}
	})},
	"drift is not repaired": {breaks: "recovery", sets: setDeciding(func(o set.Observed, d *set.Decision) {
		hasDrifted := func(r objects.Route) bool { return r.Backends()[0].Weight >= 100 }
		if slices.ContainsFunc(o.Routes, hasDrifted) {
			d.Changes.Update = nil
		}
	})},
	"windows are ignored": {breaks: "window", sets: setSeeing(func(o *set.Observed) {
		for i := range o.Set.Spec.Tenants {
			o.Set.Spec.Tenants[i].Window = nil
		}
	})},
	"a window is looked at only when a step begins": {breaks: "window", sets: setSeeing(func(o *set.Observed) {
		for i := range o.Set.Spec.Tenants {
			if o.Set.Status.Order != nil {
				o.Set.Spec.Tenants[i].Window = nil
			}
		}
	})},
	"a tenant's route is weighed": {breaks: "tenants", sets: setDeciding(func(_ set.Observed, d *set.Decision) {
		for _, update := range d.Changes.Update {
			if route, _ := objects.AsRoute(update.After); route.HTTP != nil && weightsOf(route.HTTP)[""] == nil {
				route.HTTP.Spec.Rules[0].BackendRefs[0].Weight = new(int32(1))
			}
		}
	})},
	"a restore forgets the tenants": {breaks: "tenants", sets: setDeciding(func(o set.Observed, d *set.Decision) {
		for i := range d.Status.Revisions {
			if o.Set.Status.Accepted == nil && len(o.Replicas) > 0 {
				d.Status.Revisions[i].Tenants = nil
			}
		}
	})},
	"an unknown metric is good": {breaks: "checks", sets: setSeeing(readingUnknownAs(0))},
	"an unknown metric is bad":  {breaks: "checks", sets: setSeeing(readingUnknownAs(1))},
	"a crash goes unnoticed": {breaks: "checks", decide: replicasSaying(func(_ *v1alpha1.PolyPod, answer *v1alpha1.ReplicaStatus) {
		for i := range answer.Versions {
			answer.Versions[i].Faults = 0
		}
	})},
	"a disruption is a fault": {breaks: "checks", decide: seeing(func(o *rollout.Observed) {
		o.Pods = slices.Clone(o.Pods)
		for i, pod := range o.Pods {
			o.Pods[i] = pod.DeepCopy()
			if c := condition(o.Pods[i], corev1.DisruptionTarget); c != nil {
				c.Status = corev1.ConditionFalse
			}
		}
	})},
	"a loss has no successor": {breaks: "successors", decide: replicasSaying(func(_ *v1alpha1.PolyPod, answer *v1alpha1.ReplicaStatus) {
		answer.Disrupted = ""
	})},
	"a check is not run again": {breaks: "checks", sets: setSeeing(func(o *set.Observed) { o.ObservingSince = time.Time{} })},
	"any edit is a retry": {breaks: "checks", sets: setSeeing(func(o *set.Observed) {
		if o.Set.Generation != o.Set.Status.ObservedGeneration {
			o.Set.Status.Failed = nil
		}
	})},
	"an undone step does not drain": {breaks: "grown", sets: setSeeing(func(o *set.Observed) {
		if order := o.Set.Status.Order; order != nil && order.Undo {
			o.Set.Spec.Handover.DrainSeconds = new(int32(0))
		}
	})},
	"an eviction is not held": {breaks: "served", guard: func(g *eviction.Guard) { g.Sets = noSets{g.Sets} }},
	"a restart does not drain": {breaks: "drained", decide: seeing(func(o *rollout.Observed) {
		if said := o.PolyPod.Status.Replica; said != nil && said.Draining != nil {
			said.Draining.Since.Time = time.Time{}
		}
	})},
	"all replicas restart at once": {breaks: "restarts", sets: setDeciding(func(o set.Observed, d *set.Decision) {
		for _, p := range o.Replicas {
			if said := p.Status.Replica; said != nil && said.Kept != nil && p.Spec.Replica.Restart == nil {
				after := p.DeepCopy()
				after.Spec.Replica.Restart = &v1alpha1.ReplicaRestart{Revision: said.Kept.Revision, PodUID: said.Kept.PodUID}
				d.Changes.Update = append(d.Changes.Update, decision.Update{Before: p, After: after})
			}
		}
	})},
	"labels prove ownership": {breaks: "ownership", sets: setSeeing(func(o *set.Observed) {
		o.Services = slices.Clone(o.Services)
		for i, service := range o.Services {
			if len(service.OwnerReferences) == 0 {
				o.Services[i] = service.DeepCopy()
				o.Services[i].OwnerReferences = append(o.Services[i].OwnerReferences, objects.SetOwnerReference(o.Set))
			}
		}
	})},
	"it never restarts": {breaks: "recovery", sets: setSeeing(func(o *set.Observed) {
		o.Set.Spec.WhenMemoryIsKept = v1alpha1.WhenMemoryIsKeptWait
	})},
	"it does not spread": {breaks: "recovery", sets: setSeeing(func(o *set.Observed) {
		for _, node := range o.Nodes.ByName {
			node.Spec.Unschedulable = true
		}
	})},
	"it never wakes by itself": {breaks: "recovery", sets: setDeciding(func(_ set.Observed, d *set.Decision) { d.WakeAt = time.Time{} })},
}

func TestSetMutantsAreCaught(t *testing.T) {
	catchMutants(t, (*world).playSet, *setSchedules, setMutants, "webhook")
}
