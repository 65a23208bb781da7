package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
)

const (
	// longRun is how long a run must have lasted for its end to be no sign of a
	// crash loop. The kubelet forgets its own backoff after as long.
	longRun = 10 * time.Minute
	// A failed Pod is replaced this long after its creation, and twice as long
	// after each failure in a row.
	firstReplaceDelay, maxReplaceDelay = 10 * time.Second, 5 * time.Minute
	// quickRetries is how many failed anchors in a row are replaced after one second, before those delays begin.
	// A kubelet under pressure turns anchors away for up to 10 s before the scheduler knows to avoid its node.
	quickRetries = 15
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

// history deals with Pods that do not stay up. One that has crashed is Ready again within seconds,
// so it is trusted only once it has outlasted its last run.
type history struct {
	entries []v1alpha1.PodHistory
	clock   *decision.Clock
}

func (p *Placement) history() history { return history{p.Status.History, p.Clock} }

// of returns the history of a version's Pods, or with no name, of the anchors.
func (h history) of(version string) v1alpha1.PodHistory {
	if i := slices.IndexFunc(h.entries, func(entry v1alpha1.PodHistory) bool { return entry.Version == version }); i >= 0 {
		return h.entries[i]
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
	for _, c := range objects.ContainerStatuses(pod) {
		if last := c.LastTerminationState.Terminated; last != nil && c.State.Terminated == nil && !objects.EndedWithNode(last) {
			all = append(all, crash{max(c.RestartCount, 1), last.FinishedAt.Sub(last.StartedAt.Time), c.State.Running})
		}
	}
	return all
}

// hasOutlasted reports whether a run that began at some time has lasted long enough, after some that ended.
func (h history) hasOutlasted(start time.Time, failures int32, lastRun time.Duration) bool {
	wait := probation(failures, lastRun)
	return wait == 0 || h.clock.Reached(start.Add(wait))
}

// isStable reports whether a Pod has outlasted the last one that failed, and each of its containers its own last run.
func (h history) isStable(pod *corev1.Pod) bool {
	started := pod.CreationTimestamp.Time
	for _, c := range pod.Status.ContainerStatuses {
		if running := c.State.Running; running != nil && running.StartedAt.After(started) {
			started = running.StartedAt.Time
		}
	}
	isOnProbation := func(c crash) bool {
		return c.running != nil && !h.hasOutlasted(c.running.StartedAt.Time, c.restarts, c.lastRun)
	}
	entry := h.of(objects.VersionOf(pod))
	return h.hasOutlasted(started, entry.Failures+entry.Crashes, time.Duration(entry.LastRunSeconds)*time.Second) &&
		!slices.ContainsFunc(crashes(pod), isOnProbation)
}

// hasFailed reports whether a Pod has ended, and not because the cluster has stopped it.
func hasFailed(pod *corev1.Pod) bool { return objects.IsTerminal(pod) && !objects.IsDisrupted(pod) }

// mayReplace reports whether a Pod that has ended is not to blame, or its failure is on record and has been waited out.
func (h history) mayReplace(pod *corev1.Pod) bool {
	if !hasFailed(pod) {
		return true
	}
	entry := h.of(objects.VersionOf(pod))
	delay := replaceDelay(objects.IsAnchor(pod), entry.Failures)
	return entry.FailedPodUID == string(pod.UID) && h.clock.Reached(pod.CreationTimestamp.Add(delay))
}

// replaceDelay returns the time from a failed Pod's creation until it is replaced. Its own failure is one of those in a row.
func replaceDelay(isAnchor bool, failures int32) time.Duration {
	if isAnchor { // the next may get another node, where a member cannot
		if failures -= quickRetries; failures <= 0 {
			return time.Second
		}
	}
	return min(firstReplaceDelay<<min(max(failures-1, 0), 10), maxReplaceDelay)
}

// updated adds to an entry how some Pods have failed, or ends it if one of them has stayed up.
func (h history) updated(entry v1alpha1.PodHistory, pods []*corev1.Pod) v1alpha1.PodHistory {
	if i := slices.IndexFunc(pods, hasFailed); i >= 0 {
		if entry.FailedPodUID != string(pods[i].UID) {
			entry.Failures, entry.FailedPodUID = entry.Failures+1, string(pods[i].UID)
			entry.LastRunSeconds = int64(h.clock.Now().Sub(pods[i].CreationTimestamp.Time) / time.Second)
		}
		return entry
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return objects.IsReady(pod) && h.isStable(pod) }) {
		return v1alpha1.PodHistory{Version: entry.Version}
	}
	for _, pod := range pods {
		for _, c := range crashes(pod) {
			if c.lastRun < longRun && (c.running == nil || !h.hasOutlasted(c.running.StartedAt.Time, c.restarts, c.lastRun)) {
				entry.Crashes, entry.LastRunSeconds = max(entry.Crashes, c.restarts), int64(c.lastRun/time.Second)
			}
		}
	}
	return entry
}

// updatedHistory returns the status's history, with what the placement's Pods now show.
func (p *Placement) updatedHistory(isNewAnchor bool) []v1alpha1.PodHistory {
	if p.Status.Accepted == nil {
		return nil
	}
	var anchors []*corev1.Pod
	if p.Anchor != nil && !objects.IsTerminating(p.Anchor) {
		anchors = append(anchors, p.Anchor)
	}
	h := p.history()
	all := []v1alpha1.PodHistory{h.updated(h.of(""), anchors)}
	for _, version := range p.Status.Accepted.Versions {
		was, hash := h.of(version.Name), objects.Hash(version.Template)
		pods := slices.DeleteFunc(p.ActiveMembers(version.Name), func(pod *corev1.Pod) bool { return objects.HashOf(pod) != hash })
		entry := v1alpha1.PodHistory{Version: version.Name}
		if was.TemplateHash == hash {
			entry = was
		}
		if entry = h.updated(entry, pods); entry.Failures+entry.Crashes > 0 {
			entry.TemplateHash = hash
		}
		isRunning := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return p.Instance(pod).Running })
		entry.HasRun, entry.Readiness = !isNewAnchor && (was.HasRun || isRunning), updatedReadiness(was.Readiness, pods)
		all = append(all, entry)
	}
	return slices.DeleteFunc(all, func(entry v1alpha1.PodHistory) bool { return !entry.HasRun && entry.Failures+entry.Crashes == 0 })
}
