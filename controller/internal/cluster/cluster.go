// Package cluster is the controller's cluster role. It observes a PolyPod or a set,
// has package rollout or package set decide, and applies the decision.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/monitor"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout"
	"github.com/polypod/polypod/controller/internal/rollout/lone"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
	"github.com/polypod/polypod/internal/semantic"
)

// Reconciler serves all PolyPods. What it keeps in memory only delays decisions
// or saves work, so it can be killed at any moment.
type Reconciler struct {
	PolyPods     *kube.PolyPods
	Surroundings kube.SurroundingsSource
	Events       events.EventRecorder
	Handovers    *handover.Runner
	Heartbeats   Heartbeats
	Monitor      *monitor.Releases
	// Installation is what anchors are made from.
	Installation objects.Installation
	// Decide is rollout.Decide, and NewID returns 12 random characters.
	Decide func(rollout.Observed) rollout.Decision
	NewID  func() string

	memories memories
}

// Reconcile takes one PolyPod a move closer to its spec.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	key := req.NamespacedName
	p, err := r.PolyPods.Get(ctx, key)
	if errors.Is(err, kube.ErrBehind) {
		return ctrl.Result{RequeueAfter: kube.CatchUpTime}, nil
	} else if err != nil || r.forgetIfDeleted(key, p) {
		return ctrl.Result{}, err
	}
	observed, err := r.observe(ctx, p, r.PolyPods.Cache)
	if err != nil {
		return ctrl.Result{}, err
	}
	d := r.Decide(observed)

	// A cache may lack a Pod that was just created or labelled, or have one that has gone.
	// So whatever changes the Pods or the anchor, or tells a set how a replica does, is decided
	// again without it. So is the first checkpoint, which may be a copy of an orphaned anchor's.
	changesPods := !d.Changes.Empty() || d.Status.Anchor != p.Status.Anchor
	tellsSet := departures(d.Status) != departures(p.Status) || !semantic.Equal(served(d.Status), served(p.Status)) ||
		!semantic.Equal(sizeOf(d.Status), sizeOf(p.Status))
	isFirstCheckpoint := d.Checkpoint.Text != "" && checkpoint.On(p) == ""
	if changesPods || tellsSet || isFirstCheckpoint {
		if p, err = r.PolyPods.GetLive(ctx, key); err != nil || r.forgetIfDeleted(key, p) {
			return ctrl.Result{}, err
		}
		if observed, err = r.observe(ctx, p, r.PolyPods.Live); err != nil {
			return ctrl.Result{}, err
		}
		d = r.Decide(observed)
	}
	if d.NeedsSurroundings {
		versions := slices.Concat(p.Spec.Versions, cmp.Or(p.Status.Accepted, &v1alpha1.Accepted{}).Versions)
		if observed.Surroundings, err = r.Surroundings.Surroundings(ctx, p.Namespace, versions); err != nil {
			return ctrl.Result{}, err
		}
		d = r.Decide(observed)
	}

	changeErr := applier{r.PolyPods.Writer, r.Events, p, r.memories.of(p)}.apply(ctx, d.Changes)
	if failures := r.memories.of(p).failuresNow(); !maps.Equal(failures, observed.Failures) { // to say so, and to try again in time
		observed.Failures = failures
		d = r.Decide(observed)
	}
	wakeAt, err := r.publish(ctx, p, d)
	return requeue(wakeAt, errors.Join(changeErr, err))
}

// departures reports whether a replica says that it is out of the Services, and whether a Pod that it restarts is.
func departures(status v1alpha1.Status) (left struct{ replica, pod bool }) {
	if said := status.Replica; said != nil {
		left.replica, left.pod = said.LeftAt != nil, said.Draining != nil
	}
	return left
}

// sizeOf returns just what a replica says of its anchor's size.
func sizeOf(status v1alpha1.Status) v1alpha1.ReplicaStatus {
	said := cmp.Or(status.Replica, &v1alpha1.ReplicaStatus{})
	return v1alpha1.ReplicaStatus{Resize: said.Resize, Reservation: said.Reservation}
}

// served returns the versions that a replica tells its set it runs: whether each serves, and its Pod's health.
func served(status v1alpha1.Status) (versions []v1alpha1.ReplicaVersion) {
	if status.Replica == nil {
		return nil
	}
	for _, version := range status.Replica.Versions {
		if version.Serving || version.Pod.UID != "" {
			versions = append(versions, v1alpha1.ReplicaVersion{Name: version.Name, Serving: version.Serving, Pod: version.Pod})
		}
	}
	return versions
}

// forgetIfDeleted reports whether a PolyPod has gone, or is going. It has no
// finalizer: the garbage collector deletes all its Pods at once, and the anchor
// outlasts its members by itself.
func (r *Reconciler) forgetIfDeleted(key client.ObjectKey, p *kube.PolyPod) bool {
	if p != nil && p.DeletionTimestamp == nil {
		return false
	}
	r.memories.forget(key)
	r.Handovers.Forget(key)
	r.Monitor.Forget(v1alpha1.Kind, key)
	return true
}

func (r *Reconciler) observe(ctx context.Context, p *kube.PolyPod, source kube.Source) (rollout.Observed, error) {
	key := client.ObjectKeyFromObject(p)
	pods, services, err := source.Labelled(ctx, key)
	if err != nil {
		return rollout.Observed{}, err
	}
	if replica := p.Spec.Replica; replica == nil || replica.State != v1alpha1.ReplicaLeaving && replica.Restart == nil {
		source = r.PolyPods.Cache // an endpoint that is seen late does no harm then
	}
	endpoints, err := source.Endpoints(ctx, p)
	if err != nil {
		return rollout.Observed{}, err
	}
	memory := r.memories.of(p)
	return rollout.Observed{
		PolyPod: &p.PolyPod, DecodeErr: p.DecodeErr, Services: services,
		World: placement.World{
			Pods: pods, EndpointsSince: memory.noteEndpoints(endpoints), LastHeartbeat: r.Heartbeats.Last(p.Status.Node),
			Installation: r.Installation,
		},
		Handover: r.Handovers.Status(key), Failures: memory.failuresNow(), Now: time.Now(), NewID: r.NewID(),
	}, nil
}

// publish saves the status, and then does what depends on its being saved. It
// returns when to reconcile again, or zero.
func (r *Reconciler) publish(ctx context.Context, p *kube.PolyPod, d rollout.Decision) (time.Time, error) {
	p, err := r.PolyPods.SaveStatus(ctx, p, d.Status)
	if kube.IsOutdated(err) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	r.Monitor.NotePolyPod(&p.PolyPod)
	record(ctx, r.Events, p, d.Events...)
	if d.Handover != nil {
		r.Handovers.Submit(*d.Handover)
	}
	if d.Checkpoint.ToAnchor == nil && !d.Checkpoint.ToPolyPod {
		return d.WakeAt, nil
	}
	err = r.writeCheckpoint(ctx, p, d.Checkpoint)
	if r.memories.of(p).noteResult(decision.CheckpointWrite, err); err != nil {
		return time.Now(), nil // to say so
	}
	return d.WakeAt, nil
}

func (r *Reconciler) writeCheckpoint(ctx context.Context, p *kube.PolyPod, next lone.Checkpoint) error {
	if anchor := next.ToAnchor; anchor != nil {
		if err := r.PolyPods.Writer.Annotate(ctx, anchor, v1alpha1.AnnotationCheckpoint, next.Text); kube.IsRejection(err) {
			ctrl.LoggerFrom(ctx).Error(err, "the anchor cannot be annotated, so its counts would be out of date if it were orphaned")
			r.memories.of(p).noteResult(lone.AnchorCheckpointWrite, err)
		} else if err != nil {
			return checkpointError(anchor, err)
		}
	}
	if !next.ToPolyPod {
		return nil
	}
	return checkpointError(p, r.PolyPods.Annotate(ctx, p, v1alpha1.AnnotationCheckpoint, next.Text))
}
