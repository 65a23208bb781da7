package set

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file makes replicas, lets them join, and has them leave. A replica's state is in
// its own spec, so it outlives the set's status.

func (v *view) desiredReplicas() int {
	return int(plan.Replicas(v.Set))
}

// syncReplicas returns what gives the set its replicas, and each its spec.
func (v *view) syncReplicas() (changes decision.Changes) {
	startsAfresh := v.hasFalseStart()
	dismissals := v.dismissals(startsAfresh)
	for _, r := range v.replicas {
		if !v.controls(r) {
			changes = changes.And(v.adopting("replica "+r.Name, r.PolyPod))
			continue
		}
		if at := v.deleteAt(r); !at.IsZero() && v.reached(at) {
			changes = changes.And(decision.Deleting(r.PolyPod))
			continue
		}
		after := r.DeepCopy()
		after.Spec = *r.wanted.DeepCopy()
		own := after.Spec.Replica
		own.NeedsAll = v.needsAll(r)
		event, isDismissed := dismissals[r.Name]
		switch {
		case isDismissed:
			after.Spec = *r.Spec.DeepCopy()
			after.Spec.Replica.State = v1alpha1.ReplicaLeaving
		case r.is(v1alpha1.ReplicaLeaving):
		case r.is(v1alpha1.ReplicaJoining) && v.whyJoining(r) == nil:
			own.State, event = v1alpha1.ReplicaServing, decision.Normal(v1alpha1.EventReplicaJoined, "replica %s on %s joins the Services", r.Name, r.Status.Node)
		case v.hasSpread(r):
			own.SpreadTo = nil
		case v.endsRestart(r):
			own.Restart = nil
		case len(dismissals) == 0 && v.beginsRestart(r):
			own.Restart, event = v.restartOf(r)
		}
		labels := map[string]string{v1alpha1.LabelSet: v.Set.Name}
		changes = changes.And(v.updating("replica "+r.Name, r.PolyPod, after, labels).Telling(event))
	}
	if len(dismissals) == 0 && !startsAfresh {
		changes.Create = v.newReplicas()
	}
	return changes
}

// newReplicas returns some that are missing, or a successor. There is one of those at a time.
func (v *view) newReplicas() (batches []decision.Batch) {
	present, desired := v.present(), v.desiredReplicas()
	own := v1alpha1.Replica{State: v1alpha1.ReplicaJoining}
	switch {
	case len(present) < desired:
	case len(v.replicas)-count(v.replicas, v.isLost) > desired:
		return nil
	case !slices.ContainsFunc(present, v.needsSuccessor):
		if own.SpreadTo = v.spreadTo(); len(own.SpreadTo) == 0 {
			return nil
		}
	}
	spec, n := v.replicaSpec(v.status.Budget, v.anchor(), own), 1
	if len(present) < desired {
		// Each round lists all the replicas. Growing by a quarter keeps the sum of those lists linear,
		// and few requests are wasted if a quota rejects them.
		n = min(1+len(present)/4, v.mostReplicasOf(spec)-len(present))
	}
	for id := v.NewID; len(batches) < n; id = objects.NextID(id) {
		p := objects.Replica(v.Set, id, *spec.DeepCopy())
		batches = append(batches, decision.Batch{
			Name: "a new replica", Objects: []client.Object{p}, Event: decision.Normal(v1alpha1.EventReplicaCreated, "replica %s starts", p.Name),
		})
	}
	return batches
}

// whyJoining says why a replica may not join yet, if so. It must be sized for all that
// is routed to it. It need not be well, but only no worse than those that serve, or a
// revision that cannot start would keep every new replica out.
func (v *view) whyJoining(r replica) error {
	switch {
	case r.answer == nil:
		return r.problem(noAnswer)
	case r.answer.Behind != "":
		return r.problem(r.answer.Behind)
	case v.isResettingRoute() && !v.isIn(v1alpha1.PhaseCommitting):
		return errOldWeights
	case r.answer.Growing != "" && !v.isIn(v1alpha1.PhaseGrowing):
		return r.problem(r.answer.Growing)
	case v.awaitsAnswers(), v.seeksRoom(): // there is nothing to compare it with, or it must do better
		for _, revision := range v.status.Revisions {
			if err := r.problem(r.revision(revision.Name).Problem); err != nil {
				return err
			}
		}
	}
	return r.problem(v.lag(r))
}

// whyNotServing says why a replica that has yet to join serves nobody. It is never nil.
func (v *view) whyNotServing(r replica) error {
	return cmp.Or(v.whyJoining(r), r.problem("it is about to join"))
}

// dismissals returns the replicas that are to leave now, each with the Event that says why.
func (v *view) dismissals(startsAfresh bool) map[string]decision.Event {
	dismissed, present := map[string]decision.Event{}, v.present()
	for _, r := range v.firstToLeave() {
		others := slices.DeleteFunc(slices.Clone(present), func(other replica) bool { return other.Name == r.Name })
		if event := v.dismissal(r, others, startsAfresh); event.Reason != "" {
			dismissed[r.Name], present = event, others
		}
	}
	return dismissed
}

// dismissal returns no Event if a replica is to stay, beside some others.
func (v *view) dismissal(r replica, others []replica, startsAfresh bool) decision.Event {
	leaves := func(why string) decision.Event {
		return decision.Normal(v1alpha1.EventReplicaLeaving, "%v", r.problem("it leaves, as "+why))
	}
	desired, serving, why := v.desiredReplicas(), len(only(others, v1alpha1.ReplicaServing)), v.replacements()[r.Name]
	switch {
	case desired == 0:
		return leaves("spec.replicas is 0")
	case startsAfresh:
		return leaves("its revisions have never run, and the set starts afresh with the new ones")
	case !v.isDispensable(r, others):
	case r.isSpreading() && r.noRoom() != "":
		return leaves("the nodes with fewer replicas have no room for it")
	case why.Reason == v1alpha1.ReasonNodeLost && r.is(v1alpha1.ReplicaServing) && serving == 0: // its node may be back before another starts
	case why.Reason == v1alpha1.ReasonNodeLost, why.Reason == v1alpha1.ReasonLagging:
		return decision.Warning(v1alpha1.EventReplicaLeaving, "%v", r.problem("it is replaced, as "+why.Message))
	case why.IsSet() && why.Reason != v1alpha1.ReasonSharedNode && len(v.servedBy(r)) == 0:
		return leaves(why.Message)
	case r.is(v1alpha1.ReplicaServing) && serving < desired: // one that is joining is no successor yet
	case why.IsSet() && count(others, func(other replica) bool { return v.standsIn(other, r) }) >= desired:
		return leaves(why.Message)
	case len(others) > desired, !why.IsSet() && len(others)-count(others, v.needsSuccessor) >= desired:
		return leaves(fmt.Sprintf("spec.replicas is %d", desired))
	}
	return decision.Event{}
}

func count(replicas []replica, test func(replica) bool) int {
	return len(replicas) - len(slices.DeleteFunc(slices.Clone(replicas), test))
}

// firstToLeave returns the replicas that are staying, those that are of least use first.
func (v *view) firstToLeave() []replica {
	replicas, onNode := v.activeReplicas(), perNode(v.present())
	ranks := map[string]int{}
	for _, r := range replicas {
		if ranks[r.Name] = slices.Index(urgency, v.replacements()[r.Name].Reason); ranks[r.Name] < 0 {
			ranks[r.Name] = len(urgency) + slices.Index([]bool{r.is(v1alpha1.ReplicaJoining), v.lag(r) != "", true}, true)
		}
	}
	slices.Reverse(replicas)
	slices.SortStableFunc(replicas, func(a, b replica) int {
		return cmp.Or(cmp.Compare(ranks[a.Name], ranks[b.Name]), cmp.Compare(onNode[b.Status.Node], onNode[a.Status.Node]))
	})
	return replicas
}

// servedBy returns the revisions that a replica serves or is about to, of those that have
// users or may get some in the open step.
func (v *view) servedBy(r replica) (revisions []string) {
	before, after := v.counts(), v.countsAfterOrder()
	for _, revision := range v.status.Revisions {
		said := r.revision(revision.Name)
		if before[said.Name]+after[said.Name] > 0 && (said.Serving || r.is(v1alpha1.ReplicaServing) && said.Problem == "") {
			revisions = append(revisions, said.Name)
		}
	}
	return revisions
}

// standsIn reports whether one replica serves all that another does.
func (v *view) standsIn(other, r replica) bool {
	return !slices.ContainsFunc(v.servedBy(r), func(revision string) bool { return !other.canTake(revision) })
}

// isDispensable reports whether every revision that a replica serves would still be
// served by the others.
func (v *view) isDispensable(r replica, others []replica) bool {
	if r.is(v1alpha1.ReplicaServing) && r.Status.ObservedGeneration != r.Generation {
		return false
	}
	return !slices.ContainsFunc(v.servedBy(r), func(revision string) bool {
		return !slices.ContainsFunc(others, func(other replica) bool { return other.canTake(revision) })
	})
}

// deleteAt returns when a replica that is leaving has drained, or zero while that is not known.
func (v *view) deleteAt(r replica) time.Time {
	if r.outOfProxiesAt().IsZero() {
		return time.Time{}
	}
	return decision.PodDrainedAt(r.answer.LeftAt.Time, v.drainSeconds())
}
