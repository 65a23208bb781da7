// Package cluster is the controller's cluster role. It observes a PolyPod, has
// package rollout decide, and applies the decision.
package cluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout"
)

// Reconciler serves all PolyPods. What it keeps in memory only delays decisions
// or saves work, so it can be killed at any moment.
type Reconciler struct {
	PolyPods   *kube.PolyPods
	Events     events.EventRecorder
	Handovers  *handover.Runner
	Heartbeats Heartbeats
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
	decision := r.Decide(observed)

	// A cache may lack a Pod that was just created, or have one that has gone. So
	// whatever changes the Pods, or the anchor, is decided again without it.
	if !decision.Changes.Empty() || decision.Status.Anchor != p.Status.Anchor {
		if p, err = r.PolyPods.GetLive(ctx, key); err != nil || r.forgetIfDeleted(key, p) {
			return ctrl.Result{}, err
		}
		if observed, err = r.observe(ctx, p, r.PolyPods.Live); err != nil {
			return ctrl.Result{}, err
		}
		decision = r.Decide(observed)
	}

	changeErr := r.applyChanges(ctx, p, decision.Changes)
	if len(decision.Changes.Create) > 0 { // the status should say how that went
		observed.Failures = r.memories.of(p).failuresNow()
		decision = r.Decide(observed)
	}
	wakeAt, err := r.publish(ctx, p, decision)
	if err = errors.Join(changeErr, err); err != nil || wakeAt.IsZero() {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(time.Until(wakeAt), time.Millisecond)}, nil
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
	return true
}

func (r *Reconciler) observe(ctx context.Context, p *kube.PolyPod, source kube.Source) (rollout.Observed, error) {
	key := client.ObjectKeyFromObject(p)
	pods, services, err := source.Labelled(ctx, key)
	if err != nil {
		return rollout.Observed{}, err
	}
	endpoints, err := r.PolyPods.Cache.Endpoints(ctx, key)
	if err != nil {
		return rollout.Observed{}, err
	}
	memory := r.memories.of(p)
	return rollout.Observed{
		PolyPod: &p.PolyPod, DecodeErr: p.DecodeErr, Pods: pods, Services: services,
		EndpointsSince: memory.noteEndpoints(endpoints), LastHeartbeat: r.Heartbeats.Last(p.Status.Node),
		Handover: r.Handovers.Status(key), Failures: memory.failuresNow(), Installation: r.Installation,
		Now: time.Now(), NewID: r.NewID(),
	}, nil
}
