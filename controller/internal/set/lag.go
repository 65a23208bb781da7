package set

import (
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
)

// This file tells a replica that is at fault from a release that is: a replica lags
// only in what another has shown to be possible.

// lag says what a replica has not done that one which serves has, if anything.
func (v *view) lag(r replica) string {
	for _, peer := range v.serving() {
		if r.answer == nil || peer.answer == nil || peer.Name == r.Name {
			continue
		}
		if peer.answer.Behind == "" && r.answer.Behind != "" {
			return r.answer.Behind
		}
		for _, revision := range v.status.Revisions {
			if problem := r.revision(revision.Name).Problem; problem != "" && peer.revision(revision.Name).Problem == "" {
				return problem
			}
		}
		if peer.answer.Behind == "" && peer.answer.Growing == "" && r.answer.Growing != "" {
			return r.answer.Growing
		}
	}
	return ""
}

// lagging returns the replicas that lag, and since when. While any has yet to answer,
// the clocks run on. One that waits for a node is not timed, as another would too, nor is
// one that waits for its turn to restart.
func (v *view) lagging() (all []v1alpha1.LaggingReplica) {
	for _, r := range v.activeReplicas() {
		switch was := v.laggingEntry(r); {
		case r.is(v1alpha1.ReplicaJoining) && r.Status.Node == "", v.awaitsRestart(r):
		case was != nil && (v.awaitsAnswers() || r.answer == nil || v.lag(r) != ""):
			all = append(all, *was)
		case v.lag(r) != "":
			all = append(all, v1alpha1.LaggingReplica{Name: r.Name, Since: decision.Timestamp(v.Now)})
		}
	}
	return all
}

// awaitsAnswers reports whether a replica that serves has yet to answer for its spec.
func (v *view) awaitsAnswers() bool {
	return slices.ContainsFunc(v.serving(), func(r replica) bool { return r.answer == nil })
}

func (v *view) laggingEntry(r replica) *v1alpha1.LaggingReplica {
	if i := slices.IndexFunc(v.status.Lagging, func(l v1alpha1.LaggingReplica) bool { return l.Name == r.Name }); i >= 0 {
		return &v.status.Lagging[i]
	}
	return nil
}

// giveUpAt returns when a replica that lags is to be replaced, or zero. One that serves
// holds up every step, so it goes before the set would stall. One that is joining holds
// up nothing, and may just be slow to start. So may a Pod that the set has had restarted.
func (v *view) giveUpAt(r replica) time.Time {
	switch entry := v.laggingEntry(r); {
	case entry == nil:
		return time.Time{}
	case r.is(v1alpha1.ReplicaJoining):
		return entry.Since.Add(2 * v.deadline())
	case r.Spec.Replica.Restart != nil:
		return entry.Since.Add(2*v.deadline() + time.Duration(v.drainSeconds())*time.Second)
	default:
		return entry.Since.Add(v.deadline() / 2)
	}
}

// hasFailed reports whether a replica cannot follow the set. That is also so if it has
// missed steps and finds no way to catch up, since a new one starts at the set's counts,
// or if its node can no longer run a revision.
func (v *view) hasFailed(r replica) bool {
	if slices.ContainsFunc(v.status.Revisions, func(revision v1alpha1.RevisionStatus) bool { return r.revision(revision.Name).Stranded }) {
		return true
	}
	if r.is(v1alpha1.ReplicaJoining) && len(r.Status.Versions) > 0 && r.condition(v1alpha1.ConditionStalled).Reason == v1alpha1.ReasonInfeasible {
		return true
	}
	at := v.giveUpAt(r)
	return !at.IsZero() && v.reached(at) && v.lag(r) != ""
}
