package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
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

// crash is the end of a container's last run.
type crash struct {
	restarts int32
	lastRun  time.Duration
	// running is nil while it waits to be restarted.
	running *corev1.ContainerStateRunning
}

// crashes returns those of a Pod's containers, sidecars too.
func crashes(pod *corev1.Pod) (all []crash) {
	for _, c := range containerStatuses(pod) {
		if last := c.LastTerminationState.Terminated; last != nil && c.State.Terminated == nil {
			all = append(all, crash{max(c.RestartCount, 1), last.FinishedAt.Sub(last.StartedAt.Time), c.State.Running})
		}
	}
	return all
}

// outlastedAt returns when the present run will have lasted long enough, or zero if any will do.
func outlastedAt(start time.Time, failures int32, lastRun time.Duration) time.Time {
	if wait := probation(failures, lastRun); wait > 0 {
		return start.Add(wait)
	}
	return time.Time{}
}

// stableAt returns when a Pod will have outlasted the last one that failed, and
// each of its containers its own last run.
func (v *view) stableAt(pod *corev1.Pod) time.Time {
	started := pod.CreationTimestamp.Time
	for _, c := range pod.Status.ContainerStatuses {
		if running := c.State.Running; running != nil && running.StartedAt.After(started) {
			started = running.StartedAt.Time
		}
	}
	history := v.history(versionOf(pod))
	moments := []time.Time{outlastedAt(started, history.Failures+history.Crashes, time.Duration(history.LastRunSeconds)*time.Second)}
	for _, c := range crashes(pod) {
		if c.running != nil {
			moments = append(moments, outlastedAt(c.running.StartedAt.Time, c.restarts, c.lastRun))
		}
	}
	return slices.MaxFunc(moments, time.Time.Compare)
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
	anchors := slices.DeleteFunc(v.placement.pods(), func(pod *corev1.Pod) bool { return !objects.IsAnchor(pod) || objects.IsTerminating(pod) })
	all = append(all, v.withFailures(v.history(""), anchors))
	for _, version := range v.status.Accepted.Versions {
		was, hash := v.history(version.Name), objects.Hash(version.Template)
		pods := slices.DeleteFunc(v.placement.activePods(version.Name), func(pod *corev1.Pod) bool { return hashOf(pod) != hash })
		h := v1alpha1.PodHistory{Version: version.Name}
		if was.TemplateHash == hash {
			h = was
		}
		if h = v.withFailures(h, pods); h.Failures+h.Crashes > 0 {
			h.TemplateHash = hash
		}
		h.HasRun = !newAnchor && (was.HasRun || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return v.placement.instance(pod).Running }))
		all = append(all, h)
	}
	return slices.DeleteFunc(all, func(h v1alpha1.PodHistory) bool { return !h.HasRun && h.Failures+h.Crashes == 0 })
}

// withFailures adds to a history how some Pods have failed, or ends it if one has stayed up.
func (v *view) withFailures(h v1alpha1.PodHistory, pods []*corev1.Pod) v1alpha1.PodHistory {
	if i := slices.IndexFunc(pods, objects.IsTerminal); i >= 0 {
		if h.FailedPodUID != string(pods[i].UID) {
			h.Failures, h.FailedPodUID = h.Failures+1, string(pods[i].UID)
			h.LastRunSeconds = int64(v.Now.Sub(pods[i].CreationTimestamp.Time) / time.Second)
		}
		return h
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return objects.IsReady(pod) && v.reached(v.stableAt(pod)) }) {
		return v1alpha1.PodHistory{Version: h.Version}
	}
	for _, pod := range pods {
		for _, c := range crashes(pod) {
			if c.lastRun < longRun && (c.running == nil || !v.reached(outlastedAt(c.running.StartedAt.Time, c.restarts, c.lastRun))) {
				h.Crashes, h.LastRunSeconds = max(h.Crashes, c.restarts), int64(c.lastRun/time.Second)
			}
		}
	}
	return h
}
