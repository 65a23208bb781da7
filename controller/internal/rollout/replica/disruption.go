package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file tells the set when a replica lacks a Pod that it cannot replace at once, as a ReplicaSet would. The
// set then starts a successor. The replica goes on mending itself, in case it is the quicker or there is no other room.

// whyDisrupted says which Pod the cluster or a person has taken from the replica, until a kubelet has admitted another.
func (r *Replica) whyDisrupted() string {
	p := r.placement
	if !p.HasStarted() {
		return ""
	} else if p.HasLostAnchor() {
		return "its anchor has been stopped"
	} else if p.Report == nil { // a new anchor may yet find no node
		return r.saved.Disrupted
	}
	for _, version := range p.Status.Accepted.Versions {
		isDestination := r.spec.Step != nil && r.spec.Step.To == version.Name
		if p.HasLostMember(version.Name) && (!p.IsIdle(version.Name) || isDestination) {
			if why := cmp.Or(r.saved.Disrupted, p.WhyNodeIsUnfit(version.Name), r.whyNotReplacedYet(version.Name)); why != "" {
				return why
			}
		}
	}
	return ""
}

// whyNotReplacedYet names a version's Pod that someone else has deleted, if the next must wait for it to exit.
func (r *Replica) whyNotReplacedYet(version string) string {
	p := r.placement
	if pods := p.Members[version]; len(pods) > 0 && len(p.ActiveMembers(version)) == 0 {
		if last := pods[len(pods)-1]; !p.Policy.StartsBesideStopping && !p.IsIdle(version) && !r.isToRestart(last) {
			return fmt.Sprintf("the Pod %s has been deleted", last.Name)
		}
	}
	return ""
}

// exitWait is how long an application is given to exit, after its preStop sleep, before a successor is worth its cost.
const exitWait = 5 * time.Second

// whyHeldUp names a retired revision's Pod that is slow to exit, if that revision is wanted again or its room is.
// A replica that starts the next Pod beside it has its anchor grow instead.
func (r *Replica) whyHeldUp() string {
	p := r.placement
	if p.Policy.StartsBesideStopping || p.Report == nil || r.spec.State != v1alpha1.ReplicaServing {
		return ""
	}
	for _, pod := range p.AllMembers() {
		version := objects.VersionOf(pod)
		isAccepted := plan.Version(p.Status.Accepted.Versions, version) != nil
		isWantedAgain := isAccepted && !p.HasRun(version) && !slices.Contains(r.spec.Retiring, version)
		mayHoldRoom := !isAccepted && !r.isMeasured() && p.Report.Problem != ""
		if objects.IsTerminating(pod) && (isWantedAgain || mayHoldRoom) &&
			p.Clock.Reached(objects.DeletedAt(pod).Add(time.Duration(objects.PreStopSeconds(p.PolyPod))*time.Second+exitWait)) {
			return fmt.Sprintf("the Pod %s is slow to exit, and the release would have to wait for it", pod.Name)
		}
	}
	return ""
}
