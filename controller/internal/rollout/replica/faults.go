package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file counts the faults of a replica's versions, by which the set checks its steps.
// A fault leaves a trace in the Pod, so one is counted even if nobody was looking.

// A kubelet that starts takes readiness from every Pod that has a probe. So a loss is put down
// to the node if another version has one too, within togetherTime.
const togetherTime = 3 * time.Second

// withFaults adds to a version's status what has befallen its Pod since it was last seen. A Pod
// that is deleted or disrupted, or whose whole node is in trouble, is not to blame for what follows.
func (r *Replica) withFaults(version v1alpha1.ReplicaVersion) v1alpha1.ReplicaVersion {
	p, last := r.placement, r.saved.Version(version.Name)
	version.Faults, version.LastFault = last.Faults, last.LastFault
	pods := p.ActiveMembers(version.Name)
	if len(pods) == 0 || p.Problem("").IsSet() || p.Version(version.Name) == nil {
		return version
	}
	pod := pods[len(pods)-1]
	version.Pod = healthOf(pod, p.Version(version.Name).OOMKills)
	switch fault := faultBetween(last.Pod, version.Pod, pod); {
	case last.Pod.UID != version.Pod.UID:
		// This is the first look at the Pod.
	case objects.IsDisrupted(pod), hasEndedWithNode(last.Pod, version.Pod, pod):
		// The cluster has done that.
	case fault != "":
		version.Faults, version.LastFault = last.Faults+1, fmt.Sprintf("the Pod %s %s", pod.Name, fault)
	case last.UnreadyAt.IsZero() && hasLostReadiness(last.Pod, version.Pod):
		version.UnreadyAt = p.Clock.Timestamp()
	default:
		version.UnreadyAt = last.UnreadyAt
	}
	return version
}

// blameLossesOfReadiness turns a version's loss of readiness into a fault, once it is clear that the node is not to blame.
func (r *Replica) blameLossesOfReadiness(versions []v1alpha1.ReplicaVersion) {
	var unready []*v1alpha1.ReplicaVersion
	for i := range versions {
		if !versions[i].UnreadyAt.IsZero() {
			unready = append(unready, &versions[i])
		}
	}
	for _, version := range unready {
		pods := r.placement.ActiveMembers(version.Name)
		fault := fmt.Sprintf("the Pod %s lost readiness", pods[len(pods)-1].Name)
		switch {
		case len(unready) > 1:
			version.UnreadyAt = metav1.Time{}
		case r.placement.Clock.Reached(version.UnreadyAt.Add(togetherTime + time.Second)): // UnreadyAt is rounded down
			version.Faults, version.LastFault, version.UnreadyAt = version.Faults+1, fault, metav1.Time{}
		default:
			version.Problem = cmp.Or(version.Problem, fault)
		}
	}
}

func hasLostReadiness(was, is v1alpha1.PodHealth) bool {
	return !was.ReadySince.IsZero() && !is.ReadySince.Equal(&was.ReadySince)
}

// hasEndedWithNode reports whether a Pod's node has lost a container of it between two looks, or has yet to restart that.
// A container tells of such an end for as long as it runs, so it excuses no other that has failed since it started.
func hasEndedWithNode(was, is v1alpha1.PodHealth, pod *corev1.Pod) bool {
	containers := objects.ContainerStatuses(pod)
	hasFailedSince := func(start metav1.Time) bool {
		return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
			end, hasCompleted := objects.LastEnd(c), c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
			return end != nil && !hasCompleted && !objects.EndedWithNode(end) && !end.FinishedAt.Before(&start)
		})
	}
	return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
		isRecent := c.State.Running == nil || is.Restarts > was.Restarts && !hasFailedSince(c.State.Running.StartedAt)
		return isRecent && objects.EndedWithNode(objects.LastEnd(c))
	})
}

// healthOf goes by ContainersReady, which only the kubelet writes. Ready is also taken
// from every Pod of a node that has stopped answering.
func healthOf(pod *corev1.Pod, oomKills int64) v1alpha1.PodHealth {
	health := v1alpha1.PodHealth{UID: string(pod.UID), OOMKills: oomKills}
	for _, c := range objects.ContainerStatuses(pod) {
		health.Restarts += c.RestartCount
	}
	if ready := objects.PodCondition(pod, corev1.ContainersReady); ready.Status == corev1.ConditionTrue && !objects.IsTerminal(pod) {
		health.ReadySince = ready.LastTransitionTime
	}
	return health
}

// faultBetween says what has ended a Pod's processes between two looks at it, if anything. A container's end counts only once
// the kubelet goes on to restart it: a kubelet that evicts a Pod may report the end first, and the eviction a moment later.
func faultBetween(was, is v1alpha1.PodHealth, pod *corev1.Pod) string {
	hasRestarted := is.Restarts > was.Restarts
	switch {
	case is.OOMKills > was.OOMKills:
		return "had a process killed for lack of memory"
	case !hasRestarted && !hasLostReadiness(was, is):
		return ""
	case objects.IsTerminal(pod):
		return fmt.Sprintf("has ended: %s %s", pod.Status.Reason, pod.Status.Message)
	}
	for _, c := range objects.ContainerStatuses(pod) {
		if end := objects.LastEnd(c); (hasRestarted || c.State.Waiting != nil) && end != nil && !end.FinishedAt.Before(&was.ReadySince) {
			reason := cmp.Or(end.Reason, "no reason given")
			return fmt.Sprintf("lost its container %s, which ended with exit code %d (%s)", c.Name, end.ExitCode, reason)
		}
	}
	if hasRestarted {
		return "was restarted"
	}
	return ""
}
