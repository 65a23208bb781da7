package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// owned are the objects that a PolyPod controls, those being deleted too.
type owned struct {
	// anchor is the one that the status names.
	anchor *corev1.Pod
	// members are those made for it, by version, oldest first.
	members map[string][]*corev1.Pod
	// stale are the Pods made for any other anchor.
	stale    []*corev1.Pod
	services map[string]*corev1.Service
}

func (s *pass) list(ctx context.Context) error {
	var pods corev1.PodList
	var services corev1.ServiceList
	ours := []client.ListOption{client.InNamespace(s.p.Namespace), client.MatchingLabels{v1alpha1.LabelName: s.p.Name}}
	if err := cmp.Or(s.Client.List(ctx, &pods, ours...), s.Client.List(ctx, &services, ours...)); err != nil {
		return err
	}
	s.members, s.services = map[string][]*corev1.Pod{}, map[string]*corev1.Service{}
	slices.SortStableFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods.Items {
		switch version := pod.Labels[v1alpha1.LabelVersion]; {
		case !metav1.IsControlledBy(&pod, s.p):
		case pod.Annotations[objects.AnnotationAnchor] != s.status.Anchor:
			s.stale = append(s.stale, &pod)
		case pod.Name == s.status.Anchor:
			s.anchor = &pod
		default:
			s.members[version] = append(s.members[version], &pod)
		}
	}
	for _, service := range services.Items {
		if metav1.IsControlledBy(&service, s.p) {
			s.services[service.Labels[v1alpha1.LabelVersion]] = &service
		}
	}
	return nil
}

// create makes all of the objects or none, and reports which. After a rejection
// it removes just those that it has made.
func (s *pass) create(ctx context.Context, attempt string, all ...client.Object) bool {
	err := s.try("create "+attempt, func() error {
		for i, obj := range all {
			if err := s.Client.Create(ctx, obj); err != nil {
				err = fmt.Errorf("%s was rejected: %w", describe(obj), err)
				for _, made := range all[:i] {
					err = errors.Join(err, s.delete(ctx, made))
				}
				return err
			}
		}
		return nil
	})
	s.rejection = cmp.Or(s.rejection, err)
	return err == nil
}

func describe(obj client.Object) string {
	version := obj.GetLabels()[v1alpha1.LabelVersion]
	if _, ok := obj.(*corev1.Service); ok {
		return "the Service of " + version
	} else if version != "" {
		return "the Pod of " + version
	}
	return "the anchor"
}

// delete begins the graceful deletion of just this object, not of a namesake.
func (s *pass) delete(ctx context.Context, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := s.Client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}); client.IgnoreNotFound(err) != nil {
		return err
	}
	obj.SetDeletionTimestamp(new(metav1.Now())) // for the rest of the pass
	return nil
}

func (s *pass) deleteAll(ctx context.Context, pods []*corev1.Pod) (err error) {
	for _, pod := range pods {
		err = errors.Join(err, s.delete(ctx, pod))
	}
	return err
}

func leaving(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// staying returns a version's Pods that are not being deleted.
func (o *owned) staying(version string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(o.members[version]), leaving)
}

// finished reports whether the kubelet has given a Pod up, as in an eviction.
func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func ready(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue && !leaving(pod)
}

// whyNotReady words the state of a Pod that is not Ready.
func whyNotReady(pod *corev1.Pod) string {
	text := fmt.Sprintf("Pod %s is not Ready", pod.Name)
	if c := podCondition(pod, corev1.PodScheduled); c.Reason == corev1.PodReasonUnschedulable {
		return text + ": " + c.Message
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Waiting != nil {
			return text + ": " + c.State.Waiting.Reason
		}
	}
	return text
}
