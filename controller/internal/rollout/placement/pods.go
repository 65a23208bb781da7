package placement

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/controller/internal/objects"
)

func isScheduled(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

// isRejected reports whether a kubelet has turned a Pod away.
func isRejected(pod *corev1.Pod) bool {
	return objects.IsTerminal(pod) && len(pod.Status.ContainerStatuses) == 0
}

// isPreempting reports whether other Pods are being preempted to make room for a Pod.
func isPreempting(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" }

func unscheduledSince(pod *corev1.Pod) time.Time {
	return objects.PodCondition(pod, corev1.PodScheduled).LastTransitionTime.Time
}

func isUnschedulable(pod *corev1.Pod) bool {
	return objects.PodCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func readinessChangedAt(pod *corev1.Pod) time.Time {
	if since := objects.PodCondition(pod, corev1.PodReady).LastTransitionTime; !since.IsZero() {
		return since.Time
	}
	return pod.CreationTimestamp.Time
}

// notReady describes the state of a Pod that is not Ready.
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
