package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/routeref"
	"github.com/polypod/polypod/internal/podtemplate"
)

// This file is how a process reads and writes the API server.

// cache is how far a process has come in each of the API server's histories.
type cache struct{ polypods, pods, services, sets, routes, endpoints int }

func (a *apiServer) newest() cache {
	return cache{len(a.polypods) - 1, len(a.pods) - 1, len(a.services) - 1, len(a.sets) - 1, len(a.routes) - 1, len(a.endpoints) - 1}
}

// cached is a process's kube.Source of what is in its cache.
type cached struct{ *process }

func (c cached) PolyPod(_ context.Context, key client.ObjectKey) (*kube.PolyPod, error) {
	p := named(c.w.polypods[c.cache.polypods], key.Name)
	if p == nil || c.node != nil && p.Status.Node != c.node.name {
		return nil, nil
	}
	return p.DeepCopy(), nil
}

// labelled returns copies of the objects that have a label.
func labelled[T client.Object](originals []T, label, value string) (all []T) {
	for _, object := range originals {
		if object.GetLabels()[label] == value {
			all = append(all, object.DeepCopyObject().(T))
		}
	}
	return all
}

// labelledAt returns copies of the Pods and Services that have a PolyPod's label, whoever made them.
func (w *world) labelledAt(at cache, name string) ([]*corev1.Pod, []*corev1.Service) {
	const label = v1alpha1.LabelName
	return labelled(slices.Concat(w.pods[at.pods], strangersOf[*corev1.Pod](w, label, name)), label, name),
		labelled(slices.Concat(w.services[at.services], strangersOf[*corev1.Service](w, label, name)), label, name)
}

func (c cached) Labelled(_ context.Context, key client.ObjectKey) ([]*corev1.Pod, []*corev1.Service, error) {
	pods, services := c.w.labelledAt(c.cache, key.Name)
	for _, pod := range pods {
		_, _ = kube.Trim(pod) // it changes the Pod itself, and cannot fail
	}
	return pods, services, nil
}

func (c cached) Endpoints(_ context.Context, p *kube.PolyPod) (uids []types.UID, _ error) {
	if p.Spec.Replica != nil {
		return endpointsOfRevisions(c.w.endpoints[c.cache.endpoints]), nil
	}
	for _, pod := range c.w.pods[c.cache.pods] {
		hasService := slices.ContainsFunc(c.w.services[c.cache.services], func(s *corev1.Service) bool {
			return versionOf(s) == versionOf(pod)
		})
		if hasService && isReady(pod) && pod.DeletionTimestamp == nil && !c.w.noEndpoints {
			uids = append(uids, pod.UID)
		}
	}
	return uids, nil
}

// live is a process's kube.Source and kube.Writer of the API server itself.
type live struct{ *process }

func (l live) PolyPod(_ context.Context, key client.ObjectKey) (p *kube.PolyPod, err error) {
	if err := l.request(func() error { p = named(last(l.w.polypods), key.Name); return nil }); err != nil || p == nil {
		return nil, err
	}
	return p.DeepCopy(), nil
}

func (l live) Labelled(_ context.Context, key client.ObjectKey) (pods []*corev1.Pod, services []*corev1.Service, err error) {
	err = l.request(func() error {
		pods, services = l.w.labelledAt(l.w.newest(), key.Name)
		return nil
	})
	return pods, services, err
}

// Endpoints is for replicas only.
func (l live) Endpoints(context.Context, *kube.PolyPod) (uids []types.UID, err error) {
	err = l.request(func() error { uids = endpointsOfRevisions(last(l.w.endpoints)); return nil })
	return uids, err
}

func (l live) Create(_ context.Context, object client.Object) error {
	return l.request(func() error {
		if l.w.namesake(object) != nil {
			return apierrors.NewAlreadyExists(corev1.Resource("objects"), object.GetName())
		}
		if l.w.admit != nil {
			if err := l.w.admit(object); err != nil {
				l.w.rejectedAt = time.Now()
				return err
			}
		}
		l.w.checkWrite(object)
		l.w.store(object)
		l.w.logWrite(object, "created")
		l.w.copyAsStranger(object)
		return nil
	})
}

func (w *world) logWrite(object client.Object, verb string) {
	if _, isPod := object.(*corev1.Pod); isPod && object.GetLabels()[v1alpha1.LabelSet] != "" {
		w.detailf("%s is %s", describe(object), verb)
	} else {
		w.logf("  %s is %s", describe(object), verb)
	}
}

// write has change make a request's change, given the stored object.
func (l live) write(object client.Object, lock bool, change func(stored client.Object)) error {
	return l.request(func() error {
		l.w.checkOwnership(object)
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
		l.w.logWrite(stored, "deleted")
		l.w.checkControlled(object)
		l.w.checkDeletion(stored)
		l.w.delete(stored, grace)
	})
}

func (l live) Update(_ context.Context, before, after client.Object) error {
	return l.write(before, true, func(client.Object) {
		if route, isUsers := after.(*unstructured.Unstructured); isUsers {
			after = routeref.Route{Unstructured: route}.Typed().Object()
		}
		l.w.checkWrite(after)
		l.w.store(after)
		l.w.copyAsStranger(after)
	})
}

func (l live) UpdateStatus(_ context.Context, before, after client.Object) error {
	return l.write(before, true, func(client.Object) { l.w.store(after) })
}

func (l live) Annotate(_ context.Context, object client.Object, key, value string) error {
	if _, isPod := object.(*corev1.Pod); isPod && l.w.admit != nil {
		if err := l.w.admit(object); err != nil {
			return err
		}
	}
	return l.write(object, false, func(stored client.Object) {
		stored = stored.DeepCopyObject().(client.Object)
		l.w.annotate(stored, key, value)
		object.SetResourceVersion(stored.GetResourceVersion())
	})
}

// namespace has no policies but its LimitRanges, and nothing for a template to name. The API server does not enforce those.
type namespace struct{ limitRanges []corev1.LimitRange }

func (*namespace) References(context.Context, string, []v1alpha1.Version) (podtemplate.References, error) {
	return podtemplate.References{}, nil
}

func (n *namespace) Surroundings(context.Context, string, []v1alpha1.Version) (objects.Surroundings, error) {
	return objects.Surroundings{AreKnown: true, LimitRanges: n.limitRanges}, nil
}
