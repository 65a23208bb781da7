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
	// tenants has the revision of each.
	tenants map[string]string
	// answered has the steps that it has carried out or refused.
	answered map[string]handover.Outcome
	// told has, for each of a set's steps, the last process to get the webhook's answer.
	told map[string]*process
	// refusalRate is the chance that it refuses a step.
	refusalRate float64
	hangs       bool
}

// webhook is the router as one process calls it.
type webhook struct{ *process }

// Sync implements handover.Handover.
func (h webhook) Sync(_ context.Context, request handover.Request) handover.Answer {
	r, id := &h.w.router, request.Step.ID
	if request.Kind != v1alpha1.SetKind {
		return r.answer(request.Step)
	}
	if h.w.tally["webhook calls"]++; r.told[id] == h.process {
		h.w.fail("webhook", "it is asked again about step %s, which it has answered", id)
	}
	answer := r.answer(request.Step)
	if answer.Outcome != handover.Pending {
		r.told[id] = h.process
	}
	return answer
}

func (r *router) answer(step v1alpha1.SetHandoverStep) handover.Answer {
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
func (r *router) handOver(step v1alpha1.SetHandoverStep) handover.Outcome {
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
		for _, tenant := range step.Tenants {
			if r.tenants[tenant] != step.From {
				r.w.fail("tenants", "step %s moves %s from %s, and it is on %q", step.ID, tenant, step.From, r.tenants[tenant])
			}
			r.tenants[tenant] = step.To
		}
		r.w.checkCounts()
		r.w.checkSetCounts()
	}
	return r.answered[step.ID]
}
