package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// Replica is one of a set's PolyPods.
type Replica struct {
	*v1alpha1.PolyPod
	// wanted is the spec that it should have, in its present state.
	wanted v1alpha1.Spec
	// currentStatus is nil until it has that spec, and has said how it is doing with it.
	currentStatus *v1alpha1.ReplicaStatus
}

// awaitingStatus is what a replica waits for while it has no current status.
const awaitingStatus = "waiting for its status"

// Is reports whether the replica is in a state.
func (r Replica) Is(state v1alpha1.ReplicaState) bool { return r.Spec.Replica.State == state }

// Revision returns what the replica last said of a revision, about whichever spec.
func (r Replica) Revision(name string) v1alpha1.ReplicaVersion { return r.Status.Replica.Version(name) }

// lastStatus returns what the replica last said, about whichever spec.
func (r Replica) lastStatus() *v1alpha1.ReplicaStatus {
	return cmp.Or(r.Status.Replica, &v1alpha1.ReplicaStatus{})
}

// isInAction is false while the replica lacks a Pod that it cannot start now. It then does not count towards spec.replicas.
func (r Replica) isInAction() bool {
	return r.lastStatus().Disrupted == "" && r.lastStatus().HeldUp == ""
}

// hasItsNode reports whether the replica serves, or an agent has taken it on at the set's counts.
func (r Replica) hasItsNode() bool {
	return r.Is(v1alpha1.ReplicaServing) || r.Status.Replica != nil && r.Status.Replica.Behind == ""
}

// Problem returns an error that says something about the replica, or nil if the text is empty.
func (r Replica) Problem(text string) error {
	switch {
	case text == "":
		return nil
	case r.Status.Node == "":
		return fmt.Errorf("replica %s: %s", r.Name, text)
	}
	return fmt.Errorf("replica %s on %s: %s", r.Name, r.Status.Node, text)
}

// checkAtCounts fails unless the replica has the counts that it should have.
func (r Replica) checkAtCounts() error {
	if r.currentStatus == nil {
		return r.Problem(awaitingStatus)
	}
	return r.Problem(r.currentStatus.Behind)
}

// condition returns one of the PolyPod's conditions, if its status is current.
func (r Replica) condition(kind string) metav1.Condition {
	if c := meta.FindStatusCondition(r.Status.Conditions, kind); c != nil && r.currentStatus != nil {
		return *c
	}
	return metav1.Condition{Message: awaitingStatus}
}

// canTake reports whether more requests could go to a revision on the replica now.
func (r Replica) canTake(name string) bool {
	revision, restart := r.Revision(name), r.Spec.Replica.Restart
	isRestarting := restart != nil && restart.Revision == name
	return r.Is(v1alpha1.ReplicaServing) && revision.Reachable && revision.Problem == "" && !isRestarting
}

// keepsCrashing reports whether a revision has ended on the replica, and has yet to stay up.
func (r Replica) keepsCrashing(revision string) bool {
	return slices.ContainsFunc(r.Status.History, func(h v1alpha1.PodHistory) bool {
		return h.Version == revision && h.Failures+h.Crashes > 0
	})
}

// noRoom says why the cluster has no room for a replica that is joining, if it has none.
func (r Replica) noRoom() string {
	if !r.Is(v1alpha1.ReplicaJoining) {
		return ""
	}
	return r.lastStatus().NoRoom
}

// leftAt returns when a replica that is leaving had no Pod in the Services any more, if that is known.
func (r Replica) leftAt() (_ time.Time, hasLeft bool) {
	if !r.Is(v1alpha1.ReplicaLeaving) || r.currentStatus == nil || r.currentStatus.LeftAt == nil {
		return time.Time{}, false
	}
	return r.currentStatus.LeftAt.Time, true
}

// isSpreading reports whether the replica was made to take the place of one that shares a node.
func (r Replica) isSpreading() bool { return len(r.Spec.Replica.SpreadTo) > 0 }
