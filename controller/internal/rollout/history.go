package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file deals with Pods that do not stay up. One that has crashed is Ready
// again within seconds, so it is trusted only once it has outlasted its last run.

const (
	// longRun is how long a run must have lasted for its end to be no sign of a
	// crash loop. The kubelet forgets its own backoff after as long.
	longRun = 10 * time.Minute
	// A failed Pod is replaced this long after its creation, and twice as long
	// after each failure in a row.
	firstReplaceDelay, maxReplaceDelay = 10 * time.Second, 5 * time.Minute
)

// probation returns how long a run must last to be trusted, after some that ended.
func probation(failures int32, lastRun time.Duration) time.Duration {
	outlast := lastRun + lastRun/4 + 5*time.Second
	switch {
	case failures == 0 || lastRun >= longRun:
		return 0
	case failures == 1: // it may have been bad luck
		return min(outlast, time.Minute)
	}
	return outlast
}

// history returns that of a version, or with no name, of the anchors.
func (v *view) history(version string) v1alpha1.PodHistory {
	if i := slices.IndexFunc(v.status.History, func(h v1alpha1.PodHistory) bool { return h.Version == version }); i >= 0 {
		return v.status.History[i]
	}
	return v1alpha1.PodHistory{Version: version}
}

// stableAt returns when a Pod will have outlasted the last one that failed, and
// each of its containers its own last run.
func (v *view) stableAt(pod *corev1.Pod) (at time.Time) {
	outlast := func(start time.Time, failures int32, lastRun time.Duration) {
		if wait := probation(failures, lastRun); wait > 0 && start.Add(wait).After(at) {
			at = start.Add(wait)
		}
	}
	history := v.history(versionOf(pod))
	outlast(pod.CreationTimestamp.Time, history.Failures, time.Duration(history.LastRunSeconds)*time.Second)
	for _, c := range pod.Status.ContainerStatuses {
		if last, now := c.LastTerminationState.Terminated, c.State.Running; last != nil && now != nil {
			outlast(now.StartedAt.Time, c.RestartCount, last.FinishedAt.Sub(last.StartedAt.Time))
		}
	}
	return at
}

// replaceAt returns when a Pod that has failed is to be replaced.
func (v *view) replaceAt(pod *corev1.Pod) time.Time {
	doublings := min(max(v.history(versionOf(pod)).Failures-1, 0), 10)
	return pod.CreationTimestamp.Add(min(firstReplaceDelay<<doublings, maxReplaceDelay))
}

// mayReplace reports whether a Pod's failure is on record, and has been waited out.
func (v *view) mayReplace(pod *corev1.Pod) bool {
	return v.history(versionOf(pod)).FailedPodUID == string(pod.UID) && v.reached(v.replaceAt(pod))
}

// updatedHistory returns the status's history, with what the placement's Pods now show.
func (v *view) updatedHistory(newAnchor bool) (all []v1alpha1.PodHistory) {
	if v.status.Accepted == nil {
		return nil
	}
	update := func(version string, pods []*corev1.Pod) {
		h := v.history(version)
		h.HasRun = !newAnchor && (h.HasRun || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return v.placement.instance(pod).Running }))
		if i := slices.IndexFunc(pods, isTerminal); i >= 0 && h.FailedPodUID != string(pods[i].UID) {
			h.Failures, h.FailedPodUID = h.Failures+1, string(pods[i].UID)
			h.LastRunSeconds = int64(v.Now.Sub(pods[i].CreationTimestamp.Time) / time.Second)
		} else if i < 0 && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return isReady(pod) && v.reached(v.stableAt(pod)) }) {
			h = v1alpha1.PodHistory{Version: version, HasRun: h.HasRun}
		}
		if h.HasRun || h.Failures > 0 {
			all = append(all, h)
		}
	}
	update("", slices.DeleteFunc(v.placement.pods(), func(pod *corev1.Pod) bool { return !isAnchor(pod) || isTerminating(pod) }))
	for _, version := range v.status.Accepted.Versions {
		update(version.Name, v.placement.activePods(version.Name))
	}
	return all
}
