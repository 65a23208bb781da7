package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// restarts is the set's part in "whenMemoryIsKept: Restart". A replica waits for memory only
// when not even the smallest step fits, so each restart is one that nothing else would spare.
type restarts struct {
	spec         *model.Spec
	state        model.State
	all, present Replicas
	clock        *decision.Clock
}

func mayRestartForMemory(spec *model.Spec) bool {
	return spec.Set.Spec.WhenMemoryIsKept != v1alpha1.WhenMemoryIsKeptWait
}

// waitsForMemory reports whether a replica waits for memory that a revision has not given back.
func (r Replica) waitsForMemory() bool {
	return r.Status.Replica != nil && r.Status.Replica.Kept != nil && !r.Is(v1alpha1.ReplicaLeaving)
}

// memoryGracePeriod is how long a revision has to give its memory back by itself.
func (s restarts) memoryGracePeriod() time.Duration { return s.spec.Deadline / 10 }

// isDue reports whether the set is to free the memory that a replica waits for now.
func (s restarts) isDue(r Replica) bool {
	return mayRestartForMemory(s.spec) && r.waitsForMemory() && s.clock.Reached(r.Status.Replica.Kept.Since.Add(s.memoryGracePeriod()))
}

// isAwaitedBy reports whether a replica is held up only until the set restarts one of its revisions.
func (s restarts) isAwaitedBy(r Replica) bool {
	return mayRestartForMemory(s.spec) && r.waitsForMemory() && r.Spec.Replica.Restart == nil
}

// holdsUpOthers reports whether another replica can have its turn only once a revision is Ready in this one.
func (s restarts) holdsUpOthers(r Replica, revision string) bool {
	isRestarting := r.Spec.Replica.Restart != nil && r.Spec.Replica.Restart.Revision == revision
	return s.present.without(r).Any(func(other Replica) bool {
		return s.isAwaitedBy(other) && (isRestarting || other.Status.Replica.Kept.Revision == revision)
	})
}

// hasRequests reports whether requests would have to go elsewhere while a revision restarts in a replica.
func (s restarts) hasRequests(r Replica, revision string) bool {
	usersMayHaveMoved := s.state.Order != nil && !s.state.IsIn(v1alpha1.PhaseGrowing)
	hasUsers := s.state.Counts()[revision] > 0 || usersMayHaveMoved && s.state.CountsAfterOrder()[revision] > 0
	return hasUsers && r.Is(v1alpha1.ReplicaServing) && !r.Revision(revision).Pod.ReadySince.Time.IsZero()
}

// needsSuccessor reports whether a replica is the only one, and so cannot restart the revision that is in its way.
func (s restarts) needsSuccessor(r Replica) bool {
	return s.spec.Replicas == 1 && s.isDue(r) && s.hasRequests(r, r.Status.Replica.Kept.Revision)
}

// mayBegin allows one replica to be out of traffic, of those that the cluster has room for.
func (s restarts) mayBegin(r Replica) bool {
	if r.currentStatus == nil || !s.isDue(r) || s.needsSuccessor(r) {
		return false
	}
	revision := r.Status.Replica.Kept.Revision
	withRoom := min(s.spec.Replicas, len(s.present.Where(func(other Replica) bool { return other.noRoom() == "" })))
	othersCanServe := !s.all.awaitsStatus() && s.present.without(r).CountAvailable(revision) >= max(1, withRoom-1)
	return !s.hasRequests(r, revision) || othersCanServe
}

// next returns the name of the replica whose turn it is to restart a revision, if any.
func (s restarts) next() string {
	isRestarting := func(r Replica) bool { return r.Spec.Replica.Restart != nil }
	if i := slices.IndexFunc(s.present, s.mayBegin); i >= 0 && !s.present.Any(isRestarting) {
		return s.present[i].Name
	}
	return ""
}

// begin returns the restart for a replica's spec, and the Event that tells of it.
func (s restarts) begin(r Replica) (*v1alpha1.ReplicaRestart, decision.Event) {
	kept := r.Status.Replica.Kept
	why := r.Problem(kept.Revision + " is restarted, as it keeps memory that the release needs")
	return &v1alpha1.ReplicaRestart{Revision: kept.Revision, PodUID: kept.PodUID, DrainSeconds: s.spec.DrainSeconds},
		decision.Normal(v1alpha1.EventRestarting, "%v", why)
}

// hasEnded reports whether a replica's old Pod is needed after all, or its new Pod is up. If the
// revision is up on no replica, the new Pod need only be there.
func (s restarts) hasEnded(r Replica) bool {
	restart := r.Spec.Replica.Restart
	if restart == nil {
		return false
	}
	// A replica that is behind may still be waiting for a revision that the others have stopped.
	isInTheWay := r.waitsForMemory() && r.Status.Replica.Kept.PodUID == restart.PodUID
	isStopped := s.state.Revision(restart.Revision).Name == "" && !isInTheWay
	isNeeded := s.hasRequests(r, restart.Revision) && !s.all.without(r).IsServed(restart.Revision)
	if isStopped || isNeeded {
		return true
	}
	pod := r.Revision(restart.Revision).Pod
	isUp := func(r Replica) bool { return r.Revision(restart.Revision).Problem == "" }
	hasNewPod := pod.UID != "" && pod.UID != restart.PodUID
	return r.currentStatus != nil && (isUp(r) || hasNewPod && !s.all.Serving().Any(isUp))
}

// note says what the set does about memory that a replica waits for, or could do. It is empty if no replica does.
func (s restarts) note() string {
	switch answered := s.present.Where(func(r Replica) bool { return r.currentStatus != nil }); {
	case answered.Any(s.isAwaitedBy):
		return fmt.Sprintf("The set restarts a revision that keeps its memory after %v, in one replica at a time and while others serve",
			s.memoryGracePeriod())
	case !mayRestartForMemory(s.spec) && answered.Any(Replica.waitsForMemory):
		return "To have the set restart a revision that keeps its memory, set spec.whenMemoryIsKept to Restart"
	}
	return ""
}
