package rollout

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
)

// This file is a replica's part in "whenMemoryIsKept: Restart". It tells the set which
// revision is in the way, and restarts the Pod that the set names.

// keptMemory returns what the node waits for, if a restart could free it. A version with no
// users goes first, as nobody misses it, and then the one that would free the most.
func (v *view) keptMemory() *v1alpha1.KeptMemory {
	report := v.placement.Report
	if report == nil || !report.WaitsForMemory || v.checkHeartbeat() != nil {
		return nil
	}
	holders := slices.DeleteFunc(slices.Clone(report.Versions), func(version v1alpha1.VersionStatus) bool {
		pods := v.placement.activePods(version.Name)
		return !version.Deferred || len(pods) != 1 || !v.placement.instance(pods[0]).Running
	})
	if len(holders) == 0 {
		return nil
	}
	excess := func(version v1alpha1.VersionStatus) int64 {
		return version.Allocated.Memory.Value() - version.Desired.Memory.Value()
	}
	first := slices.MinFunc(holders, func(a, b v1alpha1.VersionStatus) int {
		return cmp.Or(cmp.Compare(min(a.Users, 1), min(b.Users, 1)), cmp.Compare(excess(b), excess(a)))
	})
	kept := &v1alpha1.KeptMemory{Revision: first.Name, PodUID: string(v.placement.activePods(first.Name)[0].UID), Since: v.timestamp()}
	if saved := v.PolyPod.Status.Replica; saved != nil && saved.Kept != nil {
		kept.Since = saved.Kept.Since
	}
	return kept
}

func (v *view) isToRestart(pod *corev1.Pod) bool {
	return v.isReplica() && v.spec.Replica.Restart != nil && v.spec.Replica.Restart.PodUID == string(pod.UID)
}

// podToRestart returns nil if there is none, or it has gone.
func (v *view) podToRestart() *corev1.Pod {
	pods := v.placement.allMembers()
	if i := slices.IndexFunc(pods, v.isToRestart); i >= 0 {
		return pods[i]
	}
	return nil
}

// drainingPod returns the Pod to restart, once it has left the Services.
func (v *view) drainingPod() *v1alpha1.DrainingPod {
	pod := v.podToRestart()
	if pod == nil || v.isInServices(pod) {
		return nil
	}
	if saved := v.PolyPod.Status.Replica; saved != nil && saved.Draining != nil && saved.Draining.UID == string(pod.UID) {
		return saved.Draining
	}
	return &v1alpha1.DrainingPod{UID: string(pod.UID), Since: v.timestamp()}
}

// restartAt returns when that Pod has drained, or zero while that is not known.
func (v *view) restartAt() time.Time {
	draining := v.drainingPod()
	if draining == nil {
		return time.Time{}
	}
	return decision.PodDrainedAt(draining.Since.Time, v.spec.Replica.Restart.DrainSeconds)
}

// syncRestart deletes it then. Its successor is made as any missing Pod is.
func (v *view) syncRestart() decision.Changes {
	if at := v.restartAt(); at.IsZero() || !v.reached(at) {
		return decision.Changes{}
	}
	return decision.Deleting(v.podToRestart())
}
