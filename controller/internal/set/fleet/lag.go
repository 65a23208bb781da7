package fleet

import (
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// This file tells a replica that is at fault from a release that is: a replica lags
// only in what another has shown to be possible.

// lag says what a replica has not done that one which serves has, if that holds the set up. A Pod that is only not Ready is left
// alone, as a Deployment would leave it, unless users are to move to it or another replica's restart waits for it. So is a
// successor's, which may be waiting to be elected leader, unless several others are Ready at once.
func (f *Fleet) lag(r Replica) string {
	isSuccessor := r.Is(v1alpha1.ReplicaJoining) && len(f.Replicas.Active()) > f.Spec.Replicas
	bringsUsers := f.State.Order != nil && f.State.BringsUsers(f.State.Order)
	return f.lagIn(r, func(revision v1alpha1.ReplicaVersion) bool {
		isDestination := bringsUsers && f.State.Order.To == revision.Name
		isAwaited := isDestination || f.restarts.holdsUpOthers(r, revision.Name)
		return !revision.OnlyUnready || isAwaited || isSuccessor && f.Replicas.CountAvailable(revision.Name) > 1
	})
}

// lagIn says what a replica has not done that one which serves has, if anything. It looks at the revisions that pass a test.
func (f *Fleet) lagIn(r Replica, matters func(v1alpha1.ReplicaVersion) bool) string {
	if r.currentStatus == nil {
		return ""
	}
	for _, peer := range f.Replicas {
		if !peer.Is(v1alpha1.ReplicaServing) || peer.currentStatus == nil || peer.Name == r.Name {
			continue
		}
		own, theirs := r.currentStatus, peer.currentStatus
		if theirs.Behind == "" && own.Behind != "" {
			return own.Behind
		}
		for _, revision := range f.State.Revisions {
			if ours := r.Revision(revision.Name); ours.Problem != "" && matters(ours) && peer.Revision(revision.Name).Problem == "" {
				return ours.Problem
			}
		}
		if theirs.Behind == "" && theirs.Growing == "" && own.Growing != "" {
			return own.Growing
		}
	}
	return ""
}

// anyLag is lag, whether that holds the set up or not.
func (f *Fleet) anyLag(r Replica) string {
	return f.lagIn(r, func(v1alpha1.ReplicaVersion) bool { return true })
}

// Remember returns a state with what the set must remember of its replicas: which revisions they
// have served, what they have measured, which replicas lag and since when, and where there was no
// room to spread them.
func (f *Fleet) Remember(state model.State) model.State {
	state.Lagging, state.FailedSpread = f.lagging(), f.spread.lastFailure()
	state.Sizes = measured{f.Spec, state}.largestSizes(f.Replicas.Active())
	return state.WithEachRevision(func(r *v1alpha1.RevisionStatus) { r.HasRun = r.HasRun || f.Replicas.IsServed(r.Name) })
}

// lagging returns the replicas that lag, and since when. While any has yet to answer, the clocks run on.
func (f *Fleet) lagging() (all []v1alpha1.LaggingReplica) {
	awaitsStatus := f.Replicas.awaitsStatus()
	for _, r := range f.Replicas.Active() {
		switch was := f.laggingEntry(r); {
		case r.Is(v1alpha1.ReplicaJoining) && r.Status.Node == "":
			// It waits for a node, as its successor would.
		case f.restarts.isAwaitedBy(r):
			// It waits for its turn to restart.
		case r.cannotResize() != "":
			// It serves as well as ever, so it stays until it has a successor.
		case was != nil && (awaitsStatus || r.currentStatus == nil || f.lag(r) != "" || f.willHoldUpWindow(r)):
			all = append(all, *was)
		case f.lag(r) != "":
			all = append(all, v1alpha1.LaggingReplica{Name: r.Name, Since: f.Clock.Timestamp()})
		}
	}
	return all
}

// willHoldUpWindow reports whether tenants wait for their windows, and a replica lags in a revision that they may move to.
// Its clock then runs on between windows, or else short ones would call off each step before it has waited long enough.
func (f *Fleet) willHoldUpWindow(r Replica) bool {
	// Until the spec's revisions have room to start, users gather on the others.
	isDetour := slices.ContainsFunc(f.Spec.Revisions, func(v v1alpha1.Version) bool { return f.State.Revision(v.Name).Name == "" })
	mayGetUsers := func(revision v1alpha1.ReplicaVersion) bool { return isDetour || f.Spec.HasRevision(revision.Name) }
	return len(f.State.Waiting) > 0 && f.lagIn(r, mayGetUsers) != ""
}

func (f *Fleet) laggingEntry(r Replica) *v1alpha1.LaggingReplica {
	if i := slices.IndexFunc(f.State.Lagging, func(l v1alpha1.LaggingReplica) bool { return l.Name == r.Name }); i >= 0 {
		return &f.State.Lagging[i]
	}
	return nil
}

// maxLag returns how long a replica may lag before it is replaced. One that serves holds up every
// step, so it goes before the set would stall. One that is joining holds up nothing, and may just
// be slow to start. So may a Pod that the set has had restarted.
func (f *Fleet) maxLag(r Replica) time.Duration {
	switch {
	case r.Is(v1alpha1.ReplicaJoining):
		return 2 * f.Spec.Deadline
	case r.Spec.Replica.Restart != nil:
		return 2*f.Spec.Deadline + time.Duration(f.Spec.DrainSeconds)*time.Second
	}
	return f.Spec.Deadline / 2
}

// cannotFollow reports whether a replica has lagged for too long, or its node can no longer run a
// revision. So does one that has missed steps and finds no way to catch up: a new one starts at the set's counts.
func (f *Fleet) cannotFollow(r Replica) bool {
	isStranded := f.firstRevision(r, func(v v1alpha1.ReplicaVersion) bool { return v.Stranded }) != ""
	cannotCatchUp := r.Is(v1alpha1.ReplicaJoining) && r.currentStatus != nil && r.currentStatus.Infeasible
	entry := f.laggingEntry(r)
	return isStranded || cannotCatchUp || entry != nil && f.Clock.Reached(entry.Since.Add(f.maxLag(r))) && f.lag(r) != ""
}
