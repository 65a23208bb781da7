package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/internal/plan"
)

// This file reads the open order.

// IsIn reports whether there is an order, and it is in one of some phases.
func (s State) IsIn(phases ...v1alpha1.Phase) bool {
	return s.Order != nil && slices.Contains(phases, s.Order.Phase)
}

// HasStep reports whether there is an order that moves users between two revisions.
func (s State) HasStep() bool { return s.Order != nil && s.Order.From != "" }

// MustMoveWhole reports whether the handover could not take a part of the open step: it switches plain
// Services, or one revision takes the second Service of the user's routes from another.
func (s State) MustMoveWhole() bool {
	replacesSecond := s.HasStep() && s.Primary != "" && s.Order.From != s.Primary && s.Order.To != s.Primary
	return replacesSecond || plan.IsOneStep(s.Handover)
}

// AddsUsers reports whether an order is no step, but a higher count for one revision.
func (s State) AddsUsers(order *v1alpha1.SetOrder) bool {
	return order.From == "" && order.Users > s.Revision(order.To).Users
}

// BringsUsers reports whether an order gives its destination more users, as a step or as a higher count.
func (s State) BringsUsers(order *v1alpha1.SetOrder) bool {
	return order.From != "" || s.AddsUsers(order)
}

// IsResettingRoute reports whether the open order changes no count. It is there to take the route
// from the weights that it had before a start, for which the new replicas are not sized.
func (s State) IsResettingRoute() bool {
	return s.Order != nil && s.Order.From == "" && s.Order.Users == s.Revision(s.Order.To).Users && len(s.Order.Tenants) == 0
}

// ErrOldWeights is what a set waits for while it resets its route.
var ErrOldWeights = errors.New("the gateway's proxies may still have the route's earlier weights")

// HasPendingCheck reports whether the open step has a check that is yet to be settled.
func (s State) HasPendingCheck() bool {
	return s.Order != nil && s.Order.Check != nil && !s.Order.Undo && s.Order.Phase != v1alpha1.PhaseCommitting
}

// hasRouted reports whether requests are to go where the open order leads.
func (s State) hasRouted() bool {
	if s.Order != nil && s.Order.Undo {
		return s.IsIn(v1alpha1.PhaseChecking, v1alpha1.PhaseHandingOver)
	}
	return s.IsIn(v1alpha1.PhaseRouting, v1alpha1.PhaseDraining, v1alpha1.PhaseChecking, v1alpha1.PhaseCommitting)
}

// Record returns what a set that loses its status needs besides its counts: the revisions'
// numbers and failures, the tenants of a roster, and an order unless that is nil.
func (s State) Record(roster plan.Roster, order *v1alpha1.SetOrder) checkpoint.Record {
	record := checkpoint.Record{Revisions: map[string]checkpoint.Revision{}, Failed: s.Failed}
	for _, revision := range s.Revisions {
		record.Revisions[revision.Name] = checkpoint.Revision{Number: revision.Number, Tenants: roster.On(revision.Name)}
	}
	if order != nil {
		record.Order = &checkpoint.Order{
			From: order.From, To: order.To, Users: order.Users, Tenants: order.Tenants,
			IsChecked: order.Check != nil, Undo: order.Undo, Had: s.Revision(order.To).Users,
			IsHandedBack: order.Undo && plan.IsExternal(s.Handover) && !s.hasRouted(),
		}
	}
	return record
}

// Summary describes an order, for a message.
func Summary(order *v1alpha1.SetOrder) string {
	move := order.Handover()
	text := decision.Summary(&move)
	if len(order.Tenants) > 0 {
		text += fmt.Sprintf(" (%s)", ListSome(slices.Sorted(maps.Keys(order.Tenants))))
	}
	return text
}

// ListSome lists the first few of some names, and says how many more there are.
func ListSome(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
