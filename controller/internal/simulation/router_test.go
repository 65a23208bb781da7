package simulation

import (
	"context"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/handover"
)

// router knows where the users really are. It is told of steps by the webhook, or by a person.
type router struct {
	w *world
	// users is nil until the PolyPod has started.
	users map[string]int64
	// answered has the steps that it has carried out or refused.
	answered map[string]handover.Outcome
	// refusalRate is the chance that it refuses a step.
	refusalRate float64
	hangs       bool
}

// Sync implements handover.Handover.
func (r *router) Sync(_ context.Context, request handover.Request) handover.Answer {
	step := request.Step
	if step.ID == "" {
		return handover.Answer{Outcome: handover.Done}
	}
	if r.w.chance(4 * r.w.faultRate) {
		if r.w.chance(0.5) {
			r.handOver(step)
		}
		return handover.Answer{Outcome: handover.Pending, Message: "the webhook does not answer"}
	}
	if r.handOver(step) == handover.Refused {
		return handover.Answer{Outcome: handover.Refused, Message: "refused by the webhook"}
	}
	return handover.Answer{Outcome: handover.Done}
}

// handOver acts on each step once.
func (r *router) handOver(step v1alpha1.HandoverStep) handover.Outcome {
	switch {
	case r.answered[step.ID] != handover.Pending:
	case r.w.chance(r.refusalRate):
		r.answered[step.ID] = handover.Refused
	default:
		r.w.logf("  the router moves %d from %s to %s", step.Users, step.From, step.To)
		r.answered[step.ID] = handover.Done
		r.users[step.From] -= step.Users
		r.users[step.To] += step.Users
		if r.users[step.From] < 0 {
			r.w.fail("counts", "step %s moves users that have left %s already", step.ID, step.From)
		}
		r.w.checkCounts()
	}
	return r.answered[step.ID]
}
