package set

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/internal/explain"
)

// This file is the set's part in "whenMemoryIsKept: Restart". A replica waits for memory only
// when not even the smallest step fits, so each restart is one that nothing else would spare.

// keptMemory returns the memory that a replica waits for, if the set is to free it.
func (v *view) keptMemory(r replica) *v1alpha1.KeptMemory {
	if v.spec.WhenMemoryIsKept == v1alpha1.WhenMemoryIsKeptWait || r.Status.Replica == nil || r.is(v1alpha1.ReplicaLeaving) {
		return nil
	}
	return r.Status.Replica.Kept
}

// patience is how long a revision has to give that memory back by itself.
func (v *view) patience() time.Duration { return v.deadline() / 10 }

// reclaimAt returns when that has run out, or zero.
func (v *view) reclaimAt(r replica) time.Time {
	if kept := v.keptMemory(r); kept != nil {
		return kept.Since.Add(v.patience())
	}
	return time.Time{}
}

func (v *view) isDueToReclaim(r replica) bool {
	return v.keptMemory(r) != nil && v.reached(v.reclaimAt(r))
}

// awaitsRestart reports whether what holds a replica up is for the set to end.
func (v *view) awaitsRestart(r replica) bool {
	return v.keptMemory(r) != nil && r.Spec.Replica.Restart == nil
}

// withRestartNote adds to the agent's advice to restart something that the set sees to it, or can.
func (v *view) withRestartNote(waiting decision.Cause) decision.Cause {
	switch {
	case !strings.HasSuffix(waiting.Message, explain.RestartAdvice):
		return waiting
	case v.spec.WhenMemoryIsKept == v1alpha1.WhenMemoryIsKeptWait:
		return decision.Because(waiting.Reason, waiting.Message+", or set spec.whenMemoryIsKept to Restart")
	case !slices.ContainsFunc(v.present(), v.awaitsRestart):
		return waiting
	}
	message := fmt.Sprintf("%s. The set does that itself after %v, in one replica at a time and while others serve", waiting.Message, v.patience())
	if problem := v.replicaProblem(); problem.IsSet() && problem.Reason != v1alpha1.ReasonReplicaNotReady {
		message += ". Also, " + problem.Message
	}
	return decision.Because(waiting.Reason, message)
}

// needsCover reports whether requests would have to go elsewhere while a revision restarts in a replica.
func (v *view) needsCover(r replica, revision string) bool {
	mayHaveMoved := v.status.Order != nil && !v.isIn(v1alpha1.PhaseGrowing)
	hasUsers := v.counts()[revision] > 0 || mayHaveMoved && v.countsAfterOrder()[revision] > 0
	return hasUsers && r.is(v1alpha1.ReplicaServing) && !r.revision(revision).Pod.ReadySince.Time.IsZero()
}

// cover counts the other replicas that could take those requests.
func (v *view) cover(r replica, revision string) int {
	return count(v.present(), func(other replica) bool { return other.Name != r.Name && other.canTake(revision) })
}

// isReplacedForMemory reports whether a replica is the only one, and so cannot restart what is in its way.
func (v *view) isReplacedForMemory(r replica) bool {
	return v.desiredReplicas() == 1 && v.isDueToReclaim(r) && v.needsCover(r, v.keptMemory(r).Revision)
}

// mayRestart allows one replica to be out, of those that the cluster has room for.
func (v *view) mayRestart(r replica) bool {
	if r.answer == nil || !v.isDueToReclaim(r) || v.isReplacedForMemory(r) {
		return false
	}
	revision, present := v.keptMemory(r).Revision, v.present()
	able := min(v.desiredReplicas(), count(present, func(other replica) bool { return other.noRoom() == "" }))
	return !v.needsCover(r, revision) || !v.awaitsAnswers() && v.cover(r, revision) >= max(1, able-1)
}

// beginsRestart reports whether it is a replica's turn.
func (v *view) beginsRestart(r replica) bool {
	if !v.mayRestart(r) {
		return false
	}
	present := v.present()
	isRestarting := func(other replica) bool { return other.Spec.Replica.Restart != nil }
	first := slices.IndexFunc(present, v.mayRestart)
	return !slices.ContainsFunc(present, isRestarting) && first >= 0 && present[first].Name == r.Name
}

func (v *view) restartOf(r replica) (*v1alpha1.ReplicaRestart, decision.Event) {
	kept := v.keptMemory(r)
	return &v1alpha1.ReplicaRestart{Revision: kept.Revision, PodUID: kept.PodUID, DrainSeconds: v.drainSeconds()},
		decision.Normal(v1alpha1.EventRestarting, "%v", r.problem(kept.Revision+" is restarted, as it keeps memory that the release needs"))
}

// endsRestart reports whether the old Pod is needed after all, or the new one is up. If
// no replica has one that is, the new one need only be there.
func (v *view) endsRestart(r replica) bool {
	restart := r.Spec.Replica.Restart
	switch {
	case restart == nil:
		return false
	case v.revision(restart.Revision).Name == "", v.needsCover(r, restart.Revision) && !v.isServedElsewhere(r, restart.Revision):
		return true
	}
	said := r.revision(restart.Revision)
	isUp := func(other replica) bool { return other.revision(restart.Revision).Problem == "" }
	isNew := said.Pod.UID != "" && said.Pod.UID != restart.PodUID
	return r.answer != nil && (isUp(r) || isNew && !slices.ContainsFunc(v.serving(), isUp))
}

func (v *view) isServedElsewhere(r replica, revision string) bool {
	return slices.ContainsFunc(v.serving(), func(other replica) bool { return other.Name != r.Name && other.revision(revision).Serving })
}

func (r replica) restarts(revision string) bool {
	return r.Spec.Replica.Restart != nil && r.Spec.Replica.Restart.Revision == revision
}
