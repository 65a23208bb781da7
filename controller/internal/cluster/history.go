package cluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/history"
	"github.com/polypod/polypod/controller/internal/kube"
)

// HistoryReconciler keeps each set's earlier templates. It watches no ControllerRevisions, as most of a cluster's are of other workloads.
type HistoryReconciler struct {
	Cache, Live client.Reader
	Writer      kube.Writer
	Events      events.EventRecorder
}

// Register adds the reconciler to a manager.
func (r *HistoryReconciler) Register(mgr ctrl.Manager) error {
	isEdited := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return history.IsAffected(&e.ObjectOld.(*kube.PolyPodSet).PolyPodSet, &e.ObjectNew.(*kube.PolyPodSet).PolyPodSet)
	}}
	sets := source.Kind[client.Object](mgr.GetCache(), &kube.PolyPodSet{}, &handler.EnqueueRequestForObject{}, isEdited)
	return ctrl.NewControllerManagedBy(mgr).Named("history").WithOptions(queueOptions()).
		WatchesRawSource(source.Func(sets.Start)).Complete(r)
}

// Reconcile brings one set's history up to date.
func (r *HistoryReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	s := &kube.PolyPodSet{}
	if err := r.Cache.Get(ctx, req.NamespacedName, s); err != nil || s.DeletionTimestamp != nil || s.DecodeErr != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var labelled appsv1.ControllerRevisionList
	err := r.Live.List(ctx, &labelled, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.LabelSet: s.Name})
	if err != nil {
		return ctrl.Result{}, err
	}
	created, changes := history.Sync(&s.PolyPodSet, kube.Pointers(labelled.Items))
	if err = (applier{writer: r.Writer}).apply(ctx, changes); err == nil && created != nil {
		err = r.Writer.Create(ctx, created)
	}
	if kube.IsRejection(err) {
		record(ctx, r.Events, s, decision.Warning(v1alpha1.EventHistoryNotKept, `"polypod undo" may not find this revision: %v`, err))
	}
	return ctrl.Result{}, err
}
