package release

import (
	"errors"
	"maps"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

// Next is the first thing to do on the way to the spec, unless the spec is at fault.
type Next struct {
	plan.SetAction
	Err error
	// start is set if the set is to take some counts at once, with no steps.
	start *start
}

// IsNone reports whether the set has reached its spec.
func (n Next) IsNone() bool { return n == Next{} }

// Plan returns the next action. A rollback comes first, so that no fault of the spec can hold it up.
func (r Release) Plan() Next {
	if !r.State.HasStarted() {
		if restored, err := restore(r.Spec, r.Fleet.Replicas); restored != nil || err != nil {
			return Next{start: restored, Err: err}
		}
	}
	if rollback := r.fitted(r.planRollback); rollback.Order != nil {
		return rollback
	}
	switch {
	case r.SpecErr != nil:
		return Next{Err: r.SpecErr}
	case !r.State.HasStarted() || r.isStopped() || r.IsReplacedBeforeServing():
		return r.planStart()
	case r.needsWeights(r.State.RoutedCounts()):
		return Next{Err: errors.New("several revisions have users, and a plain Service cannot weigh them; " +
			"give spec.handover until the release has ended")}
	}
	return r.fitted(r.Spec.Plan.Next)
}

func (r Release) planRollback(at plan.SetState) (plan.SetAction, error) {
	steps := r.Spec.Plan.Steps
	if len(at.Tenants) > 0 {
		steps = nil
	}
	return plan.SetAction{Order: plan.NextOfRollback(at, steps)}, nil
}

// needsWeights reports whether all users must move at once, and yet some counts have users on several revisions.
func (r Release) needsWeights(counts convert.Counts) bool {
	return r.Traffic.IsOneStep() && len(r.State.RevisionsWithUsers(counts)) > 1
}

// fitted returns a planner's next action, with a smaller step if some replica has no room for the planned one.
func (r Release) fitted(next func(plan.SetState) (plan.SetAction, error)) Next {
	at := r.plannerState()
	action, err := next(at)
	if order := action.Order; order != nil && r.fit(order) < order.Users {
		at.LargestStep = r.fit(order)
		// A limit changes which step is taken, and never whether there is a way.
		if smaller, _ := next(at); smaller.Order != nil && smaller.Order.From == order.From && smaller.Order.To == order.To {
			action = smaller
		}
	}
	return Next{SetAction: action, Err: err}
}

// fit returns how many of an order's users the replicas have room for now. A plain Service moves them all or none.
func (r Release) fit(order *v1alpha1.SetOrder) int64 {
	if r.Traffic.IsOneStep() {
		return order.Users
	}
	return r.Fleet.Fit(order)
}

// plannerState returns where the set is, as the planner takes it.
func (r Release) plannerState() plan.SetState {
	state := r.State
	at := plan.SetState{
		Budget: state.Budget, Accepted: state.Accepted, Counts: state.Counts(), Tenants: state.Roster(), Numbers: state.Numbers(),
		Failed: state.Failed, OneStep: r.Traffic.IsOneStep(), Ramp: r.Spec.Set.Spec.Checks != nil,
		Trust: r.Spec.Trust, Primary: state.Primary, LastSteps: map[string]int64{}, Windows: map[string]bool{},
	}
	for _, revision := range state.Revisions {
		at.LastSteps[revision.Name] = revision.LastStep
		if r.Fleet.Replicas.IsDown(revision.Name) {
			at.Down = append(at.Down, revision.Name)
		}
	}
	for tenant, window := range r.Spec.Windows {
		at.Windows[tenant] = window.IsOpen
	}
	return at
}

// isSuperseded reports whether the open order is still Growing, and an edit, a window or memory
// that is held calls for something else. Whatever could free a waiting order supersedes it.
func (r Release) isSuperseded(next Next) bool {
	if !r.State.IsIn(v1alpha1.PhaseGrowing) {
		return false
	}
	order, planned := r.State.Order, next.Order
	isEdited := order.Target != target(r.Spec, order.To) || r.needsWeights(r.State.CountsAfterOrder())
	hasFailed := r.State.HasPendingCheck() && r.State.Failure(order.To) != nil
	switch {
	case isEdited, hasFailed, r.hasMissedWindow():
		return true
	case next.Err != nil:
		return false
	case planned == nil || planned.From != order.From || planned.To != order.To:
		return true
	case order.From == "" || len(r.Spec.Plan.StepsAt(r.State.Counts(), r.Spec.Trust)) > 0:
		return planned.Users != order.Users || !maps.Equal(planned.Tenants, order.Tenants)
	}
	return planned.Users < order.Users && (r.fit(order) < order.Users || len(order.Tenants) == 0)
}
