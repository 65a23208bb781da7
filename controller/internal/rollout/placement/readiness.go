package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file deals with Pods that run, and do not stay Ready. One that keeps losing readiness
// is trusted only once it has outlasted its last spell of it, as after a crash.

// longSpell is how long a Pod must have been Ready for a loss of readiness to be no sign of flapping.
const longSpell = time.Minute

// updatedReadiness adds to the record of a version what the newest of its Pods now shows.
func updatedReadiness(was v1alpha1.ReadinessHistory, pods []*corev1.Pod) (now v1alpha1.ReadinessHistory) {
	if len(pods) == 0 {
		return now
	}
	pod := pods[len(pods)-1]
	if was.PodUID == string(pod.UID) {
		now = was
	}
	since, changedAt := now.ReadySince, readinessChangedAt(pod)
	if now.ReadySince = (metav1.Time{}); objects.IsReady(pod) {
		now.PodUID, now.ReadySince = string(pod.UID), metav1.NewTime(changedAt)
	}
	switch spell := changedAt.Sub(since.Time); {
	case since.IsZero() || since.Equal(&now.ReadySince):
		// No spell has ended.
	case spell < longSpell:
		now.Flaps, now.LastSpellSeconds = now.Flaps+1, int64(spell/time.Second)
	default:
		now.Flaps, now.LastSpellSeconds = 0, 0
	}
	return now
}

// isFlapping reports whether a Ready Pod has lost readiness soon twice in a row, and has yet to outlast that.
func (h history) isFlapping(pod *corev1.Pod) bool {
	record := h.of(objects.VersionOf(pod)).Readiness
	return record.PodUID == string(pod.UID) && record.Flaps > 1 &&
		!h.hasOutlasted(readinessChangedAt(pod), record.Flaps, time.Duration(record.LastSpellSeconds)*time.Second)
}

// IsOnlyUnready reports whether a version's Pod runs and stays up, and just does not say that it is Ready, as a standby may not.
func (p *Placement) IsOnlyUnready(version string) bool {
	pod := p.onlyMember(version)
	if pod == nil || !p.Instance(pod).Running || objects.IsReady(pod) && !p.history().isFlapping(pod) {
		return false
	}
	isDown := func(c corev1.ContainerStatus) bool { return c.State.Running == nil }
	return !slices.ContainsFunc(pod.Status.ContainerStatuses, isDown) && p.history().isStable(pod)
}
