package rollout

import (
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/internal/plan"
)

// trigger is something that has happened to an order.
type trigger int

const (
	// superseded: the way to the spec no longer begins with the order.
	superseded trigger = 1 << iota
	// destinationReady: users could move now.
	destinationReady
	// usersMoved: the handover is done, or there is none.
	usersMoved
	// handoverRefused: no user has moved, or will.
	handoverRefused
	// drained: spec.handover.drainSeconds have passed since they moved, or are 0.
	drained
)

// transitions is the life of an order. The first row applies whose triggers have
// all happened. The node ends an order that is Setting, Committing or Aborting.
var transitions = []struct {
	from v1alpha1.Phase
	on   trigger
	to   v1alpha1.Phase
}{
	{v1alpha1.PhaseSetting, superseded, v1alpha1.PhaseAborting},

	{v1alpha1.PhaseGrowing, superseded, v1alpha1.PhaseAborting},
	{v1alpha1.PhaseGrowing, destinationReady | usersMoved | drained, v1alpha1.PhaseCommitting},
	{v1alpha1.PhaseGrowing, destinationReady | usersMoved, v1alpha1.PhaseDraining},
	{v1alpha1.PhaseGrowing, destinationReady, v1alpha1.PhaseHandingOver},

	// From here on users may have moved, and only the handover can say that they have not.
	{v1alpha1.PhaseHandingOver, handoverRefused, v1alpha1.PhaseAborting},
	{v1alpha1.PhaseHandingOver, usersMoved | drained, v1alpha1.PhaseCommitting},
	{v1alpha1.PhaseHandingOver, usersMoved, v1alpha1.PhaseDraining},

	{v1alpha1.PhaseDraining, drained, v1alpha1.PhaseCommitting},
}

func usersMayHaveMoved(order *v1alpha1.Order) bool {
	return order != nil && (order.Phase == v1alpha1.PhaseHandingOver || order.Phase == v1alpha1.PhaseDraining || order.Phase == v1alpha1.PhaseCommitting)
}

// withNextPhase returns the status with its order in the phase that is due.
func (v *view) withNextPhase(next nextAction) v1alpha1.Status {
	status, order := v.status, *v.status.Order
	answer := v.handoverAnswer()
	var happened trigger
	for t, has := range map[trigger]bool{
		superseded:       v.isSuperseded(next),
		destinationReady: v.checkDestination(&order) == nil && v.hasCheckpointOf(&order),
		usersMoved:       answer.Outcome == handover.Done,
		handoverRefused:  answer.Outcome == handover.Refused,
		drained:          v.spec.Handover.DrainSeconds == 0 || order.Phase == v1alpha1.PhaseDraining && v.reached(v.drainedAt()),
	} {
		if has {
			happened |= t
		}
	}
	for _, row := range transitions {
		if row.from != order.Phase || happened&row.on != row.on {
			continue
		}
		if row.on == handoverRefused && order.Target == v.target(order.To) { // a newer target has not been refused
			status.Refusal = &v1alpha1.Refusal{Generation: v.PolyPod.Generation, Message: clip(fmt.Sprintf("%s, was %s", summary(&order), answer.Message))}
		}
		order.Phase, order.Since = row.to, v.timestamp()
		status.Order = &order
		break
	}
	return status
}

// isSuperseded reports whether an edit, or memory that is held, calls for
// something other than the order. Whatever could free a waiting order does.
func (v *view) isSuperseded(next nextAction) bool {
	order, planned := v.status.Order, next.Order
	switch {
	case order.Target != v.target(order.To):
		return true
	case next.err != nil:
		return false
	case planned == nil || planned.From != order.From || planned.To != order.To || planned.Leave != order.Leave:
		return true
	case order.From == "" || len(v.spec.Steps) > 0:
		return planned.Users != order.Users
	}
	return plan.Fit(planned, *v.spec, v.status.Versions) < order.Users
}

// drainedAt returns when a Draining order may go on. Its Since is rounded down.
func (v *view) drainedAt() time.Time {
	order := v.status.Order
	if order.Phase != v1alpha1.PhaseDraining {
		return order.Since.Time
	}
	return order.Since.Add(time.Duration(v.spec.Handover.DrainSeconds+1) * time.Second)
}

func (v *view) hasHandover() bool { return v.spec.Handover.Webhook != nil || v.spec.Handover.Manual }

func (v *view) isRefusedByHand() bool {
	return v.PolyPod.Annotations[v1alpha1.AnnotationRefuse] == v.status.Order.ID
}

// handoverAnswer returns what is known of the users of the open step, from the
// handover or from a person.
func (v *view) handoverAnswer() handover.Answer {
	order, spec, latest := v.status.Order, v.spec.Handover, v.Handover
	if latest.Request.Step.ID != order.ID {
		latest.Answer, latest.Request = handover.Answer{}, handover.Request{}
	}
	problem := v.checkDestination(order)
	pending := func(format string, args ...any) handover.Answer {
		return handover.Answer{Outcome: handover.Pending, Message: fmt.Sprintf(format, args...)}
	}

	switch {
	case latest.Outcome != handover.Pending:
		return latest.Answer
	case v.isRefusedByHand():
		// An earlier call may have moved the users, and its answer have died with an
		// earlier leader. So the webhook is asked once more, unless that could move
		// them to a destination that is down.
		mayAsk := spec.Webhook != nil && (problem == nil || errors.Is(problem, errNewEndpoint))
		if latest.InFlight || mayAsk && !latest.Request.RefusedByHand {
			return pending("it has been refused by hand; asking the webhook whether that was in time")
		}
		return handover.Answer{Outcome: handover.Refused, Message: "refused by hand"}
	case v.PolyPod.Annotations[v1alpha1.AnnotationApprove] == order.ID:
		return handover.Answer{Outcome: handover.Done}
	// Removing a handover that has begun does not say where the users are.
	case !v.hasHandover() && order.Phase == v1alpha1.PhaseGrowing:
		return handover.Answer{Outcome: handover.Done}
	case errors.Is(problem, errNewEndpoint):
		return pending("%v", problem)
	case problem != nil:
		return pending(`%v; if that lasts, see whether the users have moved, and say so with "polypod approve" or "polypod approve --refuse"`, problem)
	case spec.Webhook == nil:
		return pending(`move them, then run "polypod approve %s --namespace %s --step %s"`, v.PolyPod.Name, v.PolyPod.Namespace, order.ID)
	case latest.Message == "":
		return pending("waiting for the webhook")
	}
	return latest.Answer
}

// handoverRequest returns where the users should be now. It is nil if nothing
// routes them, or if they must wait for their destination.
func (v *view) handoverRequest() *handover.Request {
	if v.spec.Handover.Webhook == nil || !v.hasStarted() {
		return nil
	}
	request := &handover.Request{PolyPod: client.ObjectKeyFromObject(v.PolyPod), Spec: v.spec.Handover, Users: v.counts()}
	order := v.status.Order
	if !usersMayHaveMoved(order) {
		return request
	}
	request.Users[order.From] -= order.Users
	request.Users[order.To] += order.Users
	if order.Phase != v1alpha1.PhaseHandingOver {
		return request
	}
	if v.checkDestination(order) != nil {
		return nil
	}
	request.Step = v1alpha1.HandoverStep{ID: order.ID, From: order.From, To: order.To, Users: order.Users}
	request.RefusedByHand = v.isRefusedByHand()
	return request
}

// orderWaitsFor says what the order needs before it can go on.
func (v *view) orderWaitsFor() string {
	switch order := v.status.Order; order.Phase {
	case v1alpha1.PhaseGrowing:
		if err := v.checkDestination(order); err != nil {
			return err.Error()
		} else if failure, failed := v.Failures[CheckpointWrite]; failed {
			return failure.Message
		}
	case v1alpha1.PhaseHandingOver:
		return v.handoverAnswer().Message
	case v1alpha1.PhaseDraining:
		return fmt.Sprintf("%s has %d s to finish its requests", order.From, v.spec.Handover.DrainSeconds)
	}
	return v.nodeProblem().Error()
}
