package objects

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// IsAnchor tells an anchor from a member.
func IsAnchor(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelRole] == v1alpha1.RoleAnchor }

// AnchorOf returns the name of the anchor that a Pod was made for.
func AnchorOf(pod *corev1.Pod) string { return pod.Annotations[AnnotationAnchor] }

// IsTerminating reports whether a Pod is being deleted.
func IsTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// IsTerminal reports whether the kubelet has given a Pod up, as in an eviction.
func IsTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// DeletedAt returns when the deletion of a Pod began.
func DeletedAt(pod *corev1.Pod) time.Time {
	return pod.DeletionTimestamp.Add(-time.Duration(*cmp.Or(pod.DeletionGracePeriodSeconds, new(int64))) * time.Second)
}

// IsDisrupted reports whether the cluster is stopping a Pod or has stopped it, as for a node's pressure, a taint or a
// preemption. A Pod that the kubelet evicts for passing its own limits is not.
func IsDisrupted(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue && (IsTerminating(pod) || IsTerminal(pod))
}

// LastEnd returns how a container last ended, or nil if it never has.
func LastEnd(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

// EndedWithNode reports whether nobody saw a container end, as when its node loses power.
func EndedWithNode(end *corev1.ContainerStateTerminated) bool {
	return end != nil && (end.Reason == "Unknown" || end.Reason == "ContainerStatusUnknown")
}

// IsReady is false of a Pod that is being deleted or has ended, whatever its condition says.
func IsReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue && !IsTerminating(pod) && !IsTerminal(pod)
}

// PodCondition returns the zero value if a Pod has no such condition.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// ContainerStatuses returns the statuses of all of a Pod's containers, sidecars too.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
