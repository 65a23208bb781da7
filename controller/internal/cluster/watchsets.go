package cluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
)

// Register gives the reconciler its sources, and adds it to a manager that has the
// Reconciler of PolyPods. routes is a cache for those alone.
func (r *SetReconciler) Register(mgr ctrl.Manager, routes cache.Cache) error {
	// Helm installs no CRD in an upgrade, and the PolyPods must not wait for that.
	if _, err := mgr.GetRESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind(v1alpha1.SetKind).GroupKind()); meta.IsNoMatchError(err) {
		mgr.GetLogger().Error(err, "no PolyPodSet is served; apply the chart's CRDs, and restart the controller")
		return nil
	} else if err != nil {
		return err
	}
	bySet := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		name := object.GetLabels()[v1alpha1.LabelSet]
		if p, isPolyPod := object.(*kube.PolyPod); isPolyPod {
			name = p.ReplicaOf()
		}
		return requestFor(object.GetNamespace(), name)
	})
	c, err := ctrl.NewControllerManagedBy(mgr).Named("set").For(&kube.PolyPodSet{}).
		Watches(&kube.PolyPod{}, bySet).Watches(&corev1.Service{}, bySet).Watches(&discoveryv1.EndpointSlice{}, bySet).
		WatchesRawSource(runHandovers(r.Handovers)).WithOptions(queueOptions()).Build(r)
	watched := kube.NewRoutes(routes, func(kind client.Object) error { return c.Watch(source.Kind(routes, kind, bySet)) })
	r.Cache, r.Live = kube.CachedSets(mgr.GetCache(), watched), kube.LiveSets(mgr.GetAPIReader(), watched)
	return errors.Join(err, mgr.Add(routes))
}
