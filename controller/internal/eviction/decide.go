// Package eviction answers the API server's question whether a Pod may be evicted. It holds
// the Pods of a set's replica until the set has replaced that. And as an anchor's end is that
// of its members, it holds an anchor to their PodDisruptionBudgets.
package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// observed is all that an answer depends on.
type observed struct {
	pod     *corev1.Pod
	polypod *v1alpha1.PolyPod
	// set is nil unless the PolyPod is a replica of one. replicas are all of the set's.
	set      *v1alpha1.PolyPodSet
	replicas []*v1alpha1.PolyPod
	// siblings are the PolyPod's Pods, and budgets those of the namespace. Only an anchor has them.
	siblings []*corev1.Pod
	budgets  []policyv1.PodDisruptionBudget

	isDryRun bool
	now      time.Time
}

// answer is what to do before the eviction is allowed, or refused.
type answer struct {
	// mark, unless empty, is the value to give the replica's v1alpha1.AnnotationEvicted.
	mark string
	// evict are the members that must be evicted first. That has the API server charge their
	// budgets, so that two anchors cannot both count on one disruption.
	evict   []*corev1.Pod
	refusal string
}

func decide(o observed) answer {
	if objects.AnchorOf(o.pod) != o.polypod.Status.Anchor { // it is left from an earlier anchor
		return answer{}
	}
	if o.set != nil {
		evictedAt := objects.EvictedAt(o.polypod)
		until := o.holdUntil(cmp.Or(evictedAt, o.now))
		switch {
		case !o.now.Before(until):
		case o.isDryRun: // a drain would be let through in the end, and a dry run would wait for ever
			return answer{}
		case evictedAt.IsZero():
			return answer{mark: objects.Evicted(o.polypod, o.now), refusal: o.whyHeld(until)}
		default:
			return answer{refusal: o.whyHeld(until)}
		}
	}
	if !objects.IsAnchor(o.pod) {
		return answer{}
	}
	return o.chargeBudgets()
}

// holdUntil counts the progress deadline from when a replica's eviction was first asked for, and
// again from when each successor gets a node. That may be long after, as they take turns or wait for room.
func (o observed) holdUntil(evictedAt time.Time) time.Time {
	since := evictedAt
	for _, p := range o.replicas {
		if said := p.Status.Replica; said != nil && said.ScheduledAt.After(since) {
			since = said.ScheduledAt.Time
		}
	}
	until := since.Add(plan.ProgressDeadline(plan.DeadlineSeconds(o.set)))
	if o.polypod.Spec.Replica.State == v1alpha1.ReplicaLeaving {
		return decision.PodDrainedAt(until, plan.DrainSeconds(o.set))
	}
	return until
}

func (o observed) whyHeld(until time.Time) string {
	why := fmt.Sprintf("the PolyPodSet %s is replacing its replica %s, and holds this eviction for that; with no progress, until %s",
		o.set.Name, o.polypod.Name, until.UTC().Format(time.RFC3339))
	c := meta.FindStatusCondition(o.set.Status.Conditions, v1alpha1.ConditionReplacing)
	if c != nil && c.Reason == v1alpha1.ReasonNoRoomForSuccessor {
		why += "; " + c.Message
	}
	return why
}

// chargeBudgets lets an anchor go only if every budget can spare all that would end with it.
func (o observed) chargeBudgets() (a answer) {
	ending := slices.DeleteFunc(slices.Clone(o.siblings), func(pod *corev1.Pod) bool {
		return objects.AnchorOf(pod) != o.pod.Name || !isRunning(pod)
	})
	var isAnchorRefused bool
	for _, budget := range o.budgets {
		selected := slices.DeleteFunc(slices.Clone(ending), func(pod *corev1.Pod) bool { return !selectsAny(&budget, pod.Labels) })
		members := slices.DeleteFunc(slices.Clone(selected), objects.IsAnchor)
		ready := slices.DeleteFunc(selected, func(pod *corev1.Pod) bool { return !objects.IsReady(pod) })
		if lost := len(ready); len(members) > 0 && lost > int(budget.Status.DisruptionsAllowed) {
			return answer{refusal: fmt.Sprintf("the end of this anchor would stop the Pod %s too, "+
				"and take %d from the PodDisruptionBudget %s, which allows %d",
				members[0].Name, lost, budget.Name, budget.Status.DisruptionsAllowed)}
		}
		a.evict, isAnchorRefused = append(a.evict, members...), isAnchorRefused || len(ready) > int(budget.Status.DisruptionsAllowed)
	}
	if o.isDryRun || isAnchorRefused { // the API server refuses for a budget of the anchor's own, and the members must then stay
		return answer{}
	}
	return a
}

// isRunning reports whether a Pod is on a node, and has neither ended nor been told to.
func isRunning(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !objects.IsTerminating(pod) && !objects.IsTerminal(pod)
}
