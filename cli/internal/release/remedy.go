package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/plan"
)

// This file says what to do about a wait that may never end by itself.

// command returns a command line for the resource, in quotes.
type command func(verb string, flags ...string) string

// remedy words what to do.
type remedy func(run command) string

// remedy returns nil unless one of a set's replicas tells of such a wait.
func (r Resource) remedy() remedy {
	if r.Set == nil {
		return nil
	} else if replacing := r.condition(v1alpha1.ConditionReplacing); replacing.Reason == v1alpha1.ReasonNoRoomForSuccessor {
		return func(command) string { return r.remedyForNoRoom(replacing.Message) }
	}
	wanted := plan.Revisions(r.Set)
	for _, p := range r.PolyPods {
		asked, said := cmp.Or(p.Spec.Replica, &v1alpha1.Replica{}), cmp.Or(p.Status.Replica, &v1alpha1.ReplicaStatus{})
		if asked.State == v1alpha1.ReplicaLeaving || len(asked.SpreadTo) > 0 {
			continue
		} else if said.NoRoom != "" {
			return func(command) string {
				return "Add a node, make room on one, or raise the quota. The cluster says: " + said.NoRoom
			}
		}
		for _, revision := range said.Versions {
			if revision.Reason != "" && plan.Version(wanted, revision.Name) != nil { // a release is taking any other away
				return func(run command) string { return r.remedyFor(revision, run) }
			}
		}
	}
	return nil
}

// remedyForNoRoom names every node that is short, as the set's own message tells of one replica at a time.
func (r Resource) remedyForNoRoom(why string) string {
	var short []string
	for _, p := range r.PolyPods {
		if p.Status.Replica != nil && p.Status.Replica.CannotResize != "" {
			short = append(short, p.Status.Node)
		}
	}
	remedy := "Make room for a successor"
	if slices.Sort(short); len(short) > 0 {
		remedy = fmt.Sprintf("Make room for the replicas to grow on %s, or for their successors", strings.Join(slices.Compact(short), ", "))
	}
	if strings.Contains(r.condition(v1alpha1.ConditionReady).Message, why) {
		return remedy + ". The message says how much."
	}
	return remedy + ": " + why
}

func (r Resource) remedyFor(revision v1alpha1.ReplicaVersion, run command) string {
	orGoBack := ""
	if len(r.Set.Status.Revisions) > len(r.Spec().Versions) && plan.HistoryLimit(r.Set) > 0 {
		orGoBack = fmt.Sprintf(" Or go back with %s.", run("undo"))
	}
	switch revision.Reason {
	case "OOMKilled":
		size := "the memory limit in its template"
		if r.Set.Spec.Template == nil {
			size = "its base.memory"
		}
		return fmt.Sprintf("%s is killed for lack of memory. Raise %s.%s", revision.Name, size, orGoBack)
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return fmt.Sprintf("The image of %s cannot be pulled. Correct its name or the pull secret.%s", revision.Name, orGoBack)
	case corev1.PodReasonUnschedulable:
		return fmt.Sprintf("The Pod of %s cannot be scheduled. Make room for it, or change its template.%s", revision.Name, orGoBack)
	case "Error", "Completed":
		logs := run("logs", "--revision", revision.Name, "--previous")
		return fmt.Sprintf("%s keeps exiting. See why with %s, and fix that.%s", revision.Name, logs, orGoBack)
	}
	return fmt.Sprintf("%s cannot start (%s). Fix what the message names.%s", revision.Name, revision.Reason, orGoBack)
}
