package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
)

// This file takes an order through its phases. Each waits for one thing, and is skipped
// if the order has no need of it. An order is aborted by dropping it: the replicas then
// find their step gone from the spec, and the counts as they were.

// phases is the life of an order. It ends when the last has nothing to wait for.
var phases = []struct {
	name     v1alpha1.Phase
	applies  func(*view) bool
	waitsFor func(*view) error
}{
	{v1alpha1.PhaseGrowing, always, (*view).checkGrown},
	{v1alpha1.PhaseHandingOver, (*view).needsRouter, (*view).checkHandedOver},
	{v1alpha1.PhaseRouting, (*view).needsRouting, (*view).checkTraffic},
	{v1alpha1.PhaseDraining, (*view).needsDraining, (*view).checkDrained},
	{v1alpha1.PhaseCommitting, always, (*view).checkAtCounts},
}

func always(*view) bool { return true }

func (v *view) needsRouter() bool { return v.status.Order.From != "" && hasRouter(v.status.Handover) }

func (v *view) needsRouting() bool {
	return v.routesByCounts() || v.status.Order.From != "" && v.hasOneService()
}

func (v *view) needsDraining() bool { return v.drainSeconds() > 0 && !v.addsUsers(v.status.Order) }

// hasRouter reports whether something other than the set knows where the users are.
func hasRouter(h v1alpha1.SetHandover) bool { return h.Webhook != nil || h.Manual }

func (v *view) isIn(phases ...v1alpha1.Phase) bool {
	return v.status.Order != nil && slices.Contains(phases, v.status.Order.Phase)
}

// phaseIndex takes a phase of a later release for Draining, in which nothing shrinks.
func (v *view) phaseIndex() int {
	for i, phase := range phases {
		if v.isIn(phase.name) {
			return i
		}
	}
	return len(phases) - 2
}

// orderWaitsFor says what the order needs before it can go on, if anything.
func (v *view) orderWaitsFor() error { return phases[v.phaseIndex()].waitsFor(v) }

// withNextPhase returns the status with its order in the phase that is due.
func (v *view) withNextPhase(next nextAction) (v1alpha1.SetStatus, []decision.Event) {
	status, order := v.status, *v.status.Order
	if v.isIn(v1alpha1.PhaseGrowing) && v.isSuperseded(next) {
		return v.withoutOrder()
	}
	if v.isIn(v1alpha1.PhaseHandingOver) {
		if answer := v.question().Settle(v.Handover); answer.Outcome == handover.Refused {
			status, events := v.withoutOrder()
			if order.Target == decision.Target(v.desired, order.To) { // a newer target has not been refused
				status.Refusal = decision.Refuse(&order, v.Set.Generation, answer.Message)
			}
			return status, events
		}
	}
	if v.orderWaitsFor() != nil {
		return status, nil
	}
	for _, phase := range phases[v.phaseIndex()+1:] {
		if phase.applies(v) {
			order.Phase, order.Since = phase.name, decision.Timestamp(v.Now)
			break
		}
	}
	status.Order = &order
	return status, nil
}

func (v *view) withoutOrder() (status v1alpha1.SetStatus, events []decision.Event) {
	if status = v.status; status.Order.From != "" {
		events = append(events, decision.Normal(v1alpha1.EventStepAborted, "%s", decision.Summary(status.Order)))
	}
	status.Order = nil
	return status, events
}

// withoutEndedOrder returns the status without an order that every replica has committed,
// and without a refusal from before the last edit.
func (v *view) withoutEndedOrder(wanted decision.Changes) (v1alpha1.SetStatus, []decision.Event) {
	status, order := v.status, v.status.Order
	var events []decision.Event
	if v.isIn(v1alpha1.PhaseCommitting) && v.orderWaitsFor() == nil && !changesReplicas(wanted) {
		reason := v1alpha1.EventStepCommitted
		if order.From == "" {
			reason = v1alpha1.EventUsersSet
		}
		status = v.withRevisions(status.Accepted, v.countsAfterOrder())
		status.Order, events = nil, []decision.Event{decision.Normal(reason, "%s", decision.Summary(order))}
	}
	if status.Refusal != nil && (status.Refusal.Generation != v.Set.Generation || status.RestartedAt != v.Set.Annotations[v1alpha1.AnnotationRestartedAt]) {
		status.Refusal = nil
	}
	return status, events
}

// isSuperseded reports whether an edit, or memory that is held, calls for something other
// than the order. Whatever could free a waiting order does.
func (v *view) isSuperseded(next nextAction) bool {
	order, planned := v.status.Order, next.Order
	switch {
	case order.Target != decision.Target(v.desired, order.To), v.hasOneService() && len(v.withUsers(v.countsAfterOrder())) > 1:
		return true
	case next.err != nil:
		return false
	case !decision.IsSameWay(order, planned):
		return true
	case order.From == "" || len(v.spec.Steps) > 0:
		return planned.Users != order.Users
	}
	return v.fit(planned) < order.Users
}

// checkGrown fails unless the order's users could move now. Until then an edit can still
// abort it, so this is also where a route that does not work holds a step.
func (v *view) checkGrown() error {
	order := v.status.Order
	if err := cmp.Or(v.checkDestination(order.To), v.checkTraffic()); err != nil || order.From == "" {
		return err
	}
	return v.checkCheckpoint()
}

func (v *view) question() handover.Question {
	order := v.status.Order
	return handover.Question{Resource: v.Set, StepID: order.ID, HasWebhook: v.status.Handover.Webhook != nil, DestinationErr: v.checkDestination(order.To)}
}

func (v *view) checkHandedOver() error {
	if answer := v.question().Settle(v.Handover); answer.Outcome != handover.Done {
		return errors.New(answer.Message)
	}
	return nil
}

// handoverRequest returns the step for the webhook, unless its users must wait for their destination.
func (v *view) handoverRequest() *handover.Request {
	order, webhook := v.status.Order, v.status.Handover.Webhook
	if webhook == nil || !v.isIn(v1alpha1.PhaseHandingOver) || v.checkDestination(order.To) != nil {
		return nil
	}
	return &handover.Request{
		PolyPod: client.ObjectKeyFromObject(v.Set), Kind: v1alpha1.SetKind, Spec: v1alpha1.Handover{Webhook: webhook},
		Users: v.countsAfterOrder(), RefusedByHand: v.question().IsRefusedByHand(),
		Step: v1alpha1.HandoverStep{
			ID: order.ID, From: order.From, To: order.To, Users: order.Users,
			FromService: v.revision(order.From).Service, ToService: v.revision(order.To).Service,
		},
	}
}

func (v *view) drainSeconds() int32 {
	return *cmp.Or(v.spec.Handover.DrainSeconds, new(int32(v1alpha1.DefaultSetDrainSeconds)))
}

// drainedAt waits only for the proxies when the route is reset, which leaves no requests to finish.
func (v *view) drainedAt() time.Time {
	if v.isResettingRoute() {
		return decision.DrainedAt(v.status.Order, int32(decision.ProxyDelay/time.Second))
	}
	return decision.DrainedAt(v.status.Order, v.drainSeconds())
}

func (v *view) checkDrained() error {
	switch order := v.status.Order; {
	case v.reached(v.drainedAt()):
		return nil
	case v.isResettingRoute():
		return errOldWeights
	default:
		return fmt.Errorf("%s has %d s to finish its requests", cmp.Or(order.From, order.To), v.drainSeconds())
	}
}
