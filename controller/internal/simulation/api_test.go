package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

// apiServer keeps every state that it has had, for caches to lag behind. What it
// has stored never changes.
type apiServer struct {
	polypods []*kube.PolyPod // nil while there is none
	pods     [][]*corev1.Pod
	services [][]*corev1.Service
	// serial counts the writes, and names and ids those that have been taken.
	serial, names, ids int
	// admit, if set, may turn away a new object, or the annotation of a Pod.
	admit func(client.Object) error
}

func last[T any](history []T) T { return history[len(history)-1] }

func (a *apiServer) polypod() *kube.PolyPod { return last(a.polypods) }

func (a *apiServer) stamp(object client.Object) {
	a.serial++
	object.SetResourceVersion(fmt.Sprint(a.serial))
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprintf("uid-%d-x", a.serial)))
		object.SetCreationTimestamp(now())
	}
	if object.GetName() == "" {
		a.names++
		object.SetName(fmt.Sprintf("%s%03d", object.GetGenerateName(), a.names))
	}
	p, isPolyPod := object.(*kube.PolyPod)
	if id := a.nextID(); strings.HasSuffix(object.GetAnnotations()[objects.AnnotationAnchor], id) || isPolyPod && p.Status.Order != nil && p.Status.Order.ID == id {
		a.ids++
	}
}

// nextID returns the same until that has been used, so that a story's ids do not
// depend on how many reconciles it takes.
func (a *apiServer) nextID() string { return fmt.Sprintf("id%03d", a.ids) }

func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

// replaced returns objects with another in the place of the one with a name, or without it.
func replaced[T client.Object](all []T, name string, others ...T) []T {
	if i := slices.IndexFunc(all, func(o T) bool { return o.GetName() == name }); i >= 0 {
		return slices.Concat(all[:i], others, all[i+1:])
	}
	return slices.Concat(all, others)
}

func (w *world) store(object client.Object) {
	w.stamp(object)
	switch object := object.(type) {
	case *kube.PolyPod:
		before := w.polypod()
		w.polypods = append(w.polypods, object.DeepCopy())
		w.noteStatus(before, object)
	case *corev1.Pod:
		w.pods = append(w.pods, replaced(last(w.pods), object.Name, object.DeepCopy()))
		w.checkPods()
	case *corev1.Service:
		w.services = append(w.services, replaced(last(w.services), object.Name, object.DeepCopy()))
	}
}

func (w *world) remove(object client.Object) {
	switch object := object.(type) {
	case *kube.PolyPod:
		w.polypods = append(w.polypods, nil)
	case *corev1.Pod:
		w.pods = append(w.pods, replaced(last(w.pods), object.Name))
	case *corev1.Service:
		w.services = append(w.services, replaced(last(w.services), object.Name))
	}
}

// objects returns the Pods and the Services.
func (a *apiServer) objects() (all []client.Object) {
	for _, pod := range last(a.pods) {
		all = append(all, pod)
	}
	for _, service := range last(a.services) {
		all = append(all, service)
	}
	return all
}

// stored returns a copy of the object that has the UID of the given one.
func (a *apiServer) stored(object client.Object) (client.Object, error) {
	all := a.objects()
	if p := a.polypod(); p != nil {
		all = append(all, p)
	}
	if i := slices.IndexFunc(all, func(o client.Object) bool { return o.GetUID() == object.GetUID() }); i >= 0 {
		return all[i].DeepCopyObject().(client.Object), nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("objects"), object.GetName())
}

// delete removes an object, but for a Pod on a node only begins to.
func (w *world) delete(object client.Object, grace *int64) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod || pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodFailed {
		w.remove(object)
		return
	}
	if grace != nil && *grace == 0 {
		w.stop(pod)
		w.remove(pod)
		return
	}
	start, seconds := now().Time, *cmp.Or(grace, pod.Spec.TerminationGracePeriodSeconds)
	if earlier := pod.DeletionGracePeriodSeconds; earlier != nil {
		if seconds >= *earlier {
			return
		}
		start = pod.DeletionTimestamp.Add(-time.Duration(*earlier) * time.Second)
	}
	pod = pod.DeepCopy()
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(start.Add(time.Duration(seconds)*time.Second))), &seconds
	w.store(pod)
}

// cache is how far a process has come in each of the API server's histories.
type cache struct{ polypods, pods, services int }

func (a *apiServer) newest() cache {
	return cache{len(a.polypods) - 1, len(a.pods) - 1, len(a.services) - 1}
}

// cached is a process's kube.Source of what is in its cache.
type cached struct{ *process }

func (c cached) PolyPod(context.Context, client.ObjectKey) (*kube.PolyPod, error) {
	p := c.w.polypods[c.cache.polypods]
	if p == nil || c.node != nil && p.Status.Node != c.node.name {
		return nil, nil
	}
	return p.DeepCopy(), nil
}

func copies[T interface{ DeepCopy() T }](originals []T) (all []T) {
	for _, object := range originals {
		all = append(all, object.DeepCopy())
	}
	return all
}

func (c cached) Labelled(context.Context, client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error) {
	pods := copies(c.w.pods[c.cache.pods])
	for _, pod := range pods {
		_, _ = kube.Trim(pod) // it changes the Pod itself, and cannot fail
	}
	return pods, copies(c.w.services[c.cache.services]), nil
}

func (c cached) Endpoints(context.Context, client.ObjectKey) (uids []types.UID, _ error) {
	for _, pod := range c.w.pods[c.cache.pods] {
		hasService := slices.ContainsFunc(c.w.services[c.cache.services], func(s *corev1.Service) bool { return versionOf(s) == versionOf(pod) })
		if hasService && isReady(pod) && pod.DeletionTimestamp == nil && !c.w.noEndpoints {
			uids = append(uids, pod.UID)
		}
	}
	return uids, nil
}

// live is a process's kube.Source and kube.Writer of the API server itself.
type live struct{ *process }

func (l live) PolyPod(context.Context, client.ObjectKey) (p *kube.PolyPod, err error) {
	if err := l.request(func() error { p = l.w.polypod(); return nil }); err != nil || p == nil {
		return nil, err
	}
	return p.DeepCopy(), nil
}

func (l live) Labelled(context.Context, client.ObjectKey) (pods []*corev1.Pod, services []*corev1.Service, err error) {
	err = l.request(func() error { pods, services = copies(last(l.w.pods)), copies(last(l.w.services)); return nil })
	return pods, services, err
}

func (live) Endpoints(context.Context, client.ObjectKey) ([]types.UID, error) {
	return nil, errors.ErrUnsupported
}

func (l live) Create(_ context.Context, object client.Object) error {
	return l.request(func() error {
		if slices.ContainsFunc(l.w.objects(), func(o client.Object) bool { return o.GetName() == object.GetName() }) {
			return apierrors.NewAlreadyExists(corev1.Resource("objects"), object.GetName())
		}
		if l.w.admit != nil {
			if err := l.w.admit(object); err != nil {
				return err
			}
		}
		l.w.store(object)
		l.w.logf("  %s is created", describe(object))
		return nil
	})
}

// write has change make a request's change to a copy of the stored object.
func (l live) write(object client.Object, lock bool, change func(stored client.Object)) error {
	return l.request(func() error {
		stored, err := l.w.stored(object)
		if err == nil && lock && stored.GetResourceVersion() != object.GetResourceVersion() {
			err = apierrors.NewConflict(corev1.Resource("objects"), object.GetName(), errors.New("it has changed"))
		}
		if err == nil {
			change(stored)
		}
		return err
	})
}

func (l live) Delete(_ context.Context, object client.Object, grace *int64) error {
	return l.write(object, false, func(stored client.Object) {
		l.w.logf("  %s is deleted", describe(stored))
		l.w.delete(stored, grace)
	})
}

func (l live) Update(_ context.Context, before, after client.Object) error {
	return l.write(before, true, func(client.Object) { l.w.store(after) })
}

func (l live) UpdateStatus(_ context.Context, before, after *kube.PolyPod) error {
	return l.write(before, true, func(client.Object) { l.w.store(after) })
}

func (l live) Annotate(_ context.Context, object client.Object, key, value string) error {
	if _, isPod := object.(*corev1.Pod); isPod && l.w.admit != nil {
		if err := l.w.admit(object); err != nil {
			return err
		}
	}
	return l.write(object, false, func(stored client.Object) {
		l.w.annotate(stored, key, value)
		object.SetResourceVersion(stored.GetResourceVersion())
	})
}

func (w *world) annotate(object client.Object, key, value string) {
	meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&meta, key, value)
	object.SetAnnotations(meta.Annotations)
	w.store(object)
}

func describe(object client.Object) string {
	if _, isService := object.(*corev1.Service); isService {
		return "Service " + object.GetName()
	}
	return "Pod " + object.GetName()
}
