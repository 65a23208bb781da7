package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file is what the cluster does to Pods by itself. None of it is a revision's fault, and none may leave a set short of a replica.

func markDisrupted(pod *corev1.Pod, reason string) {
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: reason, LastTransitionTime: now(),
	})
}

// evictUnderPressure has a kubelet end a Pod, whose node then takes no other. It reports the container's end
// first, and a little later that this was an eviction.
func (w *world) evictUnderPressure(pod *corev1.Pod) {
	w.tally["evictions under pressure"]++
	w.harm()
	w.stop(pod)
	w.evicting[pod.UID], w.node(pod.Spec.NodeName).tainted = true, true
	w.editPod(pod, func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{FinishedAt: now(), ExitCode: 137, Reason: "Error"},
		}
		setReady(pod, false)
	})
	if versionOf(pod) != "" {
		return
	}
	for _, member := range w.members(pod.Labels[v1alpha1.LabelName]) { // they are in its cgroup
		if objects.AnchorOf(member) == pod.Name && isReady(member) {
			w.stop(member)
		}
	}
}

func (w *world) finishEviction(pod *corev1.Pod) {
	delete(w.evicting, pod.UID)
	w.editPod(pod, func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted"
		markDisrupted(pod, corev1.PodReasonTerminationByKubelet)
	})
}

func (w *world) disrupt(pod *corev1.Pod, reason string) {
	w.harm()
	w.editPod(pod, func(pod *corev1.Pod) { markDisrupted(pod, reason) })
	w.delete(named(last(w.pods), pod.Name), nil)
}

// preempt has the scheduler give a Pod's room to one of a higher priority.
func (w *world) preempt(pod *corev1.Pod) {
	w.tally["preemptions"]++
	w.node(pod.Spec.NodeName).tainted = true
	w.disrupt(pod, corev1.PodReasonPreemptionByScheduler)
}

func (w *world) taintNoExecute(n *node) {
	w.logf("%s gets a NoExecute taint", n.name)
	w.tally["NoExecute taints"]++
	n.tainted = true
	for _, pod := range last(w.pods) {
		if pod.Spec.NodeName == n.name && pod.DeletionTimestamp == nil {
			w.disrupt(pod, "DeletionByTaintManager")
		}
	}
}

// isStillExiting reports whether a member that has been deleted has yet to exit.
func (w *world) isStillExiting(pod *corev1.Pod) bool {
	return versionOf(pod) != "" && time.Since(objects.DeletedAt(pod)) < w.exitTime
}

// exitMoments returns when each member that has been deleted exits.
func (w *world) exitMoments() (moments []time.Time) {
	for _, pod := range last(w.pods) {
		if pod.DeletionTimestamp != nil {
			moments = append(moments, objects.DeletedAt(pod).Add(w.exitTime))
		}
	}
	return moments
}

// hasLostAPod reports whether a replica that serves has a Pod that it needs stopping or turned away, and none in its place.
func (w *world) hasLostAPod(p *kube.PolyPod) bool {
	isGood := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && pod.Spec.NodeName != "" }
	hasRun := func(version string) bool {
		return slices.ContainsFunc(p.Status.History, func(h v1alpha1.PodHistory) bool { return h.Version == version && h.HasRun })
	}
	for _, version := range p.Status.Versions {
		pods := slices.DeleteFunc(w.members(p.Name), func(pod *corev1.Pod) bool {
			return versionOf(pod) != version.Name || objects.Gated(pod) || string(pod.UID) == restartOf(p).PodUID
		})
		if version.Users > 0 && hasRun(version.Name) && len(pods) > 0 && !slices.ContainsFunc(pods, isGood) && !w.mayStartBeside(p, pods) {
			return true
		}
	}
	return false
}

// mayStartBeside reports whether the next Pod would have been made beside some that are stopping, had nothing kept it from that.
func (*world) mayStartBeside(p *kube.PolyPod, pods []*corev1.Pod) bool {
	return p.Spec.Measured != nil && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
}

// checkSuccessors is for a controller that knows all that has happened. A ReplicaSet would have made a Pod for each that was lost.
func (w *world) checkSuccessors() {
	staying := w.replicas(v1alpha1.ReplicaJoining, v1alpha1.ReplicaServing)
	whole := slices.DeleteFunc(slices.Clone(staying), w.hasLostAPod)
	isBeingRetried := w.admit != nil || w.state() == v1alpha1.ReasonRejected ||
		min(time.Since(w.lostAt), time.Since(w.rejectedAt)) <= time.Minute
	if len(whole) < len(staying) && len(whole) < desiredReplicas(w.set()) && !isBeingRetried {
		w.fail("successors", "%d of its %d replicas have lost a Pod, and some have no successor", len(staying)-len(whole), len(staying))
	}
}
