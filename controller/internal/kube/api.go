package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
)

// Source is the API server itself, or a cache of it.
type Source interface {
	// PolyPod returns nil if there is none.
	PolyPod(ctx context.Context, key client.ObjectKey) (*PolyPod, error)
	// Labelled returns the Pods and Services that have a PolyPod's label.
	Labelled(ctx context.Context, key client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error)
	// Endpoints returns the Pods that are ready endpoints of those Services.
	Endpoints(ctx context.Context, key client.ObjectKey) ([]types.UID, error)
}

// Writer changes objects. Each method leaves the stored object in the one that it is given.
type Writer interface {
	Create(ctx context.Context, object client.Object) error
	// Delete takes a nil grace period for the object's own.
	Delete(ctx context.Context, object client.Object, graceSeconds *int64) error
	// Update and UpdateStatus fail with a conflict if before is out of date.
	Update(ctx context.Context, before, after client.Object) error
	UpdateStatus(ctx context.Context, before, after *PolyPod) error
	Annotate(ctx context.Context, object client.Object, key, value string) error
}

// nameIndex finds a PolyPod's objects in a cache, without a pass over their namespace.
const nameIndex = "polypod"

// IndexByName prepares a cache for Cached.
func IndexByName(ctx context.Context, indexer client.FieldIndexer) (err error) {
	for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Service{}, &discoveryv1.EndpointSlice{}} {
		err = errors.Join(err, indexer.IndexField(ctx, kind, nameIndex, func(o client.Object) []string { return []string{o.GetLabels()[v1alpha1.LabelName]} }))
	}
	return err
}

// Cached returns a Source that reads from a cache.
func Cached(cache client.Reader) Source {
	return source{cache, func(name string) client.ListOption { return client.MatchingFields{nameIndex: name} }}
}

// Live returns a Source that asks the API server.
func Live(reader client.Reader) Source {
	return source{reader, func(name string) client.ListOption { return client.MatchingLabels{v1alpha1.LabelName: name} }}
}

type source struct {
	reader client.Reader
	named  func(string) client.ListOption
}

func (s source) PolyPod(ctx context.Context, key client.ObjectKey) (*PolyPod, error) {
	p := &PolyPod{}
	if err := s.reader.Get(ctx, key, p); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return p, nil
}

func (s source) list(ctx context.Context, key client.ObjectKey, list client.ObjectList) error {
	return s.reader.List(ctx, list, client.InNamespace(key.Namespace), s.named(key.Name))
}

func (s source) Labelled(ctx context.Context, key client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error) {
	var pods corev1.PodList
	if err := s.list(ctx, key, &pods); err != nil {
		return nil, nil, err
	}
	var services corev1.ServiceList
	err := s.list(ctx, key, &services)
	return pointers(pods.Items), pointers(services.Items), err
}

func pointers[T corev1.Pod | corev1.Service](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

// Endpoints relies on an EndpointSlice having the labels of its Service.
func (s source) Endpoints(ctx context.Context, key client.ObjectKey) (pods []types.UID, err error) {
	var all discoveryv1.EndpointSliceList
	err = s.list(ctx, key, &all)
	for _, slice := range all.Items {
		if slice.Labels[discoveryv1.LabelServiceName] != key.Name+"-"+slice.Labels[v1alpha1.LabelVersion] {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef != nil && *cmp.Or(endpoint.Conditions.Ready, new(true)) {
				pods = append(pods, endpoint.TargetRef.UID)
			}
		}
	}
	return pods, err
}

// NewWriter returns a Writer to the API server.
func NewWriter(c client.Client) Writer { return writer{c} }

type writer struct{ client client.Client }

func (w writer) Create(ctx context.Context, object client.Object) error {
	return w.client.Create(ctx, object)
}

func (w writer) Delete(ctx context.Context, object client.Object, graceSeconds *int64) error {
	return w.client.Delete(ctx, object, &client.DeleteOptions{GracePeriodSeconds: graceSeconds, Preconditions: &metav1.Preconditions{UID: new(object.GetUID())}})
}

func (w writer) Update(ctx context.Context, before, after client.Object) error {
	return w.client.Patch(ctx, after, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
}

func (w writer) UpdateStatus(ctx context.Context, before, after *PolyPod) error {
	return w.client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (w writer) Annotate(ctx context.Context, object client.Object, key, value string) error {
	// A UID cannot change, so naming it keeps the patch from a namesake.
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: object.GetUID(), Annotations: map[string]string{key: value}}})
	if err != nil {
		return err
	}
	return w.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// IsOutdated reports whether a write failed because its object has changed or
// gone. The watch then brings that news, and another reconcile.
func IsOutdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// IsRejection reports whether the API server has found a request at fault. Any
// other error, such as a timeout or a broken admission webhook, may pass.
func IsRejection(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsAlreadyExists(err) || apierrors.IsRequestEntityTooLargeError(err)
}
