package plan

import (
	"cmp"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file says what the fields of a spec stand for, whether they are given or not.

// Replicas returns a set's spec.replicas.
func Replicas(set *v1alpha1.PolyPodSet) int32 {
	return *cmp.Or(set.Spec.Replicas, new(int32(v1alpha1.DefaultSetReplicas)))
}

// DrainSeconds returns a set's spec.handover.drainSeconds.
func DrainSeconds(set *v1alpha1.PolyPodSet) int32 {
	return *cmp.Or(set.Spec.Handover.DrainSeconds, new(int32(v1alpha1.DefaultSetDrainSeconds)))
}

// HistoryLimit returns a set's spec.revisionHistoryLimit.
func HistoryLimit(set *v1alpha1.PolyPodSet) int {
	return int(*cmp.Or(set.Spec.RevisionHistoryLimit, new(int32(v1alpha1.DefaultRevisionHistoryLimit))))
}

// Checks returns a set's spec.checks, with their time.
func Checks(set *v1alpha1.PolyPodSet) v1alpha1.Checks {
	checks := *cmp.Or(set.Spec.Checks, &v1alpha1.Checks{})
	if len(checks.Metrics) > 0 {
		checks.Seconds = cmp.Or(checks.Seconds, v1alpha1.DefaultCheckSecondsWithMetrics)
	}
	checks.Seconds = cmp.Or(checks.Seconds, v1alpha1.DefaultCheckSeconds)
	return checks
}

// WatchesWhileDraining reports whether a step's check runs while its source drains. One that has
// metrics comes afterwards, so that those cover only a time in which all the step's users had moved.
func WatchesWhileDraining(checks v1alpha1.Checks) bool { return len(checks.Metrics) == 0 }

// SecondsAfterDrain returns how much longer than its drain a step takes if it is checked.
func SecondsAfterDrain(checks v1alpha1.Checks, drainSeconds int32) int32 {
	if WatchesWhileDraining(checks) {
		return max(0, checks.Seconds-drainSeconds)
	}
	return checks.Seconds
}

// DeadlineSeconds returns a set's spec.progressDeadlineSeconds, for ProgressDeadline. A measured set has a Deployment's default.
func DeadlineSeconds(set *v1alpha1.PolyPodSet) int32 {
	if set.Spec.Template != nil {
		return cmp.Or(set.Spec.ProgressDeadlineSeconds, 600)
	}
	return set.Spec.ProgressDeadlineSeconds
}

// ProgressDeadline returns spec.progressDeadlineSeconds.
func ProgressDeadline(seconds int32) time.Duration {
	return time.Duration(cmp.Or(seconds, 300)) * time.Second
}

// IsExternal reports whether a handover has a webhook or a person move the users. The set then
// does not know by itself where they are.
func IsExternal(h v1alpha1.SetHandover) bool { return h.Webhook != nil || h.Manual }

// HasRoutes reports whether a handover weighs the revisions in routes, the set's own or its user's.
func HasRoutes(h v1alpha1.SetHandover) bool { return h.Route != nil || len(h.RouteRefs) > 0 }

// IsOneStep reports whether a handover has only plain Services, which are switched together and
// cannot weigh revisions.
func IsOneStep(h v1alpha1.SetHandover) bool { return !HasRoutes(h) && !IsExternal(h) }
