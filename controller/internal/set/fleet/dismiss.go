package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
)

// This file says which replicas leave the Services now.

// dismissals returns the replicas that are to leave, each with the Event that says why.
func (f *Fleet) dismissals(startsAfresh bool) map[string]decision.Event {
	dismissed, staying := map[string]decision.Event{}, f.present
	for _, r := range f.inOrderOfLeaving() {
		others := staying.without(r)
		var why string
		switch {
		case f.Spec.Replicas == 0:
			why = "spec.replicas is 0"
		case startsAfresh:
			why = "its revisions have never run, and the set starts afresh with the new ones"
		case !f.isDispensable(r, others):
			continue
		case r.isSpreading() && r.noRoom() != "":
			why = "the nodes with fewer replicas have no room for it"
		case f.isFaulty(r):
			if !f.mayComeBackFirst(r, others) {
				why := r.Problem("it is replaced, as " + f.replacements[r.Name].Message)
				dismissed[r.Name], staying = decision.Warning(v1alpha1.EventReplicaLeaving, "%v", why), others
			}
			continue
		default:
			why = f.whySurplus(r, others)
		}
		if why != "" {
			dismissed[r.Name], staying = decision.Normal(v1alpha1.EventReplicaLeaving, "%v", r.Problem("it leaves, as "+why)), others
		}
	}
	return dismissed
}

// isFaulty reports whether a replica is lost or cannot follow the others, and so leaves before it has a successor.
func (f *Fleet) isFaulty(r Replica) bool {
	reason := f.replacements[r.Name].Reason
	return reason == v1alpha1.ReasonNodeLost || reason == v1alpha1.ReasonLagging
}

// mayComeBackFirst reports whether a replica is the last that serves, on a lost node that may be
// back before another replica has started.
func (f *Fleet) mayComeBackFirst(r Replica, others Replicas) bool {
	return f.Nodes.isLost(r) && r.Is(v1alpha1.ReplicaServing) && len(others.Serving()) == 0
}

// whySurplus says why the set has no need of a sound replica beside some others. It is empty if the replica is to stay.
func (f *Fleet) whySurplus(r Replica, others Replicas) string {
	replacement, desired, served := f.replacements[r.Name], f.Spec.Replicas, f.servedBy(r)
	// Its Pods may only be starting, and its successor would be no better off.
	isWorthKeeping := replacement.Reason == v1alpha1.ReasonSharedNode ||
		replacement.Reason == v1alpha1.ReasonCannotResize && r.Is(v1alpha1.ReplicaServing)
	inAction := others.Where(Replica.isInAction)
	// It may mend itself before a successor has found a node, and an agent there.
	mayMendFirst := !r.isInAction() && len(inAction.Where(Replica.hasItsNode)) < desired
	if servesNobody := len(served) == 0; servesNobody && replacement.IsSet() && !isWorthKeeping && !mayMendFirst {
		return replacement.Message
	}
	if mayMendFirst || r.Is(v1alpha1.ReplicaServing) && len(others.Serving()) < desired { // one that is joining is no successor yet
		return ""
	}
	takesItsPlace := func(other Replica) bool {
		leavesSooner := f.needsSuccessor(other) && f.urgencyOf(other) < f.urgencyOf(r)
		return !leavesSooner && !slices.ContainsFunc(served, func(revision string) bool { return !other.canTake(revision) })
	}
	if replacement.IsSet() && len(others.Where(takesItsPlace)) >= desired {
		return replacement.Message
	}
	othersStayForGood := len(others)-len(others.Where(f.needsSuccessor)) >= desired
	if len(inAction) > desired || !replacement.IsSet() && othersStayForGood {
		return fmt.Sprintf("spec.replicas is %d", desired)
	}
	return ""
}

// inOrderOfLeaving returns the replicas that are not leaving yet, with those of least use first.
func (f *Fleet) inOrderOfLeaving() Replicas {
	replicas, onNode := f.Replicas.Active(), f.present.perNode()
	ranks := map[string]int{}
	for _, r := range replicas {
		switch {
		case f.needsSuccessor(r):
			ranks[r.Name] = f.urgencyOf(r)
		case r.Is(v1alpha1.ReplicaJoining):
			ranks[r.Name] = len(urgency)
		case f.anyLag(r) != "":
			ranks[r.Name] = len(urgency) + 1
		default:
			ranks[r.Name] = len(urgency) + 2
		}
	}
	slices.Reverse(replicas) // among equals, the newest leaves first
	slices.SortStableFunc(replicas, func(a, b Replica) int {
		return cmp.Or(cmp.Compare(ranks[a.Name], ranks[b.Name]), cmp.Compare(onNode[b.Status.Node], onNode[a.Status.Node]))
	})
	return replicas
}

// servedBy returns the revisions that a replica serves or is about to, of those that have
// users or may get some in the open step.
func (f *Fleet) servedBy(r Replica) (revisions []string) {
	after := f.State.CountsAfterOrder()
	for _, revision := range f.State.Revisions {
		status := r.Revision(revision.Name)
		isAboutToServe := r.Is(v1alpha1.ReplicaServing) && status.Problem == ""
		if revision.Users+after[revision.Name] > 0 && (status.Serving || isAboutToServe) {
			revisions = append(revisions, revision.Name)
		}
	}
	return revisions
}

// isDispensable reports whether every revision that a replica serves would still be served by some others.
func (f *Fleet) isDispensable(r Replica, others Replicas) bool {
	if r.Is(v1alpha1.ReplicaServing) && r.Status.ObservedGeneration != r.Generation { // what it serves is not known
		return false
	}
	return !slices.ContainsFunc(f.servedBy(r), func(revision string) bool {
		return !others.Any(func(other Replica) bool { return other.canTake(revision) })
	})
}
