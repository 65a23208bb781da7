// Package cluster is the controller's cluster role. It makes each PolyPod's
// Pods and Services, and decides what its node is to do next.
//
// A pass reads everything afresh, acts on the status as it was saved, and then
// decides. What it decides takes effect only once that is saved in turn, so the
// role can be killed at any moment.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// Reconciler serves all PolyPods.
type Reconciler struct {
	// Client must not read from a cache, which may lack a Pod just created.
	Client client.Client
	Events events.EventRecorder
	// Installation is what anchors are made from.
	Installation objects.Installation
	// Webhooks calls handover webhooks; see NewWebhookClient.
	Webhooks *http.Client

	retries retries
	// moved has, by PolyPod, the id of the last step that a webhook confirmed.
	moved sync.Map
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("cluster").
		For(&v1alpha1.PolyPod{}, builder.OnlyMetadata).
		Owns(&corev1.Pod{}, builder.OnlyMetadata).Owns(&corev1.Service{}, builder.OnlyMetadata).
		// A slow webhook holds a worker.
		WithOptions(controller.Options{MaxConcurrentReconciles: 32, ReconciliationTimeout: 2 * time.Minute}).Complete(r)
}

// pass is one reconcile of one PolyPod.
type pass struct {
	*Reconciler
	p *v1alpha1.PolyPod
	// status is p's, which the pass edits.
	status *v1alpha1.Status
	owned

	// next is the first action on the way to the spec, unless there is a specErr.
	next    plan.Action
	specErr error
	// rejection is why objects could not be created.
	rejection error
	// waiting says what the order waits for.
	waiting string

	events  []event
	requeue time.Duration
}

type event struct{ kind, reason, note string }

// Reconcile takes one PolyPod a step closer to its spec.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	saved := &v1alpha1.PolyPod{}
	// There is no finalizer. The garbage collector deletes all the Pods at
	// once, and the anchor outlasts its members by itself.
	if err := r.Client.Get(ctx, req.NamespacedName, saved); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || saved.DeletionTimestamp != nil {
		r.retries.forget(req.NamespacedName)
		r.moved.Delete(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	objects.Normalize(saved.Spec.Versions)
	if saved.Status.Accepted != nil {
		objects.Normalize(saved.Status.Accepted.Versions)
	}
	s := &pass{Reconciler: r, p: saved.DeepCopy()}
	s.status = &s.p.Status
	if err := s.list(ctx); err != nil {
		return ctrl.Result{}, err
	}

	actErr := s.keepObjects(ctx)
	s.decide(ctx)
	s.describe()

	if !equality.Semantic.DeepEqual(saved.Status, s.p.Status) {
		err := r.Client.Status().Patch(ctx, s.p, client.MergeFromWithOptions(saved, client.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // that change brings us back
			return ctrl.Result{}, actErr
		} else if err != nil {
			return ctrl.Result{}, errors.Join(actErr, err)
		}
	}
	for _, e := range s.events {
		ctrl.LoggerFrom(ctx).Info(e.note, "reason", e.reason)
		r.Events.Eventf(s.p, nil, e.kind, e.reason, "Reconcile", "%s", clip(e.note))
	}
	if actErr != nil {
		return ctrl.Result{}, actErr
	}
	return ctrl.Result{RequeueAfter: s.requeue}, nil
}

// note records an Event, once the status has been saved.
func (s *pass) note(reason, format string, args ...any) {
	s.events = append(s.events, event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)})
}

// passed reports whether a moment has come. If not, there is a pass when it does.
func (s *pass) passed(moment time.Time) bool {
	wait := time.Until(moment)
	if wait > 0 && (s.requeue == 0 || wait < s.requeue) {
		s.requeue = wait
	}
	return wait <= 0
}

// clip keeps a message within the 1 KiB that an Event allows.
func clip(message string) string {
	if len(message) > 1000 {
		return strings.ToValidUTF8(message[:1000], "") + "…"
	}
	return message
}
