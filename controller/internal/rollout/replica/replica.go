// Package replica has one of a set's PolyPods carry out what the set has written in its spec: get to
// its counts, grow for the set's step, and join or leave the Services. It answers in its status.
//
// The set waits for each replica that serves. So only one that has yet to join ever takes a step of
// its own, to catch up, and nobody is moved by that.
package replica

import (
	"cmp"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout/orders"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
	"github.com/polypod/polypod/internal/plan"
)

// Replica is one of a set's PolyPods, at one state of its status.
type Replica struct {
	placement *placement.Placement
	orders    orders.Orders
	// spec is what the set asks of it, and saved is what it last answered.
	spec  *v1alpha1.Replica
	saved v1alpha1.ReplicaStatus
	// order is the open order, or nil.
	order *v1alpha1.Order
}

// New places a replica. Once it has joined, it does not mend what its node fails, as its set starts a successor first.
func New(placed placement.Inputs) *Replica {
	spec := placed.PolyPod.Spec.Replica
	placed.Policy = placement.Policy{
		Services: placement.NoServices{}, IsOutOfServices: spec.State != v1alpha1.ReplicaServing,
		NeedsAllVersions: spec.NeedsAll, RestartsUnplaced: spec.State == v1alpha1.ReplicaJoining,
		MinReady: time.Duration(spec.MinReadySeconds) * time.Second, StartsNothing: spec.State == v1alpha1.ReplicaLeaving,
	}
	p := placement.New(placed)
	r := &Replica{
		placement: p, orders: orders.Orders{Placement: p, Occasion: cmp.Or(spec.Step, &v1alpha1.ReplicaStep{}).ID},
		spec: spec, saved: *cmp.Or(p.PolyPod.Status.Replica, &v1alpha1.ReplicaStatus{}), order: p.Status.Order,
	}
	if r.isMeasured() {
		p.Policy.HasRoom, p.Policy.AnchorMustWait = r.reservation().hasRoom, !p.IsAnchored() && r.reservation().isOutdated()
		// An anchor's memory limit covers one Pod of each revision.
		p.Policy.StartsBesideStopping = objects.ReservationOf(p.PolyPod).Limits.Memory.IsZero()
	}
	return r
}

func (r *Replica) isMeasured() bool { return r.placement.PolyPod.Spec.Measured != nil }

// NeedsSurroundings reports whether the replica's status cannot be made without the namespace's policies.
func (r *Replica) NeedsSurroundings() bool { return r.isMeasured() && r.reservation().lacksFootprint() }

// Placement returns the PolyPod's Pods on its node.
func (r *Replica) Placement() *placement.Placement { return r.placement }

// Sync returns the writes that make the Pods match the accepted spec and the budget, and put them in the Services or take them out.
func (r *Replica) Sync() (decision.Changes, []decision.Event) {
	changes, events := r.placement.Sync()
	switch changes = changes.And(r.syncServing()).And(r.syncRestart()); {
	case r.isMeasured():
		changes = changes.And(r.reservation().resize(r.reservation().saved).sync())
	case r.spec.NextBudget != nil:
		changes = changes.And(r.budgetResize().sync())
	}
	return changes, events
}

// Plan returns the next action on the way to the spec's counts, and from there the order for the set's step.
func (r *Replica) Plan() orders.Next {
	next := r.orders.Plan()
	if step := r.spec.Step; step != nil && r.placement.HasStarted() && next == (orders.Next{}) {
		// The order has an id of its own, as the agent opens no id twice, and a replica may have to open the step again.
		id := objects.OrderID(step, r.placement.NewID)
		next.Order = &v1alpha1.Order{ID: id, From: step.From, To: step.To, Users: step.Users, Leave: step.Leave}
	}
	return next
}

// HasGrownFor reports whether a replica has grown for a step of its set's, and holds that open for the set to move the users.
func HasGrownFor(status *v1alpha1.Status, step *v1alpha1.ReplicaStep) bool {
	return objects.IsOrderFor(status.Order, step) && status.Order.Phase == v1alpha1.PhaseHandingOver
}

// Advance returns the status with its order moved on, or else with the next action taken.
func (r *Replica) Advance(next orders.Next) (v1alpha1.Status, []decision.Event) {
	if !r.orders.HasOpenOrder() {
		return r.orders.Take(next)
	}
	destination := plan.Version(r.placement.PolyPod.Spec.Versions, r.order.To)
	var (
		isSetStep    = objects.IsOrderFor(r.order, r.spec.Step)
		isSuperseded = r.orders.IsEdited() || !isSetStep && r.orders.IsSuperseded(next)
		hasGrown     = r.placement.CheckReadyFor(r.order) == nil
		isInCounts   = destination != nil && destination.Users == r.placement.Counts()[r.order.To]+r.order.Users
	)
	return r.orders.Advance([]orders.Transition{
		{From: v1alpha1.PhaseSetting, When: isSuperseded, To: v1alpha1.PhaseAborting},

		{From: v1alpha1.PhaseGrowing, When: isSuperseded, To: v1alpha1.PhaseAborting},
		{From: v1alpha1.PhaseGrowing, When: hasGrown && isSetStep, To: v1alpha1.PhaseHandingOver},
		{From: v1alpha1.PhaseGrowing, When: hasGrown, To: v1alpha1.PhaseCommitting},

		// Once the set's step has left the spec, the spec's counts say whether it was taken.
		{From: v1alpha1.PhaseHandingOver, When: !isSetStep && isInCounts, To: v1alpha1.PhaseCommitting},
		{From: v1alpha1.PhaseHandingOver, When: !isSetStep, To: v1alpha1.PhaseAborting},
	}), nil
}

// OrderWaitsFor says what the open order needs before it can go on. A wait for the set has no deadline, as the set times that.
func (r *Replica) OrderWaitsFor() (why string, hasDeadline bool) {
	if HasGrownFor(&r.placement.Status, r.spec.Step) {
		return "waiting for the set " + r.spec.Set, false
	}
	if err := r.placement.CheckReadyFor(r.order); err != nil && r.order.Phase == v1alpha1.PhaseGrowing {
		return err.Error(), true
	}
	return r.placement.NodeProblem().Error(), true
}
