package release

import (
	"cmp"
	"maps"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
)

// This file is how a set gets its counts without steps: from its spec while nobody is
// served, or from what is left of a status that was lost.

// start is a sizing, with its users and tenants, that a set takes at once.
type start struct {
	sizing  sizing.Sizing
	tenants plan.Roster
	// restoredFrom is empty for a start at the spec, and the fields below are then empty too.
	restoredFrom string
	numbers      map[string]int64
	failed       []v1alpha1.FailedRevision
	// step, if any, was open. usersMayHaveMoved is set if it may have been past Growing.
	step              *v1alpha1.SetOrder
	usersMayHaveMoved bool
	// isHandedBack is set if the step is being undone, and its handover is known to have done its part.
	isHandedBack bool
}

// NeedsSteps reports whether a release must wait for replicas, even if nobody is served meanwhile.
func (r Release) NeedsSteps() bool {
	return r.Traffic.IsExternal() || r.Spec.Set.Spec.Checks != nil || len(r.State.Failed) > 0 || len(r.Spec.Windows) > 0
}

func (r Release) isScaledToZero() bool {
	return r.Spec.Replicas == 0 && len(r.Fleet.Replicas.Active()) == 0
}

// isStopped reports whether the set is scaled to 0, and can take any spec at once.
func (r Release) isStopped() bool {
	return r.isScaledToZero() && !r.NeedsSteps() && !r.Spec.Set.Spec.Paused
}

// IsReplacedBeforeServing reports whether no revision with users has ever run, and an edit has replaced
// one. There is then nothing to keep up, and the mended spec should not need the room for a release.
func (r Release) IsReplacedBeforeServing() bool {
	state := r.State
	revisions := state.RevisionsWithUsers(state.Counts())
	hasRun := func(revision v1alpha1.RevisionStatus) bool {
		return revision.HasRun || r.Fleet.Replicas.IsServed(revision.Name)
	}
	isReplaced := func(revision v1alpha1.RevisionStatus) bool { return !r.Spec.HasRevision(revision.Name) }
	if slices.ContainsFunc(revisions, hasRun) || !slices.ContainsFunc(revisions, isReplaced) {
		return false
	}
	movesNobody := state.Order == nil || state.IsIn(v1alpha1.PhaseGrowing) || state.IsResettingRoute()
	return movesNobody && !r.Traffic.IsExternal() && !r.Spec.Set.Spec.Paused && r.SpecErr == nil && r.planStart().Err == nil
}

// planStart returns the action that takes the spec at once, or none if the set has just taken it.
func (r Release) planStart() Next {
	accepted, err := r.Spec.Plan.Start(r.Spec.IsOneStep)
	if err != nil {
		return Next{Err: err}
	}
	state, s := r.State, &start{sizing: sizing.OfStatus(r.Spec.Plan.Limit, accepted), tenants: r.Spec.Roster}
	hasRun := slices.ContainsFunc(state.Revisions, func(revision v1alpha1.RevisionStatus) bool { return revision.HasRun })
	isInForce := semantic.Equal(s.sizing, state.Sizing()) && s.hasUsersOf(state)
	if isInForce && !hasRun && (state.Order == nil || state.IsResettingRoute()) {
		return Next{}
	}
	return Next{start: s}
}

func (s *start) hasUsersOf(state model.State) bool {
	return maps.Equal(s.sizing.Users(), state.Counts()) && maps.Equal(s.tenants, state.Roster())
}

// startAt returns the state of a set that has taken a start.
func (r Release) startAt(s *start) (model.State, []decision.Event) {
	isRestored := s.restoredFrom != ""
	state, events := r.accept(&s.sizing.Accepted, s.sizing.Users(), s.tenants)
	state.Budget, state.Order, state.Refusal, state.Failed = s.sizing.Limit, nil, nil, s.failed
	state = state.WithEachRevision(func(revision *v1alpha1.RevisionStatus) {
		revision.HasRun = isRestored && (revision.Users > 0 || r.Fleet.Replicas.IsServed(revision.Name))
		revision.Number = cmp.Or(s.numbers[revision.Name], revision.Number)
	})
	state.Primary = "" // it goes by those numbers
	state = state.WithPrimary()
	resume := func(order v1alpha1.SetOrder, phase v1alpha1.Phase) {
		order.Target, order.Phase, order.Since = target(r.Spec, order.To), phase, r.Clock.Timestamp()
		state.Order = &order
	}
	hasOtherWeights := r.Traffic.HasWeights() && (r.State.Order != nil || !s.hasUsersOf(r.State))
	switch {
	case s.step != nil:
		resume(*s.step, r.restoredPhase(s))
		state = r.Judge.Watch(state, true)
	case hasOtherWeights && len(r.Fleet.Replicas.Serving()) == 0: // an order that changes no count resets the route
		first := append(state.RevisionsWithUsers(state.Counts()), state.Revisions[0])[0]
		resume(v1alpha1.SetOrder{Order: v1alpha1.Order{ID: r.NewID, To: first.Name, Users: first.Users}}, v1alpha1.PhaseRouting)
	}
	if isRestored {
		users := decision.Users(s.sizing.Versions, s.sizing.Users())
		events = []decision.Event{decision.Normal(v1alpha1.EventRestored, "it starts from %s, with %s", s.restoredFrom, users)}
	}
	return state, events
}

// restoredPhase returns the phase in which a restored step goes on.
func (r Release) restoredPhase(s *start) v1alpha1.Phase {
	isExternal, hasWeights, hasMoved := r.Traffic.IsExternal(), r.Traffic.HasWeights(), r.hasWeightsOfStep(s)
	switch {
	case s.step.Undo && isExternal && !s.isHandedBack: // the weights are no sign, as anyone may have put them back
		return v1alpha1.PhaseHandingOver
	case s.step.Undo, hasMoved:
		return v1alpha1.PhaseRouting
	case !s.usersMayHaveMoved:
		return v1alpha1.PhaseGrowing
	case isExternal: // only the handover can say where the users are
		return v1alpha1.PhaseHandingOver
	case hasWeights: // the routes may not even list the destination yet
		return v1alpha1.PhaseGrowing
	}
	return v1alpha1.PhaseRouting
}

// hasWeightsOfStep reports whether any requests are already weighed as a restored step would have them.
func (r Release) hasWeightsOfStep(s *start) bool {
	step := s.step
	for tenant := range step.Tenants {
		if r.Traffic.Weighs(tenant, step.To, 1) {
			return true
		}
	}
	unnamed, moving := s.sizing.Users()[step.To]-convert.Total(s.tenants.On(step.To)), step.Users-convert.Total(step.Tenants)
	return moving > 0 && r.Traffic.Weighs("", step.To, unnamed+moving)
}
