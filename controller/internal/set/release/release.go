// Package release is the part of a set that takes its state to its spec. It asks the planner for
// the next action, issues orders, and takes each order through its phases. It writes no object:
// the replicas and the traffic follow the state, and the release goes on when they have.
package release

import (
	"cmp"
	"errors"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/set/checks"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

// Inputs are all that a Release depends on.
type Inputs struct {
	Spec *model.Spec
	// SpecErr is what is wrong with the spec, apart from what the planner finds.
	SpecErr error
	State   model.State
	Fleet   *fleet.Fleet
	Traffic Traffic
	Judge   checks.Judge
	// Webhook is the latest answer of the handover's webhook.
	Webhook handover.Status
	// CheckpointFailure is the zero value unless the last write of the checkpoint has failed.
	CheckpointFailure decision.Failure
	Clock             *decision.Clock
	// NewID is 12 random characters, for the id of an order.
	NewID string
}

// Traffic is all that a release knows of how requests reach the revisions.
type Traffic interface {
	// IsOneStep reports whether all users must move at once, as behind a plain Service.
	IsOneStep() bool
	// IsExternal reports whether a webhook or a person moves the users, so that only those know where they are.
	IsExternal() bool
	// Follows reports whether an order changes where requests go.
	Follows(*v1alpha1.SetOrder) bool
	// CheckMayMove fails until requests are shared out by the state's routed counts, or if the open step's would miss a policy.
	CheckMayMove() error
	// CheckRouted fails until they are shared out so, and while anything else could send requests to a revision that is about to shrink.
	CheckRouted() error
	// IsKnownToProxies reports whether requests could be sent to a revision now.
	IsKnownToProxies(revision string) bool
	// HasWeights reports whether requests are shared out by weights that outlast the set's status.
	HasWeights() bool
	// Weighs reports whether a tenant's requests, or with no tenant the unnamed users', go to a revision at a weight.
	Weighs(tenant, revision string, weight int64) bool
}

// Release decides the next move of a set from one state.
type Release struct{ Inputs }

// EndOrder returns the state without an order that every replica has committed, and without a refusal
// or a promotion from before the last edit. The next order can thus be issued in the same move.
func (r Release) EndOrder(sync fleet.Sync) (state model.State, events []decision.Event) {
	state = r.State
	if state.IsIn(v1alpha1.PhaseCommitting) && !sync.ChangesMembership {
		state, events = r.openOrder().advance()
	}
	isRestarted := state.RestartedAt != r.Spec.Set.Annotations[v1alpha1.AnnotationRestartedAt]
	if state.Refusal == nil || state.RefusedSpec != specHash(r.Spec) || isRestarted {
		state.Refusal, state.RefusedSpec = nil, ""
	}
	if !r.Spec.Trust.IsPromoted {
		state.SpentPromotion = r.Spec.Set.Annotations[v1alpha1.AnnotationPromoteFull]
	}
	return state, events
}

// Advance returns the state with its order moved on, or else with the next action taken. sync is
// what is being done to the replicas in the same move.
func (r Release) Advance(next Next, sync fleet.Sync) (model.State, []decision.Event) {
	switch {
	case sync.ChangesMembership:
		// The replicas that the release must wait for are about to change.
	case r.State.Order != nil && next.start == nil:
		open := r.openOrder()
		open.isSuperseded, open.restartBegins = r.isSuperseded(next), sync.Restarts
		return open.advance()
	case r.mayTake(next):
		return r.take(next)
	}
	return r.State, nil
}

func (r Release) openOrder() order { return order{Inputs: r.Inputs, SetOrder: r.State.Order} }

// mayTake reports whether nothing holds up an action.
func (r Release) mayTake(next Next) bool {
	switch {
	case next.Err != nil:
		return false
	case next.start != nil:
		return (!r.State.HasStarted() || len(r.Fleet.Replicas.Active()) == 0) && r.Fleet.CheckLeft() == nil
	case next.NewBudget, next.NewSizing != nil:
		return true
	case r.pauseHoldsStart(next):
		return false
	}
	return !r.awaitsReplicas(next) && (next.Order == nil || r.checkMayIssue(next.Order) == nil)
}

// pauseHoldsStart reports whether an action would start a new revision of a measured set that is paused. A Deployment would start none.
func (r Release) pauseHoldsStart(next Next) bool {
	isNew := func(version v1alpha1.Version) bool { return r.State.Revision(version.Name).Name == "" }
	return r.Spec.Set.Spec.Paused && r.Spec.Plan.IsMeasured() && next.Accept != nil && slices.ContainsFunc(next.Accept.Versions, isNew)
}

// awaitsReplicas reports whether replicas must be resized or replaced before an action. Any action may need
// a new budget. No revision starts on a node that its template may be what rules out.
func (r Release) awaitsReplicas(next Next) bool {
	return r.Fleet.AwaitsBudget() || next.Accept != nil && r.Fleet.HasForbiddenNode()
}

var errPaused = errors.New(decision.MessagePaused)

// checkMayIssue fails unless an order can be issued now. A removal of users does not wait for the
// replicas, as it may be what they need.
func (r Release) checkMayIssue(order *v1alpha1.SetOrder) error {
	switch {
	case r.Spec.Set.Spec.Paused:
		return errPaused
	case r.State.Refusal != nil:
		return errors.New(r.State.Refusal.Message)
	case !r.State.BringsUsers(order):
		return nil
	case order.Check != nil && r.Judge.CheckPrometheus() != nil:
		return r.Judge.CheckPrometheus()
	}
	return cmp.Or(r.Fleet.CheckAnyServing(), r.Fleet.CheckAtCounts(), r.Fleet.CheckRoomFor(order.To))
}

// take returns the state after an action.
func (r Release) take(next Next) (model.State, []decision.Event) {
	state := r.State
	switch {
	case next.start != nil:
		return r.startAt(next.start)
	case next.NewBudget:
		state.Budget = r.Spec.Plan.Limit
	case next.NewSizing != nil:
		r.State.Budget = next.NewSizing.Limit
		return r.accept(&next.NewSizing.Accepted, next.NewSizing.Users(), state.Roster())
	case next.Accept != nil:
		return r.accept(next.Accept, state.Counts(), state.Roster())
	case next.Order != nil:
		order := *next.Order
		order.ID, order.Target, order.Phase = r.NewID, target(r.Spec, order.To), planned.phase
		r.State.Order = &order
		return r.openOrder().advance()
	case next.IsNone(): // the next release starts with small, checked steps again
		state.SpentPromotion = r.Spec.Set.Annotations[v1alpha1.AnnotationPromoteFull]
		state = state.WithEachRevision(func(revision *v1alpha1.RevisionStatus) { revision.LastStep = 0 })
	}
	return state, nil
}

// accept returns the state with other revisions or sizes, and tells of the revisions that come and go.
func (r Release) accept(next *v1alpha1.Accepted, counts convert.Counts, tenants plan.Roster) (_ model.State, events []decision.Event) {
	for _, version := range next.Versions {
		if r.State.Revision(version.Name).Name == "" {
			events = append(events, decision.Normal(v1alpha1.EventRevisionAdded, "revision %s starts", version.Name))
		}
	}
	for _, revision := range r.State.Revisions {
		if plan.Version(next.Versions, revision.Name) == nil {
			events = append(events, decision.Normal(v1alpha1.EventRevisionStopped, "revision %s stops", revision.Name))
		}
	}
	return r.State.WithRevisions(r.Spec.Set.Name, decision.Revised(next, r.State.Accepted), counts, tenants), events
}

// specHash tells one edit of a spec from the next. It leaves out the replicas, as an autoscaler's write is no edit.
func specHash(spec *model.Spec) string {
	edited := spec.Set.Spec
	edited.Replicas = nil
	return objects.Hash(edited)
}

// target is a hash of what an order is for: decision.Target, with the revision and the weight of each tenant.
func target(spec *model.Spec, to string) string {
	return objects.Hash(struct {
		Counts  string
		Tenants plan.Roster
	}{decision.Target(spec.Revisions, to), spec.Roster})
}
