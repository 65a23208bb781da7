package rollout

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// versionOf returns the version of a member or a Service, and nothing for an anchor.
func versionOf(object client.Object) string { return object.GetLabels()[v1alpha1.LabelVersion] }

// hashOf returns the hash of the part of the spec that an object was made from.
func hashOf(object client.Object) string { return object.GetAnnotations()[objects.AnnotationHash] }

func isUnschedulable(pod *corev1.Pod) bool {
	return objects.PodCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func unreadySince(pod *corev1.Pod) time.Time {
	if since := objects.PodCondition(pod, corev1.PodReady).LastTransitionTime; !since.IsZero() {
		return since.Time
	}
	return pod.CreationTimestamp.Time
}

// notReady words the state of a Pod that is not Ready.
func notReady(pod *corev1.Pod) error {
	switch {
	case isUnschedulable(pod):
		return fmt.Errorf("the Pod %s is not Ready: %s", pod.Name, objects.PodCondition(pod, corev1.PodScheduled).Message)
	case objects.IsTerminal(pod):
		return fmt.Errorf("the Pod %s has ended, and will be replaced: %s %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Waiting != nil {
			return fmt.Errorf("the Pod %s is not Ready: %s", pod.Name, c.State.Waiting.Reason)
		}
	}
	return fmt.Errorf("the Pod %s is not Ready", pod.Name)
}
