package fleet

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// Sync is the writes that give a set its replicas, and what those writes mean for a release.
type Sync struct {
	decision.Changes
	// ChangesMembership is set if a replica joins or leaves. A release does not go on in the same
	// move, as a replica that joins would not have been waited for.
	ChangesMembership bool
	// Joins is set if a replica joins, and Restarts if a revision's restart begins. Either is
	// progress, and starts a deadline again.
	Joins, Restarts bool
}

// Sync returns the writes that give the set its replicas, and each replica its spec. With
// startsAfresh all replicas leave, so that the set can start again at its spec.
func (f *Fleet) Sync(startsAfresh bool) (sync Sync) {
	dismissals, scales := f.dismissals(startsAfresh), f.scales()
	var nextToRestart string
	if len(dismissals) == 0 {
		nextToRestart = f.restarts.next()
	}
	for _, r := range f.Replicas {
		var change decision.Changes
		switch name := "replica " + r.Name; {
		case !f.Spec.Owner.Controls(r):
			change = f.Spec.Owner.Adopt(name, r.PolyPod)
		case f.hasDrained(r):
			change = decision.Deleting(r.PolyPod)
		default:
			after := r.DeepCopy()
			after.Labels = labels.Merge(after.Labels, map[string]string{v1alpha1.LabelSet: f.Spec.Set.Name})
			event, isDismissed := dismissals[r.Name]
			if isDismissed {
				after.Spec.Replica.State, after.Spec.Replica.Scale = v1alpha1.ReplicaLeaving, 0
			} else {
				after.Spec, event = f.nextSpec(r, r.Name == nextToRestart)
				after.Spec.Replica.Scale = scales[r.Name]
			}
			change = decision.Updating(name, r.PolyPod, after).Telling(event)
			sync.note(r.Spec.Replica, after.Spec.Replica)
		}
		sync.Changes = sync.And(change)
	}
	if len(dismissals) == 0 && !startsAfresh {
		sync.Create = f.newReplicas()
	}
	return sync
}

// note records what one replica's write means.
func (s *Sync) note(before, after *v1alpha1.Replica) {
	if before.State != after.State {
		s.ChangesMembership, s.Joins = true, s.Joins || after.State == v1alpha1.ReplicaServing
	}
	s.Restarts = s.Restarts || before.Restart == nil && after.Restart != nil
}

// nextSpec returns the spec of a replica that is not dismissed now, and any Event that tells of a change.
func (f *Fleet) nextSpec(r Replica, isNextToRestart bool) (spec v1alpha1.Spec, event decision.Event) {
	spec = *r.wanted.DeepCopy()
	own := spec.Replica
	own.NeedsAll = f.mustScheduleAllRevisions(r)
	if !r.Is(v1alpha1.ReplicaLeaving) {
		f.budgets.advance(r, &spec)
	}
	switch {
	case r.Is(v1alpha1.ReplicaLeaving):
		// It has only to drain.
	case r.Is(v1alpha1.ReplicaJoining) && f.checkMayJoin(r) == nil:
		own.State = v1alpha1.ReplicaServing
		event = decision.Normal(v1alpha1.EventReplicaJoined, "replica %s on %s joins the Services", r.Name, r.Status.Node)
	case f.spread.hasSpread(r):
		own.SpreadTo = nil
	case f.restarts.hasEnded(r):
		own.Restart = nil
	case isNextToRestart:
		own.Restart, event = f.restarts.begin(r)
	}
	return spec, event
}

// scales has 1 for as many of the oldest replicas as the spec asks for, so that a budget expects what it would of a Deployment.
func (f *Fleet) scales() map[string]int32 {
	scales, active := map[string]int32{}, f.Replicas.Active()
	for _, r := range active[:min(len(active), f.Spec.Replicas)] {
		scales[r.Name] = 1
	}
	return scales
}

// hasDrained reports whether a replica has left the Services, and has had the time to finish its requests.
func (f *Fleet) hasDrained(r Replica) bool {
	leftAt, hasLeft := r.leftAt()
	return hasLeft && f.Clock.Reached(decision.PodDrainedAt(leftAt, f.Spec.DrainSeconds))
}

// newReplicas returns some of the replicas that are missing, or a successor. There is one successor at a time.
func (f *Fleet) newReplicas() (batches []decision.Batch) {
	own := v1alpha1.Replica{State: v1alpha1.ReplicaJoining, NeedsAll: f.newAnchorsHoldAllRevisions()}
	if len(f.Replicas.Active()) < f.Spec.Replicas {
		own.Scale = 1
	}
	inAction := len(f.present.Where(Replica.isInAction))
	isShort := inAction < f.Spec.Replicas
	if !isShort {
		if hasSuccessor := len(f.Replicas)-len(f.Replicas.Where(f.Nodes.isLost)) > f.Spec.Replicas; hasSuccessor {
			return nil
		}
		if !f.present.Any(f.needsSuccessor) {
			if own.SpreadTo = f.spread.hostsToTry(f.Nodes, f.Anchor, f.State.Sizing().Reserved()); len(own.SpreadTo) == 0 {
				return nil
			}
		}
	}
	spec, count := f.replicaSpec(f.State.Budget, f.Anchor, own), 1
	if isShort {
		// Each round lists all the replicas. Growing by a quarter keeps the sum of those lists linear,
		// and few requests are wasted if a quota rejects them.
		count = min(1+len(f.present)/4, f.mostReplicasOf(spec)-inAction)
	}
	for id := f.NewID; len(batches) < count; id = objects.NextID(id) {
		p := objects.Replica(f.Spec.Set, id, *spec.DeepCopy())
		event := decision.Normal(v1alpha1.EventReplicaCreated, "replica %s starts", p.Name)
		batches = append(batches, decision.Batch{Name: "a new replica", Objects: []client.Object{p}, Event: event})
	}
	return batches
}

// checkMayJoin fails unless a replica may join the Services. It must be sized for all that is
// routed to it. It need not be well, but only no worse than those that serve, or a revision that
// cannot start would keep every new replica out.
func (f *Fleet) checkMayJoin(r Replica) error {
	if err := r.checkAtCounts(); err != nil {
		return err
	}
	switch {
	case f.State.IsResettingRoute() && !f.State.IsIn(v1alpha1.PhaseCommitting):
		return model.ErrOldWeights
	case r.currentStatus.Growing != "" && !f.State.IsIn(v1alpha1.PhaseGrowing):
		return r.Problem(r.currentStatus.Growing)
	case r.cannotResize() != "" && f.replacesOnlyForRoom():
		return r.Problem(r.cannotResize())
	case f.Replicas.awaitsStatus(), f.replacesOnlyForRoom(): // there is no peer to compare it with, or it must do better than those
		if unwell := f.firstRevision(r, func(v v1alpha1.ReplicaVersion) bool { return v.Problem != "" }); unwell != "" {
			return r.Problem(r.Revision(unwell).Problem)
		}
	}
	return r.Problem(f.anyLag(r))
}

// whyNotServing says why a replica that has yet to join serves nobody. It is never nil.
func (f *Fleet) whyNotServing(r Replica) error {
	return cmp.Or(f.checkMayJoin(r), r.Problem("it is about to join"))
}
