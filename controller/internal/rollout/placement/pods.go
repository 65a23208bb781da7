package placement

import (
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
