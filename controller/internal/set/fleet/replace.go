package fleet

import (
	"cmp"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file says which replicas are to be replaced. Whatever the reason, a successor starts, and
// the old replica leaves once that serves. Only a replica that is lost or lags leaves first. Successors
// take turns, but for those of replicas that are lost or out of action.

// urgency has the reasons for a replacement, in the order in which they are seen to.
var urgency = []string{
	v1alpha1.ReasonNodeLost, v1alpha1.ReasonLagging, v1alpha1.ReasonDisrupted, v1alpha1.ReasonPodStopping, v1alpha1.ReasonEvicted,
	v1alpha1.ReasonNewSizing, v1alpha1.ReasonNewBudget, v1alpha1.ReasonNewAnchor, v1alpha1.ReasonCannotResize,
	v1alpha1.ReasonUnschedulable, v1alpha1.ReasonUnplaced, v1alpha1.ReasonMemoryKept, v1alpha1.ReasonSharedNode,
}

func (f *Fleet) findReplacements() map[string]decision.Cause {
	all := map[string]decision.Cause{}
	for _, r := range f.Replicas.Active() {
		if why := f.whyReplace(r); why.IsSet() {
			all[r.Name] = why
		}
	}
	if crowded, found := f.spread.crowdedOut(); found && len(all) == 0 {
		all[crowded.Name] = decision.Because(v1alpha1.ReasonSharedNode, "it shares its node with another")
	}
	return all
}

// whyReplace returns the most urgent reason to replace a replica, if any. Its message can follow the word "as".
func (f *Fleet) whyReplace(r Replica) decision.Cause {
	switch unplaced := f.firstRevision(r, func(v v1alpha1.ReplicaVersion) bool { return v.Unplaced }); {
	case f.Nodes.isLost(r):
		return decision.Because(v1alpha1.ReasonNodeLost, "its node is not Ready")
	case f.cannotFollow(r):
		why := cmp.Or(f.lag(r), r.condition(v1alpha1.ConditionReady).Message)
		return decision.Because(v1alpha1.ReasonLagging, "it cannot follow the others: "+why)
	case r.lastStatus().Disrupted != "":
		return decision.Because(v1alpha1.ReasonDisrupted, r.lastStatus().Disrupted)
	case r.lastStatus().HeldUp != "":
		return decision.Because(v1alpha1.ReasonPodStopping, r.lastStatus().HeldUp)
	case !objects.EvictedAt(r.PolyPod).IsZero():
		return decision.Because(v1alpha1.ReasonEvicted, "its Pods are being evicted")
	case f.budgets.isOfOtherSizing(r):
		return decision.Because(v1alpha1.ReasonNewSizing, "the set has changed between spec.versions and spec.template")
	case f.budgets.whyReplace(r) != "":
		return decision.Because(v1alpha1.ReasonNewBudget, f.budgets.whyReplace(r))
	case f.hasOldAnchor(r):
		return decision.Because(v1alpha1.ReasonNewAnchor, "the scheduling constraints have changed")
	case r.lastStatus().NeedsLongerGrace:
		return decision.Because(v1alpha1.ReasonNewAnchor, "a revision has a longer grace period than its anchor")
	case r.cannotResize() != "" && !f.mayWaitToGrow(r):
		return decision.Because(v1alpha1.ReasonCannotResize, r.cannotResize())
	case r.Is(v1alpha1.ReplicaServing) && f.unschedulableRevision(r) != "":
		return decision.Because(v1alpha1.ReasonUnschedulable, f.unschedulableRevision(r)+" cannot be scheduled on its node")
	case unplaced != "":
		return decision.Because(v1alpha1.ReasonUnplaced, unplaced+" started without the agent, outside the replica's cgroup")
	case f.restarts.needsSuccessor(r):
		return decision.Because(v1alpha1.ReasonMemoryKept, r.Status.Replica.Kept.Revision+" keeps memory that the release needs")
	}
	return decision.Cause{}
}

func (f *Fleet) needsSuccessor(r Replica) bool { return f.replacements[r.Name].IsSet() }

// urgencyOf returns the place of a replica's reason in urgency.
func (f *Fleet) urgencyOf(r Replica) int { return slices.Index(urgency, f.replacements[r.Name].Reason) }

func (f *Fleet) hasOldAnchor(r Replica) bool {
	return !objects.SameConstraints(r.Spec.Anchor, f.Anchor)
}

// unschedulableRevision returns a revision that a replica's node has no room for, if any.
func (f *Fleet) unschedulableRevision(r Replica) string {
	return f.firstRevision(r, func(v v1alpha1.ReplicaVersion) bool { return v.Unschedulable })
}

// replacesOnlyForRoom reports whether replicas are being replaced only because their nodes have no room
// for some revision. A successor is then of no use unless it runs that revision too.
func (f *Fleet) replacesOnlyForRoom() bool {
	forRoom := len(f.present.Where(func(r Replica) bool {
		reason := f.replacements[r.Name].Reason
		return reason == v1alpha1.ReasonUnschedulable || reason == v1alpha1.ReasonCannotResize
	}))
	return forRoom > 0 && forRoom == len(f.replacements) && len(f.present.Serving()) >= f.Spec.Replicas
}

// mustScheduleAllRevisions reports whether a replica is to give up its node for a revision that cannot
// be scheduled there. A revision that fits nowhere must not keep out a replica that the set needs.
func (f *Fleet) mustScheduleAllRevisions(r Replica) bool {
	if r.Spec.Measured != nil && r.Is(v1alpha1.ReplicaJoining) && f.newAnchorsHoldAllRevisions() {
		return true
	}
	revision := f.unschedulableRevision(r)
	runsIt := func(peer Replica) bool { return peer.Revision(revision).Problem == "" }
	return r.Is(v1alpha1.ReplicaJoining) && revision != "" && (f.replacesOnlyForRoom() || f.Replicas.Serving().Any(runsIt))
}

// newAnchorsHoldAllRevisions reports whether a new measured replica is to ask the scheduler for the room of every
// revision at once. It is if it is made for that room, or if another replica has shown that the room can be had.
func (f *Fleet) newAnchorsHoldAllRevisions() bool {
	holdsAll := func(peer Replica) bool {
		return !slices.ContainsFunc(f.State.Revisions, func(r v1alpha1.RevisionStatus) bool { return peer.whyNoRoomFor(r.Name) != "" })
	}
	isMeasuredRelease := len(f.State.Revisions) > 1 && f.State.Sizing().IsMeasured()
	return isMeasuredRelease && (f.replacesOnlyForRoom() || f.present.Serving().Any(holdsAll))
}

// mayWaitToGrow reports whether a replica that cannot grow is given some time first. One that is joining is, as its own
// successor might be as short, unless it is to hold every revision and was scheduled without one.
func (f *Fleet) mayWaitToGrow(r Replica) bool {
	lacksRoom := func(revision v1alpha1.Footprint) bool { return !revision.HasRoom }
	isTooSmall := r.Spec.Replica.NeedsAll && slices.ContainsFunc(objects.ReservationOf(r.PolyPod).Revisions, lacksRoom)
	return r.Is(v1alpha1.ReplicaJoining) && !isTooSmall && !f.Clock.Reached(r.Status.Replica.ScheduledAt.Add(f.Spec.Deadline/2))
}
