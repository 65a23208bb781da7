package checks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/plan"
)

// Update returns a state with the failures that still stand, its check brought up to date, any new failure,
// and the revisions that have served.
func (j Judge) Update(state model.State) (model.State, []decision.Event) {
	hasFailedStep := func() bool { return state.Order != nil && state.Failure(state.Order.To) != nil }
	hadFailed := hasFailedStep()
	state, events := j.DropPastFailures(state)
	state = j.Watch(state, hadFailed && !hasFailedStep())
	if revision, why := j.findFailure(state); why != nil {
		state.Failed = append(slices.Clone(state.Failed), v1alpha1.FailedRevision{
			Name: revision, RollbackTo: predecessor(state, revision), Retry: j.retry(), Message: decision.Clip(why.Error()),
		})
	}
	return j.withServed(state), events
}

// retry returns the annotation that "polypod retry" changes.
func (j Judge) retry() string { return j.Spec.Set.Annotations[v1alpha1.AnnotationRetry] }

// findFailure returns a revision that fails now, and why. Between checks a revision fails only if it
// has left its users with no Pod up to the progress deadline, and they have somewhere to go.
func (j Judge) findFailure(state model.State) (revision string, why error) {
	if order := state.Order; state.HasPendingCheck() && state.Failure(order.To) == nil && !j.IsWaived(state) {
		if fault := j.findFault(state); fault != nil {
			return order.To, fmt.Errorf("%s failed the check of step %s: %w", order.To, order.ID, fault)
		}
	}
	// During a handover it is not known where the users are.
	if j.holdsOnFailure() || state.IsIn(v1alpha1.PhaseHandingOver) || !j.Spec.IsOverdue(state, j.Clock) {
		return "", nil
	}
	for _, revision := range state.RevisionsWithUsers(state.Counts()) {
		name := revision.Name
		faulty := j.Replicas.Serving().Where(func(r fleet.Replica) bool { return r.Revision(name).Faults > 0 })
		if len(faulty) > 0 && !j.Replicas.IsServed(name) && state.Failure(name) == nil && j.Replicas.IsServed(predecessor(state, name)) {
			fault := faulty[0].Problem(faulty[0].Revision(name).LastFault)
			return name, fmt.Errorf("%s is down on every replica, at the progress deadline: %w", name, fault)
		}
	}
	return "", nil
}

// DropPastFailures returns a state without the failures that are retried or promoted, or that no longer matter.
func (j Judge) DropPastFailures(state model.State) (_ model.State, events []decision.Event) {
	var standing []v1alpha1.FailedRevision
	for _, failure := range state.Failed {
		hasUsers := state.Counts()[failure.Name]+state.CountsAfterOrder()[failure.Name] > 0
		switch {
		case !j.isWanted(state, failure, standing):
			if hasUsers && failure.RollbackTo != "" { // they are still to be taken off it
				standing = append(standing, failure)
			}
		case j.retry() != "" && j.retry() != failure.Retry:
			events = append(events, decision.Normal(v1alpha1.EventRetrying, "revision %s is tried again", failure.Name))
		case state.HasPendingCheck() && state.Order.To == failure.Name && j.isPromoted(state):
			// A person has overruled the check.
		default:
			standing = append(standing, failure)
		}
	}
	state.Failed = standing
	return state, events
}

// isWanted reports whether users would move to a revision, had it not failed. others are the
// failures for which it may be standing in.
func (j Judge) isWanted(state model.State, failure v1alpha1.FailedRevision, others []v1alpha1.FailedRevision) bool {
	standsIn := slices.ContainsFunc(others, func(other v1alpha1.FailedRevision) bool {
		return other.RollbackTo == failure.Name && j.isWanted(state, other, others[:slices.Index(others, other)])
	})
	return (j.Spec.HasRevision(failure.Name) || standsIn) && (failure.RollbackTo != "" || j.Spec.WantsUsersOn(state, failure.Name))
}

// predecessor returns the latest earlier revision of the same version that has users and has not failed, if any.
func predecessor(state model.State, revision string) (latest string) {
	numbers := state.Numbers()
	for _, r := range state.RevisionsWithUsers(state.Counts()) {
		if plan.IsRollback(numbers, revision, r.Name) && r.Number > numbers[latest] && state.Failure(r.Name) == nil {
			latest = r.Name
		}
	}
	return latest
}

// Report says which revision has failed and what has come of that, if any has. holdsStep is set
// if the failure keeps the open step from going on or back.
func (j Judge) Report(state model.State) (_ decision.Cause, holdsStep bool) {
	for _, failure := range slices.Backward(state.Failed) {
		if j.isWanted(state, failure, state.Failed) {
			outcome, holdsStep := j.outcome(state, failure)
			return decision.Because(outcome.Reason, failure.Message+". "+outcome.Message), holdsStep
		}
	}
	return decision.Cause{}, false
}

func (j Judge) outcome(state model.State, failure v1alpha1.FailedRevision) (_ decision.Cause, holdsStep bool) {
	advice := fmt.Sprintf(`Edit its template, or run "%s"`, j.Spec.Command("retry"))
	hasStep := state.HasStep() && state.Order.To == failure.Name
	isUnsettled := hasStep && state.HasPendingCheck()
	switch {
	case isUnsettled && state.IsIn(v1alpha1.PhaseHandingOver):
		return decision.Because(v1alpha1.ReasonCheckFailed, fmt.Sprintf("Its handover is still open. See where its users are: "+
			`run "%s" if they have moved, and add --refuse if they have not`, j.Spec.Command("approve"))), true
	case isUnsettled && (j.checkUndoable(state) != nil || j.holdsOnFailure()):
		why := cmp.Or(j.checkUndoable(state), errors.New("spec.checks.onFailure is Hold"))
		message := fmt.Sprintf(`The step stays open, as %v. %s to check it again, or "%s" to go on`, why, advice, j.Spec.Command("promote"))
		return decision.Because(v1alpha1.ReasonCheckFailed, message), true
	case !hasStep && failure.RollbackTo == "":
		return decision.Because(v1alpha1.ReasonRolledBack, "The step was undone, and the revision gets no more users. "+advice), false
	case !hasStep && state.Revision(failure.Name).Users == 0:
		return decision.Because(v1alpha1.ReasonRolledBack, fmt.Sprintf("Its users are back on %s. %s", failure.RollbackTo, advice)), false
	}
	return decision.Because(v1alpha1.ReasonCheckFailed, "It is being rolled back"), false
}
