package release

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file finds the signs that a status is out of date, as only the controller writes its conditions.

// StateControllerAway takes the place of the Ready condition's reason while nobody keeps that up to date.
const StateControllerAway = "ControllerAway"

// Heartbeat is what the controller's Lease in a namespace says. The zero value is for a namespace that has none yet.
type Heartbeat struct {
	Renewed time.Time
	Lasts   time.Duration
}

// whyAway says that the controller is away, if its Lease has expired.
func (r Resource) whyAway(now time.Time) string {
	if beat := r.Heartbeat; beat.Renewed.IsZero() || now.Before(beat.Renewed.Add(beat.Lasts)) {
		return ""
	}
	why := fmt.Sprintf("PolyPod's controller is away, so no Pod is replaced and no release goes on; it was last heard from at %s",
		r.Heartbeat.Renewed.UTC().Format(time.RFC3339))
	if missing := r.missingPod(); missing != "" {
		why += ", and " + missing
	}
	return why
}

// missingPod names a revision that has users, and of which a node reports no container. The nodes report without the controller.
func (r Resource) missingPod() string {
	isRunning := func(instance v1alpha1.Instance) bool { return instance.Running }
	for _, p := range r.PolyPods {
		isServing := cmp.Or(p.Spec.Replica, &v1alpha1.Replica{State: v1alpha1.ReplicaServing}).State == v1alpha1.ReplicaServing
		for _, version := range p.Status.Versions {
			if isServing && version.Users > 0 && !slices.ContainsFunc(version.Instances, isRunning) {
				return fmt.Sprintf("%s has no running Pod on %s", version.Name, p.Status.Node)
			}
		}
	}
	return ""
}
