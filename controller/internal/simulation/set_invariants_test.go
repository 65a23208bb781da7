package simulation

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
)

// This file holds a set's status, and its replicas, against the truth.

func revisionCounts(status v1alpha1.SetStatus) map[string]int64 {
	counts := map[string]int64{}
	for _, revision := range status.Revisions {
		counts[revision.Name] = revision.Users
	}
	return counts
}

func isSetIn(order *v1alpha1.SetOrder, phases ...v1alpha1.Phase) bool {
	return order != nil && slices.Contains(phases, order.Phase)
}

// hasHandedOver reports whether a status says that the users of its step are at the destination.
func hasHandedOver(order *v1alpha1.SetOrder) bool {
	switch {
	case order == nil || order.From == "":
		return false
	case order.Undo:
		return isSetIn(order, v1alpha1.PhaseChecking, v1alpha1.PhaseHandingOver)
	}
	return !isSetIn(order, v1alpha1.PhaseGrowing, v1alpha1.PhaseHandingOver)
}

// hasMoved reports whether the router has those users there.
func (r *router) hasMoved(order *v1alpha1.SetOrder) bool {
	return order != nil && r.answered[order.ID] == handover.Done && r.answered[order.ID+"-undo"] != handover.Done
}

// noteSet follows every write of the set. before is nil if it is new.
func (w *world) noteSet(before, s *kube.PolyPodSet) {
	l := &w.ledger
	l.fewestReplicas, l.mostReplicas = min(l.fewestReplicas, desiredReplicas(s)), max(l.mostReplicas, desiredReplicas(s))
	if desiredReplicas(s) == 0 {
		w.harm()
	}
	w.noteSizes(s)
	if before == nil {
		clear(w.router.told)
		clear(w.trials.failed) // a failure may have been too new to be in the copy
		return
	}
	logReady(w.logf, w.detailf, before.Status.Conditions, s.Status.Conditions, s.Status.Users)
	if s.Status.Accepted == nil {
		return
	}
	was, order := l.status, s.Status.Order
	l.status = s.Status
	if order != nil && order.From != "" && order.Phase != v1alpha1.PhaseGrowing && isSetIn(before.Status.Order, v1alpha1.PhaseGrowing) {
		w.tallyStep(s)
		w.checkDestination(s)
		w.checkStepHasRoom()
	}
	if !semantic.Equal(was.Handover.Route, s.Status.Handover.Route) { // a route that is left from before has not been kept
		for _, c := range w.gateway.configs {
			c.foreign = true
		}
	}
	w.followCounts(was)
	w.followReleases()
	w.followTenants(was, before.Status.Accepted == nil)
	w.followChecks(was, before.Status.Accepted == nil)
	w.checkSetCounts()
	if !l.harmed && w.is(v1alpha1.ConditionReady) && !meta.IsStatusConditionTrue(before.Status.Conditions, v1alpha1.ConditionReady) {
		w.checkReady()
	}
}

func (w *world) tallyStep(s *kube.PolyPodSet) {
	h := s.Status.Handover
	for what, is := range map[string]bool{
		"steps by a route": h.Route != nil && !hasSetRouter(h), "steps by a webhook": h.Webhook != nil && h.Route == nil,
		"steps by hand": h.Manual, "steps by a webhook and a route": h.Webhook != nil && h.Route != nil,
		"steps of the one Service": isOneService(h), "steps by the user's route": len(h.RouteRefs) > 0,
		"steps among 3 revisions": len(s.Status.Revisions) > 2, "steps by restarts": s.Spec.Resize == v1alpha1.Restart,
		"steps of tenants": len(s.Status.Order.Tenants) > 0,
	} {
		if is {
			w.tally[what]++
		}
	}
}

func (w *world) noteSizes(s *kube.PolyPodSet) {
	if s.Status.Accepted == nil {
		return
	}
	for _, v := range s.Status.Accepted.Versions {
		if v.IsMeasured() {
			w.noteMeasured(v.Name)
			continue
		}
		if least, known := w.ledger.least[v.Name]; known {
			if least.Base.Memory.Cmp(v.Base.Memory) < 0 {
				v.Base = least.Base
			}
			if least.PerUser.Memory.Cmp(v.PerUser.Memory) < 0 {
				v.PerUser = least.PerUser
			}
		}
		w.ledger.least[v.Name] = v
	}
}

// followCounts has users come when the set has made room for them, and go when it is
// about to take that away. With no router they also move when it says so.
func (w *world) followCounts(was v1alpha1.SetStatus) {
	status, r := w.ledger.status, &w.router
	counts, order := revisionCounts(status), status.Order
	if r.users == nil || !hasSetRouter(status.Handover) || !hasSetRouter(was.Handover) || isMeasuredIn(was) != isMeasuredIn(status) {
		r.users = maps.Clone(counts)
		if hasHandedOver(order) {
			r.answered[order.ID] = handover.Done
		} else if order != nil && order.Undo {
			r.answered[order.Handover().ID] = handover.Done
		}
		if r.hasMoved(order) {
			r.users[order.From] -= order.Users
			r.users[order.To] += order.Users
		}
	}
	if ended := was.Order; ended != nil && ended.From == "" && (order == nil || order.ID != ended.ID) {
		r.users[ended.To] = counts[ended.To]
	}
	if order != nil && order.From == "" {
		r.users[order.To] = min(counts[order.To], order.Users)
	}
}

// checkSetCounts is checkCounts for a set.
func (w *world) checkSetCounts() {
	s := w.set()
	if s == nil || s.Status.Accepted == nil || !hasSetRouter(s.Status.Handover) {
		return
	}
	want := revisionCounts(s.Status)
	switch order := s.Status.Order; {
	case order == nil:
	case order.From == "":
		want[order.To] = min(want[order.To], order.Users)
	default:
		moved := w.router.hasMoved(order)
		if moved {
			want[order.From] -= order.Users
			want[order.To] += order.Users
		}
		if order.Phase != v1alpha1.PhaseHandingOver && moved != hasHandedOver(order) {
			w.fail("counts", "step %s is %s, and whether its users have moved is %v", order.ID, order.Phase, moved)
		}
	}
	if !sameCounts(want, w.router.users) {
		w.fail("counts", "the status says %v, and the router has %v", want, w.router.users)
	}
	if want := placesOf(s.Status, w.router.hasMoved(s.Status.Order)); !maps.Equal(want, w.router.tenants) {
		w.fail("tenants", "the status has them on %v, and the router on %v", want, w.router.tenants)
	}
}

// checkReplica follows every write of one. before is nil if it is new.
func (w *world) checkReplica(before, p *kube.PolyPod) {
	if said := p.Status.Replica; said != nil && said.Disrupted+said.HeldUp != "" {
		w.ledger.lost[p.Name] = true
	}
	if w.noteTemplates(p); before == nil {
		isLost := func(p *kube.PolyPod) bool { return w.ledger.lost[p.Name] }
		if n := len(slices.DeleteFunc(w.replicas(v1alpha1.ReplicaJoining, v1alpha1.ReplicaServing), isLost)); n > w.ledger.mostReplicas+1 {
			w.fail("replicas", "it has %d that are not leaving, and spec.replicas is %d", n, w.ledger.mostReplicas)
		}
		return
	}
	log := func(format string, args ...any) { w.detailf(p.Name+": "+format, args...) }
	logReady(log, log, before.Status.Conditions, p.Status.Conditions, p.Status.Users)
	if before.Generation == p.Generation {
		return
	}
	beginsRestart := restartOf(before) != restartOf(p) && restartOf(p).PodUID != ""
	if beginsRestart && slices.ContainsFunc(w.replicas(v1alpha1.ReplicaServing), func(other *kube.PolyPod) bool {
		return other.Name != p.Name && restartOf(other).PodUID != "" && !w.ledger.lost[other.Name]
	}) {
		w.fail("restarts", "%s is not the only replica that restarts", p.Name)
	}
	if before.Spec.Replica.State == v1alpha1.ReplicaJoining && p.Spec.Replica.State == v1alpha1.ReplicaServing &&
		p.Spec.Replica.Step != nil {
		w.tally["joins in mid-step"]++
	}
	if before.Spec.Replica.State == v1alpha1.ReplicaServing && p.Spec.Replica.State == v1alpha1.ReplicaLeaving {
		w.checkLeaving(p)
	}
}

// checkLeaving lets a sound replica go only once enough others serve.
func (w *world) checkLeaving(p *kube.PolyPod) {
	l := &w.ledger
	isUp := func(r v1alpha1.RevisionStatus) bool { return r.Users > 0 && l.up[r.Service] }
	lags := slices.ContainsFunc(l.status.Lagging, func(r v1alpha1.LaggingReplica) bool { return r.Name == p.Name })
	members := w.members(p.Name)
	isSound := !lags && !l.lost[p.Name] && slices.ContainsFunc(l.status.Revisions, isUp) &&
		len(members) > 0 && !slices.ContainsFunc(members, func(pod *corev1.Pod) bool { return !isReady(pod) })
	if n := len(w.replicas(v1alpha1.ReplicaServing)); isSound && n < l.fewestReplicas {
		w.fail("replicas", "%s leaves, and only %d serve", p.Name, n)
	}
}

// checkBudgets holds the limits of each replica's containers against its budget. One that is being
// lowered holds only once the agent has taken it up.
func (w *world) checkBudgets() {
	for _, p := range last(w.polypods) {
		budget, sum := p.Spec.Budget, w.limitsBeneath(p.Name, p.Status.Anchor)
		if p.Spec.Replica.NextBudget != nil {
			budget = sizing.Larger(budget, p.Status.Report.Budget)
		}
		if p.Spec.Measured != nil {
			w.checkReservesNoMoreThanPods(p)
		} else if !covers(sizeFor(v1alpha1.Version{Base: budget}, 0), sum) {
			w.fail("budget", "the containers of %s have %dm and %dMi", p.Name, sum.MilliCPU, sum.MemoryBytes/mib)
		}
		w.checkNoRoomIsHeld(p)
	}
}

// checkConditions is for a controller that knows all that has happened.
func (w *world) checkConditions() {
	if w.is(v1alpha1.ConditionReady) {
		w.checkReady()
	}
	if !w.is(v1alpha1.ConditionAvailable) {
		return
	}
	status := w.set().Status
	for _, revision := range status.Revisions {
		isLeaving := status.Order != nil && (status.Order.From == revision.Name || status.Order.To == revision.Name)
		isServing := func(pod *corev1.Pod) bool {
			return versionOf(pod) == revision.Name && isReady(pod) && objects.IsServing(pod)
		}
		if revision.Users > 0 && !isLeaving && !slices.ContainsFunc(last(w.pods), isServing) {
			w.fail("truth", "it is Available, and %s is not served", revision.Name)
		}
	}
}

// checkReady holds the spec against the replicas, their containers and the traffic.
func (w *world) checkReady() {
	s := w.set()
	replicas, revisions := w.replicas(v1alpha1.ReplicaJoining, v1alpha1.ReplicaServing), plan.Revisions(&s.PolyPodSet)
	// One that is only there to spread the others may have found a node since the set last heard from it.
	replicas = slices.DeleteFunc(replicas, func(p *kube.PolyPod) bool {
		return len(p.Spec.Replica.SpreadTo) > 0 && p.Spec.Replica.State == v1alpha1.ReplicaJoining
	})
	if len(replicas) != desiredReplicas(s) {
		w.fail("truth", "it is Ready with %d replicas", len(replicas))
	}
	desired, weights := map[string]int64{}, map[string]int64{}
	for _, revision := range revisions {
		desired[revision.Name] = revision.Users
	}
	for i, version := range versionsOf(s) {
		weights[revisions[i].Name] = version.Users
	}
	w.checkTenantsAreHome()
	for _, p := range replicas {
		if !semantic.Equal(p.Spec.Budget, s.Spec.Budget) || (p.Spec.Measured == nil) != (s.Spec.Template == nil) {
			w.fail("truth", "it is Ready, and %s has another budget", p.Name)
		}
		w.checkReserved(p)
		for _, revision := range revisions {
			servesRevision := func(pod *corev1.Pod) bool { return w.serves(pod, revision) }
			if revision.Users > 0 && !slices.ContainsFunc(w.members(p.Name), servesRevision) {
				w.fail("truth", "it is Ready, and %s does not serve %s at its size", p.Name, revision.Name)
			}
		}
	}
	if !sameCounts(desired, w.router.users) {
		w.fail("truth", "it is Ready, and its users are at %v", w.router.users)
	}
	switch route := w.route(""); {
	case len(replicas) == 0 && len(s.Spec.Handover.Services) > 0: // it need not have taken them over
	case len(replicas) == 0 && s.Spec.Handover.Route != nil && (route == nil || isUnlabelled(route)):
		// With nothing to serve a route it does not try to create one, and so finds none that is hidden.
	case s.Spec.Handover.Route != nil && convert.Total(weights) > 0 &&
		(route == nil || !w.gateway.configOf(route).loaded || !sameCounts(weights, w.routedTo(""))):
		w.fail("truth", "it is Ready, and the gateway does not have %s", listed(weights))
	case isOneService(s.Spec.Handover) && s.Spec.Template == nil && w.oneService() == key.Name &&
		desired[sliceOf(last(w.endpoints), key.Name).version] == 0:
		w.fail("truth", "it is Ready, and its Service leads elsewhere")
	}
	w.checkUsersObjectsAtRest(desired)
}

// serves reports whether a Pod runs a revision's image at its size, and is in its Service.
func (w *world) serves(pod *corev1.Pod, revision v1alpha1.Version) bool {
	live, limits := w.endpoint(pod.UID)
	return live != nil && slices.Contains(sliceOf(last(w.endpoints), serviceOf(revision.Name)).pods, pod.UID) &&
		strings.Contains(string(revision.Template.Raw), pod.Spec.Containers[0].Image) &&
		(revision.IsMeasured() || covers(limits, sizeFor(revision, revision.Users)))
}
