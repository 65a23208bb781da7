package release

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// order is the state's open order, with the conditions and the effects of its transitions.
type order struct {
	Inputs
	*v1alpha1.SetOrder
	// isSuperseded is set if the way to the spec no longer begins with the order.
	isSuperseded bool
	// restartBegins is set if a revision is restarted in the same move, to free its memory.
	restartBegins bool
}

func (o order) stage() stage { return stage{o.Phase, o.Undo} }

func (o order) isDone() bool { return o.waitsFor() == nil }

func (o order) growsDestination() bool { return o.State.BringsUsers(o.SetOrder) }

func (o order) needsRouting() bool { return o.Traffic.Follows(o.SetOrder) }

func (o order) isRefused() bool { return o.answer().Outcome == handover.Refused }

func (o order) mustUndo() bool { return o.Judge.MustUndo(o.State) && !o.mayAwaitHotfix() }

// mayAwaitHotfix reports whether the step can finish, with its check, so that a newer revision takes its users from
// its destination. It cannot if there is room for that revision only once they are back.
func (o order) mayAwaitHotfix() bool {
	if o.SpecErr != nil || !o.Spec.HasHotfixFor(o.State) || !o.Judge.MayPassSoon(o.State) {
		return false
	}
	committed := Release{o.Inputs}
	committed.State, _ = o.commit()
	return o.Spec.Plan.HasStraightWay(committed.plannerState())
}

func (o order) isSourceDown() bool { return !o.Fleet.Replicas.IsServed(o.From) }

// checkDestination fails unless users can move to the destination: every replica that may get traffic has grown for
// them, and the proxies know its Pods. Plain Services need not wait for that, as their switch itself brings those Pods.
func (o order) checkDestination() error {
	if err := o.Fleet.CheckGrown(o.To); err != nil {
		return err
	}
	isSwitch := o.From != "" && o.Traffic.IsOneStep()
	isUnknown := func(r fleet.Replica) bool {
		revision := r.Revision(o.To)
		return !revision.Reachable && (!isSwitch || !revision.Listed)
	}
	if o.Fleet.Replicas.Serving().Any(isUnknown) || !isSwitch && !o.Traffic.IsKnownToProxies(o.To) {
		return fmt.Errorf("%s %w, or its Service does not lead to it", o.To, handover.ErrNewEndpoint)
	}
	return nil
}

// checkWayBack fails unless the users could move back now. The source has kept its size on every
// replica, so it is enough that one serves it.
func (o order) checkWayBack() error {
	switch {
	case o.isSourceDown():
		return fmt.Errorf("no replica serves %s", o.From)
	case !o.Fleet.Replicas.Serving().Any(func(r fleet.Replica) bool { return r.Revision(o.From).Reachable }):
		return fmt.Errorf("%s %w", o.From, handover.ErrNewEndpoint)
	}
	return nil
}

// checkMayMove fails unless the users could move now. Until then an edit can still abort the
// order, so this is also where a route that does not work holds it.
func (o order) checkMayMove() error { return cmp.Or(o.checkDestination(), o.Traffic.CheckMayMove()) }

// checkGrown also waits for the checkpoint to have a step, as its users are about to move.
func (o order) checkGrown() error {
	if err := o.checkMayMove(); err != nil || o.From == "" {
		return err
	}
	return checkCheckpoint(o.Inputs)
}

// question asks where the users are, of the handover's webhook or of a person.
func (o order) question() handover.Question {
	q := handover.Question{Resource: o.Spec.Set, StepID: o.Handover().ID, HasWebhook: o.State.Handover.Webhook != nil}
	if o.Undo {
		q.DestinationErr = o.checkWayBack()
	} else {
		q.DestinationErr = o.checkDestination()
	}
	return q
}

func (o order) answer() handover.Answer { return o.question().Settle(o.Webhook) }

func (o order) checkHandedOver() error {
	if answer := o.answer(); answer.Outcome != handover.Done {
		return errors.New(answer.Message)
	}
	return nil
}

func (o order) checkDrained() error {
	switch {
	case o.Clock.Reached(o.Spec.DrainedAt(o.State)):
		return nil
	case o.State.IsResettingRoute():
		return model.ErrOldWeights
	}
	return fmt.Errorf("%s has %d s to finish its requests", cmp.Or(o.Handover().From, o.To), o.Spec.DrainSeconds)
}

func (o order) checkPassed() error {
	if o.Judge.IsWaived(o.State) {
		return nil
	}
	return cmp.Or(o.Fleet.CheckAnyServing(), o.Judge.CheckPassed(o.State), o.Fleet.CheckAtCounts())
}

// checkUndoRecorded fails until a set that lost its status would know of the undo.
func (o order) checkUndoRecorded() error {
	return cmp.Or(o.Fleet.CheckRecorded(), checkCheckpoint(o.Inputs), o.checkWayBack())
}

// stepEvents returns an Event about a step. A change of one revision's count has none.
func (o order) stepEvents(reason string) []decision.Event {
	if o.From == "" {
		return nil
	}
	return []decision.Event{decision.Normal(reason, "%s", model.Summary(o.SetOrder))}
}

func (o order) announce() (model.State, []decision.Event) {
	return o.State, o.stepEvents(v1alpha1.EventStepBegun)
}

func (o order) abort() (model.State, []decision.Event) {
	return o.State, o.stepEvents(v1alpha1.EventStepAborted)
}

// refuse aborts a step, and records the refusal unless an edit or a failure has overtaken the step.
func (o order) refuse() (model.State, []decision.Event) {
	state, events := o.abort()
	if o.Target == target(o.Spec, o.To) && state.Failure(o.To) == nil {
		state.Refusal, state.RefusedSpec = decision.Refuse(&o.Order, o.Spec.Set.Generation, o.answer().Message), specHash(o.Spec)
	}
	return state, events
}

func (o order) giveUpUndo() (model.State, []decision.Event) {
	state := o.State
	state.Order = o.DeepCopy()
	state.Order.Check.UndoRefused = true
	return state, nil
}

func (o order) passCheck() (model.State, []decision.Event) { return o.Judge.Pass(o.State) }

// commit returns the state at the counts that the order leads to.
func (o order) commit() (model.State, []decision.Event) {
	state, reason := o.State, v1alpha1.EventStepCommitted
	if o.From == "" {
		reason = v1alpha1.EventUsersSet
	}
	state = state.WithRevisions(o.Spec.Set.Name, state.Accepted, state.CountsAfterOrder(), state.RosterAfterOrder())
	return state, []decision.Event{decision.Normal(reason, "%s", model.Summary(o.SetOrder))}
}
