package release

import (
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// This file has the moves of a forecast, in which all goes well at once.

// Assume returns the state after an action, and the move that stands for it. The move is nil if there is nothing more to do.
func (r Release) Assume(next Next) (*decision.Move, model.State) {
	if next.Waits {
		if waiting := r.waitingTenants(next); len(waiting) > 0 {
			return &decision.Move{WaitUntil: waiting[0].OpensAt.Time}, r.State
		}
	}
	switch {
	case next.Err != nil || next.Waits || next.IsNone():
		return nil, r.State
	case next.Order != nil:
		r.State.Order = next.Order
		r.State = r.assumeCommitted()
	default:
		r.State, _ = r.take(next)
	}
	r.State.Order = nil
	return &decision.Move{Order: next.Order, IsStart: next.start != nil}, r.State
}

func (r Release) assumeCommitted() model.State {
	r.State, _ = r.Judge.Pass(r.State)
	state, _ := r.openOrder().commit()
	return state
}

// AssumeOrderEnded returns the state without the order that is open, and a note on how that ends.
func (r Release) AssumeOrderEnded() (state model.State, note string) {
	switch state = r.State; {
	case r.isSuperseded(r.Plan()):
		note = "what is under way is aborted first"
	case state.Order.Undo:
		note = "the open step is being undone, which ends first"
	case state.HasPendingCheck() && (r.Spec.CallsOffStep(state) && !r.openOrder().mayAwaitHotfix() || state.Failure(state.Order.To) != nil):
		note = "the open step is taken to be undone first"
	default:
		state, note = r.assumeCommitted(), "what is under way ends first"
	}
	state.Order = nil
	return state, note + ": " + model.Summary(r.State.Order)
}
