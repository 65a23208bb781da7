package release

import (
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// stage is a phase of an order, on its way there or, with undo, on its way back.
type stage struct {
	phase v1alpha1.Phase
	undo  bool
}

var (
	// planned is no phase: the order has yet to be issued.
	planned = stage{phase: "planned"}

	growing     = stage{v1alpha1.PhaseGrowing, false}
	handingOver = stage{v1alpha1.PhaseHandingOver, false}
	routing     = stage{v1alpha1.PhaseRouting, false}
	draining    = stage{v1alpha1.PhaseDraining, false}
	checking    = stage{v1alpha1.PhaseChecking, false}
	committing  = stage{v1alpha1.PhaseCommitting, false}

	recordingUndo = stage{v1alpha1.PhaseChecking, true}
	handingBack   = stage{v1alpha1.PhaseHandingOver, true}
	routingBack   = stage{v1alpha1.PhaseRouting, true}
	drainingBack  = stage{v1alpha1.PhaseDraining, true}

	// ended is no phase: the status has no order any more. An order that was not committed is thereby
	// aborted, as the replicas find their step gone from their specs, and the counts as they were.
	ended = stage{phase: "ended"}
)

// effect is what a transition does to the state, besides changing the phase.
type effect func(order) (model.State, []decision.Event)

// transitions is the life of an order. The first row of its stage whose condition holds is taken,
// to the first of that row's stages that the order has need of. An order that comes with a start
// does not begin as planned, but in the phase that startAt finds it in.
var transitions = []struct {
	from   stage
	when   func(order) bool
	to     []stage
	effect effect
}{
	{planned, order.growsDestination, []stage{growing}, order.announce},
	{planned, order.needsRouting, []stage{routing}, nil},
	{planned, always, []stage{committing}, nil},

	{growing, func(o order) bool { return o.isSuperseded }, []stage{ended}, order.abort},
	{growing, order.isDone, []stage{handingOver, routing, draining, checking, committing}, nil},
	// A restart that makes room is progress, so the deadline starts again.
	{growing, func(o order) bool { return o.restartBegins }, []stage{growing}, nil},

	// From here on users may have moved, and only the handover can say that they have not.
	{handingOver, order.isRefused, []stage{ended}, order.refuse},
	{handingOver, order.isDone, []stage{routing, draining, checking, committing}, nil},
	{routing, order.isDone, []stage{draining, checking, committing}, nil},

	// An undo waits for the traffic to have followed, so that what is undone is always the whole step.
	{draining, order.mustUndo, []stage{recordingUndo}, nil},
	{draining, order.isDone, []stage{checking, committing}, nil},
	{checking, order.mustUndo, []stage{recordingUndo}, nil},
	{checking, order.isDone, []stage{committing}, order.passCheck},
	{committing, order.isDone, []stage{ended}, order.commit},

	// Until its users have moved back, a step can still go on instead.
	{recordingUndo, order.isSourceDown, []stage{draining}, nil},
	{recordingUndo, order.isDone, []stage{handingBack, routingBack, drainingBack, ended}, nil},
	{handingBack, order.isRefused, []stage{draining}, order.giveUpUndo},
	{handingBack, order.isDone, []stage{routingBack, drainingBack, ended}, nil},
	{routingBack, order.isDone, []stage{drainingBack, ended}, nil},
	{drainingBack, order.isDone, []stage{ended}, nil},
}

func always(order) bool { return true }

// advance returns the state after the transition that is due, if any is.
func (o order) advance() (state model.State, events []decision.Event) {
	for _, row := range transitions {
		if row.from != o.stage() || !row.when(o) {
			continue
		}
		state = o.State
		if row.effect != nil {
			state, events = row.effect(o)
		}
		to := row.to[len(row.to)-1]
		if i := slices.IndexFunc(row.to, o.needs); i >= 0 {
			to = row.to[i]
		}
		next := *state.Order
		next.Phase, next.Undo, next.Since = to.phase, to.undo, o.Clock.Timestamp()
		if to.phase == v1alpha1.PhaseDraining {
			next.RoutedAt = new(o.Clock.PreciseTimestamp())
		}
		state.Order = &next
		if to == ended {
			state.Order = nil
		}
		if to == ended && o.Undo {
			events = append(events, decision.Normal(v1alpha1.EventStepUndone, "%s", model.Summary(&next)))
		}
		return state, events
	}
	return o.State, nil
}

// needs reports whether the order has anything to do in a stage.
func (o order) needs(s stage) bool {
	switch s {
	case handingOver, handingBack:
		return o.From != "" && o.Traffic.IsExternal()
	case routing, routingBack:
		return o.needsRouting()
	case draining, drainingBack:
		return o.Spec.DrainSeconds > 0 && !o.State.AddsUsers(o.SetOrder)
	case checking:
		return o.State.HasPendingCheck()
	}
	return true
}

// waitsFor says what the order needs before its stage is done, if anything.
func (o order) waitsFor() error {
	switch o.stage() {
	case growing:
		return o.checkGrown()
	case handingOver, handingBack:
		return o.checkHandedOver()
	case routing, routingBack:
		return o.Traffic.CheckRouted()
	case draining, drainingBack:
		return o.checkDrained()
	case checking:
		return o.checkPassed()
	case recordingUndo:
		return o.checkUndoRecorded()
	case committing:
		return o.Fleet.CheckAtCounts()
	}
	return fmt.Errorf("status.order has the unknown phase %q", o.Phase)
}
