package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file looks for another node when a member cannot follow its anchor. The anchor has the
// templates' constraints, but it cannot stand for a sidecar's requests, which an injector may
// add, or for a device. Only the scheduler knows of those, and only once the member exists.

const (
	// schedulingWait is how long an unschedulable member waits for its anchor's node.
	schedulingWait = 30 * time.Second
	// searchPause is how long an anchor waits for a node that has not been tried, such as one
	// that an autoscaler adds. All nodes are then tried again.
	searchPause = time.Minute
	maxTried    = 50
)

// hasWaitedForNode reports whether a member is unschedulable, and has been for long enough.
func (p *Placement) hasWaitedForNode(pod *corev1.Pod) bool {
	return isUnschedulable(pod) && p.Clock.Reached(unscheduledSince(pod).Add(schedulingWait))
}

// UnschedulableMember returns a version's only Pod, if that has waited for the node in vain.
func (p *Placement) UnschedulableMember(version string) *corev1.Pod {
	if pod := p.onlyMember(version); pod != nil && !isPreempting(pod) && p.hasWaitedForNode(pod) {
		return pod
	}
	return nil
}

// Misfit returns a member for whose sake the anchor is to move, or nil. That stops all
// versions, so it is done only while none serves.
func (p *Placement) Misfit() (member *corev1.Pod) {
	if !p.IsAnchored() || p.Status.Accepted == nil {
		return nil
	}
	for _, version := range p.Status.Accepted.Versions {
		if p.IsIdle(version.Name) && !p.Policy.NeedsAllVersions {
			continue
		}
		if pod := p.UnschedulableMember(version.Name); pod != nil {
			member = pod
		} else if p.hasScheduledMember(version.Name) && !p.Policy.NeedsAllVersions {
			return nil
		}
	}
	if member != nil && p.HasRun(objects.VersionOf(member)) { // it is stranded
		return nil
	}
	return member
}

func (p *Placement) hasScheduledMember(version string) bool {
	return slices.ContainsFunc(p.claimants(version), isScheduled)
}

// updatedSearch returns the status's search, with what the placement's Pods now show.
func (p *Placement) updatedSearch() *v1alpha1.NodeSearch {
	search := p.Status.Search
	if member := p.Misfit(); member != nil && !p.hasTriedNode() {
		next := &v1alpha1.NodeSearch{Tried: []string{p.Status.Node}, Why: notReady(member).Error()}
		if search != nil {
			next.Tried = slices.Concat(search.Tried[max(0, len(search.Tried)+1-maxTried):], next.Tried)
		}
		return next
	}
	if search == nil || !p.IsAnchored() {
		return search
	}
	hasFoundNode := !slices.ContainsFunc(p.Status.Accepted.Versions, func(v v1alpha1.Version) bool { return !p.hasScheduledMember(v.Name) })
	if hasFoundNode || isUnschedulable(p.Anchor) && p.Clock.Reached(unscheduledSince(p.Anchor).Add(searchPause)) {
		return nil
	}
	return search
}

// hasTriedNode reports whether the search has given up the anchor's node.
func (p *Placement) hasTriedNode() bool {
	return p.Status.Search != nil && slices.Contains(p.Status.Search.Tried, p.Status.Node)
}

// isOutdatedAnchor reports whether the anchor has no node, and was made from other constraints
// than the next would be, which may suit a node.
func (p *Placement) isOutdatedAnchor() bool {
	avoidsOtherNodes := p.Anchor.Annotations[objects.AnnotationAvoids] != objects.Avoids(p.Status.Search)
	return !isScheduled(p.Anchor) && (avoidsOtherNodes || objects.HashOf(p.Anchor) != objects.AnchorHash(p.PolyPod))
}

// WhyNoNode returns what the scheduler has said of an anchor that no node takes, if there is one.
func (p *Placement) WhyNoNode() string {
	if !p.IsAnchored() || !isUnschedulable(p.Anchor) || isPreempting(p.Anchor) {
		return ""
	}
	return p.withSearchNote(objects.PodCondition(p.Anchor, corev1.PodScheduled).Message)
}

// withSearchNote adds to a message about the anchor why it avoids some nodes.
func (p *Placement) withSearchNote(message string) string {
	if search := p.Status.Search; search != nil && message != "" {
		return message + " It has left " + search.Tried[len(search.Tried)-1] + ", where " + search.Why
	}
	return message
}
