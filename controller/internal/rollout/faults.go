package rollout

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
)

// This file counts the faults of a replica's versions, by which the set checks its steps.
// A fault leaves a trace in the Pod, so one is counted even if nobody was looking.

// withFaults adds to what a replica says of a version, from what it said last. A Pod that
// is deleted, or whose whole node is in trouble, is not to blame for what follows.
func (v *view) withFaults(version, last v1alpha1.ReplicaVersion) v1alpha1.ReplicaVersion {
	version.Faults, version.LastFault = last.Faults, last.LastFault
	pods := v.placement.activePods(version.Name)
	if len(pods) == 0 || v.placementProblem(decision.Cause{}).IsSet() || v.placement.version(version.Name) == nil {
		return version
	}
	pod := pods[len(pods)-1]
	version.Pod = healthOf(pod, v.placement.version(version.Name).OOMKills)
	if fault := faultBetween(last.Pod, version.Pod, pod); fault != "" {
		version.Faults, version.LastFault = last.Faults+1, fmt.Sprintf("the Pod %s %s", pod.Name, fault)
	}
	return version
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// healthOf goes by ContainersReady, which only the kubelet writes. Ready is also taken
// from every Pod of a node that has stopped answering.
func healthOf(pod *corev1.Pod, oomKills int64) v1alpha1.PodHealth {
	health := v1alpha1.PodHealth{UID: string(pod.UID), OOMKills: oomKills}
	for _, c := range containerStatuses(pod) {
		health.Restarts += c.RestartCount
	}
	if ready := podCondition(pod, corev1.ContainersReady); ready.Status == corev1.ConditionTrue && !isTerminal(pod) {
		health.ReadySince = ready.LastTransitionTime
	}
	return health
}

// faultBetween says what has befallen a Pod between two looks at it, if anything.
func faultBetween(was, is v1alpha1.PodHealth, pod *corev1.Pod) string {
	hasRestarted, hasLostReadiness := is.Restarts > was.Restarts, !was.ReadySince.IsZero() && !is.ReadySince.Equal(&was.ReadySince)
	switch {
	case was.UID != is.UID:
		return ""
	case is.OOMKills > was.OOMKills:
		return "had a process killed for lack of memory"
	case !hasRestarted && !hasLostReadiness:
		return ""
	case isTerminal(pod):
		return fmt.Sprintf("has ended: %s %s", pod.Status.Reason, pod.Status.Message)
	}
	for _, c := range containerStatuses(pod) {
		end := c.State.Terminated
		if hasRestarted || c.State.Waiting != nil {
			end = cmp.Or(end, c.LastTerminationState.Terminated)
		}
		if end != nil && !end.FinishedAt.Before(&was.ReadySince) {
			return fmt.Sprintf("lost its container %s, which ended with exit code %d (%s)", c.Name, end.ExitCode, cmp.Or(end.Reason, "no reason given"))
		}
	}
	if hasRestarted {
		return "was restarted"
	}
	return "lost readiness"
}
