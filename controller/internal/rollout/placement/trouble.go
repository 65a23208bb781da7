package placement

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file says why a Pod is not Ready.

// notReady describes the state of a Pod that is not Ready.
func notReady(pod *corev1.Pod) error {
	switch trouble := troubleOf(pod); {
	case objects.IsTerminal(pod):
		return fmt.Errorf("the Pod %s has ended, and will be replaced: %s %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	case trouble.Message != "":
		return fmt.Errorf("the Pod %s is not Ready: %s", pod.Name, trouble.Message)
	}
	return fmt.Errorf("the Pod %s is not Ready", pod.Name)
}

// TroubleOf returns the reason for which a version's newest Pod does not run, unless that is only starting.
func (p *Placement) TroubleOf(version string) string {
	if pods := p.ActiveMembers(version); len(pods) > 0 && !objects.IsReady(pods[len(pods)-1]) {
		return troubleOf(pods[len(pods)-1]).Reason
	}
	return ""
}

// troubleOf returns what the scheduler or the kubelet says of a Pod that is not Ready. It has no reason if the Pod is only starting.
func troubleOf(pod *corev1.Pod) (starting decision.Cause) {
	if isUnschedulable(pod) {
		return decision.Because(corev1.PodReasonUnschedulable, objects.PodCondition(pod, corev1.PodScheduled).Message)
	}
	for _, c := range objects.ContainerStatuses(pod) {
		end := objects.LastEnd(c)
		waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
		switch {
		case c.Ready: // as an init container is that has completed
		case waiting.Reason == "ContainerCreating", waiting.Reason == "PodInitializing":
			starting.Message = waiting.Reason
		case waiting.Reason != "" && (waiting.Reason != "CrashLoopBackOff" || end == nil):
			return decision.Because(waiting.Reason, fmt.Sprintf("%s, for its container %s: %s", waiting.Reason, c.Name, waiting.Message))
		case end != nil && !objects.EndedWithNode(end):
			reason := cmp.Or(end.Reason, "Error")
			message := fmt.Sprintf("its container %s last ended with exit code %d (%s)", c.Name, end.ExitCode, reason)
			if waiting.Reason != "" {
				message += ", and is in " + waiting.Reason
			}
			return decision.Because(reason, message)
		}
	}
	return starting
}
