package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// isTerminal reports whether the kubelet has given a Pod up, as in an eviction.
func isTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func isAnchor(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelRole] == v1alpha1.RoleAnchor }

// versionOf returns the version of a member or a Service, and nothing for an anchor.
func versionOf(object client.Object) string { return object.GetLabels()[v1alpha1.LabelVersion] }

// anchorOf returns the name of the anchor that a Pod was made for.
func anchorOf(pod *corev1.Pod) string { return pod.Annotations[objects.AnnotationAnchor] }

// hashOf returns the hash of the part of the spec that an object was made from.
func hashOf(object client.Object) string { return object.GetAnnotations()[objects.AnnotationHash] }

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func isReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue && !isTerminating(pod) && !isTerminal(pod)
}

func isUnschedulable(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func unreadySince(pod *corev1.Pod) time.Time {
	if since := podCondition(pod, corev1.PodReady).LastTransitionTime; !since.IsZero() {
		return since.Time
	}
	return pod.CreationTimestamp.Time
}

// notReady words the state of a Pod that is not Ready.
func notReady(pod *corev1.Pod) error {
	switch {
	case isUnschedulable(pod):
		return fmt.Errorf("the Pod %s is not Ready: %s", pod.Name, podCondition(pod, corev1.PodScheduled).Message)
	case isTerminal(pod):
		return fmt.Errorf("the Pod %s has ended, and will be replaced: %s %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Waiting != nil {
			return fmt.Errorf("the Pod %s is not Ready: %s", pod.Name, c.State.Waiting.Reason)
		}
	}
	return fmt.Errorf("the Pod %s is not Ready", pod.Name)
}
