// Package fleet is the part of a set that keeps its replicas. It renders the set's state as each
// replica's spec, adds, replaces and removes replicas, and tells how far they have followed.
// A replica's own state is in its spec, so that it outlives the set's status.
package fleet

import (
	"cmp"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
)

// Inputs are all that a Fleet depends on.
type Inputs struct {
	Spec  *model.Spec
	State model.State
	// PolyPods are those that name a set of this name, whoever made them.
	PolyPods []*v1alpha1.PolyPod
	Nodes    Nodes
	Clock    *decision.Clock
	// NewID is 12 random characters, for the name of a replica.
	NewID string
}

// Fleet is a set's replicas, held against one state of the set.
type Fleet struct {
	Inputs
	// Replicas are the set's own, apart from those that are being deleted.
	Replicas Replicas
	// Anchor has the scheduling constraints that every replica is to have.
	Anchor v1alpha1.Anchor
	// LimitErr is set if the spec asks for replicas that are too large, alone or together.
	LimitErr error

	// record is what each replica keeps for the set, in case that loses its status.
	record string
	// retiring are the revisions that the set is about to stop, and that have no users in the replicas' specs.
	retiring []string
	// present are the replicas that are not leaving, and whose nodes are not lost.
	present  Replicas
	budgets  budgets
	measured measured
	restarts restarts
	spread   spread
	// replacements says why each replica needs a successor, if it does.
	replacements map[string]decision.Cause
}

// New holds a set's replicas against a state.
func New(in Inputs) *Fleet {
	wanted, _ := in.Spec.Wanted(in.State)
	f := &Fleet{Inputs: in, record: replicaRecord(in.State), retiring: retiring(in.State, wanted), budgets: budgets{in.State, wanted}}
	f.measured = measured{in.Spec, in.State}
	f.Replicas = f.ownReplicas()
	f.present = f.Replicas.Active().Where(func(r Replica) bool { return !in.Nodes.isLost(r) })

	f.Anchor = objects.ReplicaAnchor(in.Spec.Set, in.State.Budget, in.Spec.Templates, in.Spec.References)
	if f.LimitErr = checkLimits(in.Spec, in.State, f.Anchor); f.LimitErr != nil && len(f.Replicas) > 0 {
		f.Anchor = f.Replicas[len(f.Replicas)-1].Spec.Anchor // a spec that is beyond the limits must move no replica
	}

	f.restarts = restarts{spec: in.Spec, state: in.State, clock: in.Clock, all: f.Replicas, present: f.present}
	f.spread = spread{desired: in.Spec.Replicas, failed: in.State.FailedSpread, clock: in.Clock, all: f.Replicas, present: f.present}
	f.replacements = f.findReplacements()
	return f
}

func (f *Fleet) ownReplicas() (replicas Replicas) {
	for _, p := range f.PolyPods {
		if !objects.IsReplicaOf(f.Spec.Set, p) || p.DeletionTimestamp != nil {
			continue
		}
		r := Replica{PolyPod: p, wanted: p.Spec}
		// A replica that is leaving keeps its sizes, for the requests that it still has. So does one of the other way of sizing.
		if f.State.HasStarted() && !r.Is(v1alpha1.ReplicaLeaving) && !f.budgets.isOfOtherSizing(r) {
			r.wanted = f.replicaSpec(p.Spec.Budget, p.Spec.Anchor, *p.Spec.Replica)
		}
		if p.Status.ObservedGeneration == p.Generation && semantic.Equal(p.Spec, r.wanted) {
			r.currentStatus = p.Status.Replica
		}
		replicas = append(replicas, r)
	}
	slices.SortFunc(replicas, objects.OldestFirst)
	return replicas
}

// replicaSpec renders the state as the spec of a replica. The arguments are what that replica keeps as its own.
func (f *Fleet) replicaSpec(budget v1alpha1.Resources, anchor v1alpha1.Anchor, own v1alpha1.Replica) v1alpha1.Spec {
	set := f.Spec.Set
	spec := sizing.OfStatus(budget, f.State.Accepted).WithUsers(f.State.SizedCounts()).Spec()
	spec.Anchor, spec.ProgressDeadlineSeconds, spec.PreStopSeconds = anchor, plan.DeadlineSeconds(set), set.Spec.PreStopSeconds
	if spec.Measured != nil {
		spec.PreStopSeconds = cmp.Or(spec.PreStopSeconds, new(int64(0)))
	}
	spec.Replica = &v1alpha1.Replica{
		State: own.State, Scale: own.Scale, Restart: own.Restart, SpreadTo: own.SpreadTo, NeedsAll: own.NeedsAll,
		NextBudget: own.NextBudget, StartBudgets: own.StartBudgets,
		LeastSizes: f.measured.leastSizes(), MinReadySeconds: set.Spec.MinReadySeconds,
		Set: set.Name, Live: f.State.Live(), Record: f.record, Retiring: f.retiring, MayRestart: mayRestartForMemory(f.Spec),
	}
	if order := f.State.Order; f.State.HasStep() && order.Phase != v1alpha1.PhaseCommitting {
		spec.Replica.Step = &v1alpha1.ReplicaStep{
			ID: order.ID, From: order.From, To: order.To, Users: order.Users, Leave: order.Leave, MayShrink: f.measured.mayShrinkStep(),
		}
	}
	return spec
}

// replicaRecord returns the text of a state's record. From Committing on, it lists tenants at
// their new revision, as the replicas' counts do.
func replicaRecord(state model.State) string {
	if state.IsIn(v1alpha1.PhaseCommitting) {
		return state.Record(state.RosterAfterOrder(), nil).String()
	}
	return state.Record(state.Roster(), state.Order).String()
}

// retiring returns the revisions that are not wanted, and that the replicas are to size for no users. A
// revision thus retires in the same write that commits its last step, or aborts its first.
func retiring(state model.State, wanted []v1alpha1.Version) (names []string) {
	counts := state.SizedCounts()
	for _, revision := range state.Revisions {
		isDestination := state.HasStep() && state.Order.To == revision.Name
		if plan.Version(wanted, revision.Name) == nil && counts[revision.Name] == 0 && !isDestination {
			names = append(names, revision.Name)
		}
	}
	return names
}

// firstRevision returns the first of the set's revisions whose status on a replica passes a test, if any.
func (f *Fleet) firstRevision(r Replica, test func(v1alpha1.ReplicaVersion) bool) string {
	for _, revision := range f.State.Revisions {
		if test(r.Revision(revision.Name)) {
			return revision.Name
		}
	}
	return ""
}
