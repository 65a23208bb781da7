package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// Source is the API server itself, or a cache of it.
type Source interface {
	// PolyPod returns nil if there is none.
	PolyPod(ctx context.Context, key client.ObjectKey) (*PolyPod, error)
	// Labelled returns the Pods and Services that have a PolyPod's label.
	Labelled(ctx context.Context, key client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error)
	// Endpoints returns the Pods that are ready endpoints of those Services, or for a
	// replica, of the Services of its set's revisions.
	Endpoints(ctx context.Context, p *PolyPod) ([]types.UID, error)
}

// Writer changes objects. UpdateStatus and Annotate leave the stored object in the one that
// they are given.
type Writer interface {
	Create(ctx context.Context, object client.Object) error
	// Delete takes a nil grace period for the object's own.
	Delete(ctx context.Context, object client.Object, graceSeconds *int64) error
	// Update, Resize and UpdateStatus fail with a conflict if before is out of date.
	Update(ctx context.Context, before, after client.Object) error
	// Resize changes the resources of a Pod's containers while they run.
	Resize(ctx context.Context, before, after client.Object) error
	UpdateStatus(ctx context.Context, before, after client.Object) error
	Annotate(ctx context.Context, object client.Object, key, value string) error
}

// nameIndex finds the objects of a PolyPod or a set in a cache, without a pass over their
// namespace. Its values are the labels that the API server is asked for.
const nameIndex = "polypod"

// ofPolyPod returns the label of a PolyPod's objects.
func ofPolyPod(name string) labels.Set { return labels.Set{v1alpha1.LabelName: name} }

// ofSet returns the labels of a set's Services and routes.
func ofSet(name string) labels.Set {
	return labels.Set{v1alpha1.LabelName: "", v1alpha1.LabelSet: name}
}

func indexValues(object client.Object) []string {
	if name := object.GetLabels()[v1alpha1.LabelName]; name != "" {
		return []string{ofPolyPod(name).String()}
	}
	return []string{ofSet(object.GetLabels()[v1alpha1.LabelSet]).String()}
}

// IndexByName prepares a cache for Cached.
func IndexByName(ctx context.Context, indexer client.FieldIndexer) (err error) {
	err = indexer.IndexField(ctx, &PolyPod{}, setField, func(o client.Object) []string { return []string{o.(*PolyPod).ReplicaOf()} })
	for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Service{}, &discoveryv1.EndpointSlice{}} {
		err = errors.Join(err, indexer.IndexField(ctx, kind, nameIndex, indexValues))
	}
	return err
}

// Cached returns a Source that reads from a cache.
func Cached(cache client.Reader) Source { return cached(cache) }

func cached(cache client.Reader) source {
	return source{cache, func(of labels.Set) client.ListOption { return client.MatchingFields{nameIndex: of.String()} }}
}

// Live returns a Source that asks the API server.
func Live(reader client.Reader) Source { return live(reader) }

func live(reader client.Reader) source {
	return source{reader, func(of labels.Set) client.ListOption { return client.MatchingLabels(of) }}
}

type source struct {
	reader client.Reader
	named  func(labels.Set) client.ListOption
}

func (s source) PolyPod(ctx context.Context, key client.ObjectKey) (*PolyPod, error) {
	p := &PolyPod{}
	if err := s.reader.Get(ctx, key, p); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return p, nil
}

func (s source) list(ctx context.Context, namespace string, of labels.Set, list client.ObjectList) error {
	return s.reader.List(ctx, list, client.InNamespace(namespace), s.named(of))
}

func (s source) Labelled(ctx context.Context, key client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error) {
	var pods corev1.PodList
	if err := s.list(ctx, key.Namespace, ofPolyPod(key.Name), &pods); err != nil {
		return nil, nil, err
	}
	var services corev1.ServiceList
	err := s.list(ctx, key.Namespace, ofPolyPod(key.Name), &services)
	return Pointers(pods.Items), Pointers(services.Items), err
}

// Pointers returns a pointer to each item of a list.
func Pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

// Endpoints relies on an EndpointSlice having the labels of its Service.
func (s source) Endpoints(ctx context.Context, p *PolyPod) (pods []types.UID, err error) {
	of := ofPolyPod(p.Name)
	if set := p.ReplicaOf(); set != "" {
		of = ofSet(set)
	}
	var all discoveryv1.EndpointSliceList
	err = s.list(ctx, p.Namespace, of, &all)
	for _, slice := range all.Items {
		if slice.Labels[discoveryv1.LabelServiceName] != objects.ServiceName(&p.PolyPod, slice.Labels[v1alpha1.LabelVersion]) {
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
	return w.client.Create(ctx, lenient(object))
}

func (w writer) Delete(ctx context.Context, object client.Object, graceSeconds *int64) error {
	return w.client.Delete(ctx, lenient(object), &client.DeleteOptions{
		GracePeriodSeconds: graceSeconds, Preconditions: &metav1.Preconditions{UID: new(object.GetUID())},
	})
}

func (w writer) Update(ctx context.Context, before, after client.Object) error {
	switch before.(type) {
	case *corev1.Pod: // its lists may have fields that are newer than the Go types
		return w.client.Patch(ctx, after, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
	case *corev1.Service, *unstructured.Unstructured:
		if objects.IsUsers(before) {
			return w.updateUsers(ctx, before, after)
		}
	}
	if p, isPolyPod := after.(*v1alpha1.PolyPod); isPolyPod && p.Spec.Replica != nil {
		after = withoutManagers(p)
	}
	return w.client.Patch(ctx, lenient(after), client.MergeFromWithOptions(lenient(before), client.MergeFromWithOptimisticLock{}))
}

func (w writer) Resize(ctx context.Context, before, after client.Object) error {
	return w.client.SubResource("resize").Patch(ctx, after, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
}

func (w writer) UpdateStatus(ctx context.Context, before, after client.Object) error {
	return w.client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (w writer) Annotate(ctx context.Context, object client.Object, key, value string) error {
	// A UID cannot change, so naming it keeps the patch from a namesake.
	patch, err := json.Marshal(metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{UID: object.GetUID(), Annotations: map[string]string{key: value}},
	})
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

// IsOverLimitRange reports whether a LimitRange has rejected a Pod. The API server says so only in its message.
func IsOverLimitRange(err error) bool {
	return IsRejection(err) && strings.Contains(err.Error(), " usage per ")
}
