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
	"github.com/polypod/polypod/internal/semantic"
)

// This file makes replicas, lets them join, and has them leave. A replica's state is in
// its own spec, so it outlives the set's status.

func (v *view) desiredReplicas() int {
	return int(*cmp.Or(v.spec.Replicas, new(int32(v1alpha1.DefaultSetReplicas))))
}

// syncReplicas returns what gives the set its replicas, and each its spec.
func (v *view) syncReplicas() (changes decision.Changes) {
	startsAfresh := v.hasFalseStart()
	dismissals := v.dismissals(startsAfresh)
	for _, r := range v.replicas {
		if at := v.deleteAt(r); !at.IsZero() && v.reached(at) {
			changes = changes.And(decision.Deleting(r.PolyPod))
			continue
		}
		after := r.DeepCopy()
		after.Spec = *r.wanted.DeepCopy()
		event, isDismissed := dismissals[r.Name]
		switch {
		case isDismissed:
			after.Spec = *r.Spec.DeepCopy()
			after.Spec.Replica.State = v1alpha1.ReplicaLeaving
		case r.is(v1alpha1.ReplicaJoining) && v.whyJoining(r) == nil:
			after.Spec.Replica.State = v1alpha1.ReplicaServing
			event = decision.Normal(v1alpha1.EventReplicaJoined, "replica %s on %s joins the Services", r.Name, r.Status.Node)
		}
		update := v.updating("replica "+r.Name, r.PolyPod, after, map[string]string{v1alpha1.LabelSet: v.Set.Name})
		for i := range update.Update {
			update.Update[i].Event = event
		}
		changes = changes.And(update)
	}
	if len(dismissals) == 0 && !startsAfresh && v.needsAnotherReplica() {
		p := objects.Replica(v.Set, v.NewID, v.replicaSpec(v.status.Budget, v1alpha1.ReplicaJoining))
		changes.Create = append(changes.Create, decision.Batch{
			Name: "a new replica", Objects: []client.Object{p}, Event: decision.Normal(v1alpha1.EventReplicaCreated, "replica %s starts", p.Name),
		})
	}
	return changes
}

// needsAnotherReplica allows one beyond the desired number, as a successor.
func (v *view) needsAnotherReplica() bool {
	staying, desired := v.staying(), v.desiredReplicas()
	return len(staying) < desired || len(v.replicas) == desired && slices.ContainsFunc(staying, v.needsSuccessor)
}

func (v *view) needsSuccessor(r replica) bool { return v.hasOldBudget(r) || v.hasFailed(r) }

func (v *view) hasOldBudget(r replica) bool {
	return !semantic.Equal(r.Spec.Budget, v.status.Budget)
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
	case v.awaitsAnswers(): // there is nothing to compare it with
		for _, revision := range v.status.Revisions {
			if err := r.problem(r.revision(revision.Name).Problem); err != nil {
				return err
			}
		}
	}
	return r.problem(v.lag(r))
}

// dismissals returns the replicas that are to leave now, each with the Event that says why.
func (v *view) dismissals(startsAfresh bool) map[string]decision.Event {
	dismissed, staying := map[string]decision.Event{}, v.staying()
	for _, r := range v.firstToLeave() {
		others := slices.DeleteFunc(slices.Clone(staying), func(other replica) bool { return other.Name == r.Name })
		leaves := func(why string) decision.Event {
			return decision.Normal(v1alpha1.EventReplicaLeaving, "%v", r.problem("it leaves, "+why))
		}
		desired := v.desiredReplicas()
		hasSuccessor := count(others, func(other replica) bool { return v.standsIn(other, r) }) >= desired
		isSurplus := len(others) > desired || !v.hasOldBudget(r) && len(others)-count(others, v.needsSuccessor) >= desired
		switch {
		case desired == 0:
			dismissed[r.Name] = leaves("as spec.replicas is 0")
		case startsAfresh:
			dismissed[r.Name] = leaves("as its revisions have never run, and the set starts afresh with the new ones")
		case !v.isDispensable(r, others):
			continue
		case v.hasFailed(r):
			why := cmp.Or(v.lag(r), r.condition(v1alpha1.ConditionReady).Message)
			dismissed[r.Name] = decision.Warning(v1alpha1.EventReplicaLeaving, "%v", r.problem("it is replaced, as it cannot follow the others: "+why))
		case v.hasOldBudget(r) && (len(v.servedBy(r)) == 0 || hasSuccessor):
			dismissed[r.Name] = leaves("as the budget has changed")
		case r.is(v1alpha1.ReplicaServing) && len(only(others, v1alpha1.ReplicaServing)) < desired: // one that is joining is no successor yet
			continue
		case isSurplus:
			dismissed[r.Name] = leaves(fmt.Sprintf("as spec.replicas is %d", desired))
		default:
			continue
		}
		staying = others
	}
	return dismissed
}

func count(replicas []replica, test func(replica) bool) int {
	return len(replicas) - len(slices.DeleteFunc(slices.Clone(replicas), test))
}

// firstToLeave returns the replicas that are staying, those that are of least use first.
func (v *view) firstToLeave() []replica {
	replicas := v.staying()
	onNode := map[string]int{}
	for _, r := range replicas {
		onNode[r.Status.Node]++
	}
	ranks := map[string]int{}
	for _, r := range replicas {
		reasons := []bool{v.hasFailed(r), v.hasOldBudget(r), r.is(v1alpha1.ReplicaJoining), v.lag(r) != "", onNode[r.Status.Node] > 1, true}
		ranks[r.Name] = slices.Index(reasons, true)
	}
	slices.Reverse(replicas)
	slices.SortStableFunc(replicas, func(a, b replica) int { return cmp.Compare(ranks[a.Name], ranks[b.Name]) })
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
	out := r.outOfProxiesAt()
	if out.IsZero() {
		return out
	}
	return out.Add(max(0, time.Duration(v.drainSeconds())*time.Second-decision.ProxyDelay))
}
