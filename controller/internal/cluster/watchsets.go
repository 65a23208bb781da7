package cluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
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
	// Helm installs no CRD in an upgrade. As a plain function, this source goes on looking
	// for the kind, where the manager would end for want of its first list.
	sets := source.Func(source.Kind[client.Object](mgr.GetCache(), &kube.PolyPodSet{}, &handler.EnqueueRequestForObject{}).Start)
	bySet := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		name := object.GetLabels()[v1alpha1.LabelSet]
		if p, isPolyPod := object.(*kube.PolyPod); isPolyPod {
			name = p.ReplicaOf()
		}
		return requestFor(object.GetNamespace(), name)
	})
	c, err := ctrl.NewControllerManagedBy(mgr).Named("set").WatchesRawSource(sets).
		Watches(&kube.PolyPod{}, bySet).Watches(&corev1.Service{}, bySet).Watches(&discoveryv1.EndpointSlice{}, bySet).
		WatchesRawSource(inBackground(&r.Handovers.Go, &r.Handovers.Wake)).WatchesRawSource(inBackground(&r.Metrics.Go, &r.Metrics.Wake)).
		WithOptions(queueOptions()).Build(r)
	watched := kube.NewRoutes(routes, func(kind client.Object) error { return c.Watch(source.Kind(routes, kind, bySet)) })
	r.Cache, r.Live = kube.CachedSets(mgr.GetCache(), watched), kube.LiveSets(mgr.GetAPIReader(), watched)
	return errors.Join(err, mgr.Add(routes))
}
