package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/internal/plan"
)

// This file deals with a revision that has failed a check. Its open step is undone, which
// takes no resize, as the source has not shrunk. The planner then goes for the revision
// before it, in place of the one that the spec names.

func (v *view) failure(revision string) *v1alpha1.FailedRevision {
	if i := slices.IndexFunc(v.status.Failed, func(f v1alpha1.FailedRevision) bool { return f.Name == revision }); i >= 0 {
		return &v.status.Failed[i]
	}
	return nil
}

// withFailures returns the status with the failures that still stand, and any new one.
func (v *view) withFailures() (v1alpha1.SetStatus, []decision.Event) {
	order := v.status.Order
	hadFailed := order != nil && v.failure(order.To) != nil
	status, events := v.withoutPastFailures()
	v = v.with(status)
	v = v.with(v.withWatch(hadFailed && v.failure(order.To) == nil))
	if !v.isOnTrial() || v.failure(order.To) != nil || v.isPromoted() || v.isCalledOff() {
		return v.status, events
	}
	if fault := v.findFault(); fault != nil {
		v.status.Failed = append(slices.Clone(v.status.Failed), v1alpha1.FailedRevision{
			Name: order.To, RollbackTo: v.predecessor(order.To), Retry: v.Set.Annotations[v1alpha1.AnnotationRetry],
			Message: decision.Clip(fmt.Sprintf("%s failed the check of step %s: %v", order.To, order.ID, fault)),
		})
	}
	return v.status, events
}

// withoutPastFailures drops those of revisions that have left the spec, are retried, or are promoted.
func (v *view) withoutPastFailures() (status v1alpha1.SetStatus, events []decision.Event) {
	status, retry := v.status, v.Set.Annotations[v1alpha1.AnnotationRetry]
	status.Failed = nil
	for _, failure := range v.status.Failed {
		standsIn := slices.ContainsFunc(status.Failed, func(f v1alpha1.FailedRevision) bool { return f.RollbackTo == failure.Name })
		switch {
		case plan.Version(v.desired, failure.Name) == nil && !standsIn:
		case retry != "" && retry != failure.Retry:
			events = append(events, decision.Normal(v1alpha1.EventRetrying, "revision %s is tried again", failure.Name))
		case v.isOnTrial() && v.status.Order.To == failure.Name && v.isPromoted():
		default:
			status.Failed = append(status.Failed, failure)
		}
	}
	return status, events
}

// predecessor returns the oldest revision of the same version that still has users, if any.
func (v *view) predecessor(revision string) (oldest string) {
	numbers := v.numbers()
	for _, r := range v.withUsers(v.counts()) {
		if plan.IsRollback(numbers, cmp.Or(oldest, revision), r.Name) {
			oldest = r.Name
		}
	}
	return oldest
}

// isCalledOff reports whether the spec no longer wants the open step's users at its destination.
func (v *view) isCalledOff() bool {
	order := v.status.Order
	revisions, wanted := v.state().Wanted(v.Set)
	if v.failure(order.To) != nil { // to be rolled back is not to be called off
		revisions, wanted = plan.SetState{}.Wanted(v.Set)
	}
	destination := plan.Version(revisions, order.To)
	if destination == nil {
		return true
	}
	for tenant := range order.Tenants {
		if seat, stays := wanted[tenant]; stays && seat.Revision != order.To {
			return true
		}
	}
	unnamed, wantedUnnamed := v.unnamed(order.To), destination.Users-checkpoint.Sum(tenantsOn(wanted, order.To))
	return order.Users > checkpoint.Sum(order.Tenants) && wantedUnnamed <= unnamed && plan.VersionOf(order.From) != plan.VersionOf(order.To)
}

// unnamed returns how many of a revision's users are no tenant's, leaving out the open order.
func (v *view) unnamed(revision string) int64 {
	return v.revision(revision).Users - checkpoint.Sum(v.revision(revision).Tenants)
}

// mustUndo reports whether the open step's users should move back now. That waits for the
// route to have followed them, so that what is undone is always the whole step.
func (v *view) mustUndo() bool {
	if !v.isOnTrial() || !v.isIn(v1alpha1.PhaseDraining, v1alpha1.PhaseChecking) || v.checkUndoable() != nil {
		return false
	}
	return v.isCalledOff() || v.failure(v.status.Order.To) != nil && v.checks().OnFailure != v1alpha1.OnFailureHold
}

func (v *view) checkUndoable() error {
	switch order := v.status.Order; {
	case order.Check.UndoRefused:
		return errors.New("the handover has refused to move its users back")
	case !v.isServed(order.From):
		return fmt.Errorf("no replica serves %s, to which its users would move back", order.From)
	}
	return nil
}

// checkWayBack fails unless the open step's users could move back now. The source has kept
// its size on every replica, so it is enough that one serves it.
func (v *view) checkWayBack() error {
	from := v.status.Order.From
	switch {
	case !v.isServed(from):
		return fmt.Errorf("no replica serves %s", from)
	case !slices.ContainsFunc(v.serving(), func(r replica) bool { return r.revision(from).Reachable }):
		return fmt.Errorf("%s %w", from, handover.ErrNewEndpoint)
	}
	return nil
}

// checkUndoBegun fails until a set that lost its status would know of the undo.
func (v *view) checkUndoBegun() error {
	for _, r := range v.staying() {
		if r.Spec.Replica.Record != r.wanted.Replica.Record {
			return r.problem("it has yet to be told")
		}
	}
	return cmp.Or(v.checkCheckpoint(), v.checkWayBack())
}

// failureReason says what has failed, and what has come of that. besides is whatever else
// needs a person.
func (v *view) failureReason(besides decision.Cause) decision.Cause {
	if len(v.status.Failed) == 0 {
		return decision.Cause{}
	}
	failure, order := v.status.Failed[len(v.status.Failed)-1], v.status.Order
	advice := fmt.Sprintf(`Edit its template, or run "%s"`, v.command("retry"))
	reason, outcome := v1alpha1.ReasonCheckFailed, "It is being rolled back"
	switch hasStep := order != nil && order.From != "" && order.To == failure.Name; {
	case hasStep && v.isOnTrial() && v.isIn(v1alpha1.PhaseDraining, v1alpha1.PhaseChecking):
		why := cmp.Or(v.checkUndoable(), errors.New("spec.checks.onFailure is Hold"))
		outcome, besides = fmt.Sprintf(`The step stays open, as %v. %s to check it again, or "%s" to go on`, why, advice, v.command("promote")), decision.Cause{}
	case hasStep:
	case failure.RollbackTo == "":
		reason, outcome = v1alpha1.ReasonRolledBack, "The step was undone, and the revision gets no more users. "+advice
	case v.counts()[failure.Name] == 0:
		reason, outcome = v1alpha1.ReasonRolledBack, fmt.Sprintf("Its users are back on %s. %s", failure.RollbackTo, advice)
	}
	message := failure.Message + ". " + outcome
	if besides.IsSet() {
		message += ". Also, " + besides.Message
	}
	return decision.Because(reason, message)
}
