package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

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
	if revision, why := v.findFailure(); why != nil {
		v.status.Failed = append(slices.Clone(v.status.Failed), v1alpha1.FailedRevision{
			Name: revision, RollbackTo: v.predecessor(revision), Retry: v.Set.Annotations[v1alpha1.AnnotationRetry], Message: decision.Clip(why.Error()),
		})
	}
	return v.status, events
}

// findFailure returns a revision that fails now, and why. Between checks one fails only if it
// has left its users with no Pod up to the progress deadline, and they have somewhere to go.
func (v *view) findFailure() (revision string, why error) {
	if order := v.status.Order; v.isOnTrial() && v.failure(order.To) == nil && !v.isPromoted() && !v.isCalledOff() {
		if fault := v.findFault(); fault != nil {
			return order.To, fmt.Errorf("%s failed the check of step %s: %w", order.To, order.ID, fault)
		}
	}
	stalled := meta.FindStatusCondition(v.status.Conditions, v1alpha1.ConditionStalled)
	if stalled == nil || stalled.Reason != v1alpha1.ReasonProgressDeadlineExceeded || v.checks().OnFailure == v1alpha1.OnFailureHold {
		return "", nil
	}
	for _, revision := range v.withUsers(v.counts()) {
		name := revision.Name
		i := slices.IndexFunc(v.serving(), func(r replica) bool { return r.revision(name).Faults > 0 })
		if i >= 0 && !v.isServed(name) && v.failure(name) == nil && v.isServed(v.predecessor(name)) {
			r := v.serving()[i]
			return name, fmt.Errorf("%s is down on every replica, at the progress deadline: %w", name, r.problem(r.revision(name).LastFault))
		}
	}
	return "", nil
}

// withoutPastFailures drops those that are retried or promoted, or that no longer matter.
func (v *view) withoutPastFailures() (status v1alpha1.SetStatus, events []decision.Event) {
	status, retry := v.status, v.Set.Annotations[v1alpha1.AnnotationRetry]
	status.Failed = nil
	for _, failure := range v.status.Failed {
		hasUsers := v.counts()[failure.Name]+v.countsAfterOrder()[failure.Name] > 0
		switch {
		case !v.isWanted(failure, status.Failed):
			if hasUsers && failure.RollbackTo != "" { // they are still to be taken off it
				status.Failed = append(status.Failed, failure)
			}
		case retry != "" && retry != failure.Retry:
			events = append(events, decision.Normal(v1alpha1.EventRetrying, "revision %s is tried again", failure.Name))
		case v.isOnTrial() && v.status.Order.To == failure.Name && v.isPromoted():
		default:
			status.Failed = append(status.Failed, failure)
		}
	}
	return status, events
}

// isWanted reports whether users would move to a revision, had it not failed. others are the
// failures for which it may be standing in.
func (v *view) isWanted(failure v1alpha1.FailedRevision, others []v1alpha1.FailedRevision) bool {
	standsIn := slices.ContainsFunc(others, func(f v1alpha1.FailedRevision) bool {
		return f.RollbackTo == failure.Name && v.isWanted(f, others[:slices.Index(others, f)])
	})
	switch {
	case plan.Version(v.desired, failure.Name) == nil && !standsIn:
		return false
	case failure.RollbackTo != "":
		return true
	}
	revisions, wanted := v.state().Wanted(v.Set)
	for tenant, seat := range v.roster() {
		if wanted[tenant].Revision == failure.Name && seat.Revision != failure.Name {
			return true
		}
	}
	return wantedUnnamed(revisions, wanted, failure.Name) > v.unnamed(failure.Name)
}

// wantedUnnamed returns how many users a revision is to have besides its tenants'.
func wantedUnnamed(revisions []v1alpha1.Version, tenants plan.Roster, revision string) int64 {
	return cmp.Or(plan.Version(revisions, revision), &v1alpha1.Version{}).Users - checkpoint.Sum(tenantsOn(tenants, revision))
}

// predecessor returns the latest earlier revision of the same version that has users and has
// not failed, if any.
func (v *view) predecessor(revision string) (latest string) {
	numbers := v.numbers()
	for _, r := range v.withUsers(v.counts()) {
		if plan.IsRollback(numbers, revision, r.Name) && r.Number > numbers[latest] && v.failure(r.Name) == nil {
			latest = r.Name
		}
	}
	return latest
}

// isCalledOff reports whether the spec no longer wants the open step's users at its destination.
func (v *view) isCalledOff() bool {
	order, at := v.status.Order, v.state()
	// To be rolled back is not to be called off.
	at.Failed = slices.DeleteFunc(slices.Clone(at.Failed), func(f v1alpha1.FailedRevision) bool { return f.Name == order.To })
	revisions, wanted := at.Wanted(v.Set)
	if plan.Version(revisions, order.To) == nil {
		return true
	}
	for tenant := range order.Tenants {
		if seat, stays := wanted[tenant]; stays && seat.Revision != order.To {
			return true
		}
	}
	movesUnnamed := order.Users > checkpoint.Sum(order.Tenants) && plan.VersionOf(order.From) != plan.VersionOf(order.To)
	return movesUnnamed && wantedUnnamed(revisions, wanted, order.To) <= v.unnamed(order.To)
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
	failures := slices.DeleteFunc(slices.Clone(v.status.Failed), func(f v1alpha1.FailedRevision) bool { return !v.isWanted(f, v.status.Failed) })
	if len(failures) == 0 {
		return decision.Cause{}
	}
	failure, order := failures[len(failures)-1], v.status.Order
	advice := fmt.Sprintf(`Edit its template, or run "%s"`, v.command("retry"))
	reason, outcome := v1alpha1.ReasonCheckFailed, "It is being rolled back"
	switch hasStep := order != nil && order.From != "" && order.To == failure.Name; {
	case hasStep && v.isOnTrial() && v.isIn(v1alpha1.PhaseHandingOver):
		outcome, besides = fmt.Sprintf(`Its handover is still open. See where its users are: run "%s" if they have moved, and add --refuse if they have not`, v.command("approve")), decision.Cause{}
	case hasStep && v.isOnTrial() && (v.checkUndoable() != nil || v.checks().OnFailure == v1alpha1.OnFailureHold):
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
