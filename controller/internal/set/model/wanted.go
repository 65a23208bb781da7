package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

// This file holds a state against the spec.

// Wanted returns the revisions that the set is bound for, and the seats of its tenants on them.
// They are the spec's, but an earlier revision stands in for one that has been rolled back.
func (s *Spec) Wanted(state State) ([]v1alpha1.Version, plan.Roster) {
	return s.Plan.Wanted(plan.SetState{Accepted: state.Accepted, Failed: state.Failed})
}

// WantsUsersOn reports whether the set is bound to move a tenant, or unnamed users, to a revision.
func (s *Spec) WantsUsersOn(state State, revision string) bool {
	revisions, wanted := s.Wanted(state)
	for tenant, seat := range state.Roster() {
		if wanted[tenant].Revision == revision && seat.Revision != revision {
			return true
		}
	}
	return unnamedUsers(revisions, wanted, revision) > state.UnnamedUsers(revision)
}

// CallsOffStep reports whether the spec no longer wants the open step's users at its destination.
func (s *Spec) CallsOffStep(state State) bool {
	order := state.Order
	// To be rolled back is not to be called off.
	state.Failed = slices.DeleteFunc(slices.Clone(state.Failed), func(f v1alpha1.FailedRevision) bool { return f.Name == order.To })
	revisions, wanted := s.Wanted(state)
	if plan.Version(revisions, order.To) == nil {
		return true
	}
	for tenant := range order.Tenants {
		if seat, stays := wanted[tenant]; stays && seat.Revision != order.To {
			return true
		}
	}
	movesUnnamedUsers := order.Users > convert.Total(order.Tenants) && plan.VersionOf(order.From) != plan.VersionOf(order.To)
	return movesUnnamedUsers && unnamedUsers(revisions, wanted, order.To) <= state.UnnamedUsers(order.To)
}

// HasHotfixFor reports whether the spec replaces the open step's destination with a revision that has never run.
func (s *Spec) HasHotfixFor(state State) bool {
	order := state.Order
	return plan.VersionOf(order.From) == plan.VersionOf(order.To) &&
		slices.ContainsFunc(s.Revisions, func(wanted v1alpha1.Version) bool {
			isNew := state.Revision(wanted.Name).Name == "" && !slices.Contains(state.Served, wanted.Name)
			return isNew && plan.VersionOf(wanted.Name) == plan.VersionOf(order.To)
		})
}

// unnamedUsers returns how many users one of some revisions has besides those of its tenants.
func unnamedUsers(revisions []v1alpha1.Version, tenants plan.Roster, revision string) int64 {
	return cmp.Or(plan.Version(revisions, revision), &v1alpha1.Version{}).Users - convert.Total(tenants.On(revision))
}

// CheckTime returns how long the destination of a step is watched.
func (s *Spec) CheckTime() time.Duration { return time.Duration(s.Checks.Seconds) * time.Second }

// DrainedAt returns when an order that is Draining may go on, and for any other when its phase
// began. A reset of the route leaves no requests to finish, and so waits only for the proxies.
func (s *Spec) DrainedAt(state State) time.Time {
	order, seconds := state.Order, s.DrainSeconds
	if state.IsResettingRoute() {
		seconds = int32(decision.ProxyDelay / time.Second)
	}
	if order.Phase == v1alpha1.PhaseDraining && order.RoutedAt != nil {
		return order.RoutedAt.Add(time.Duration(seconds) * time.Second)
	}
	return decision.DrainedAt(&order.Order, seconds)
}

// IsOverdue reports whether the open order's phase, or else a wait that has no order, has gone
// past the progress deadline. The time to drain does not count, nor does the time of a check.
func (s *Spec) IsOverdue(state State, clock *decision.Clock) bool {
	switch {
	case state.IsIn(v1alpha1.PhaseChecking):
		return clock.Reached(state.Order.Since.Add(s.CheckTime() + s.Deadline))
	case state.Order != nil:
		return clock.Reached(s.DrainedAt(state).Add(s.Deadline))
	}
	return state.WaitingSince != nil && clock.Reached(state.WaitingSince.Add(s.Deadline))
}
