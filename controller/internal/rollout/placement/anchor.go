package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/semantic"
)

// This file begins and ends placements. An anchor is created first, and named in
// the status once it is seen. One that a crash or a deleted PolyPod left behind
// is thus taken up in the same way as any other.

const (
	// emptyAnchorWait is how long an anchor whose members have gone is given to exit.
	emptyAnchorWait = 10 * time.Second
	// kubeletWait is how long a Pod may outlast its grace period before it shows that no kubelet answers.
	kubeletWait = 10 * time.Second
	// otherBudget takes the place of the hash of an adopted anchor that holds another budget.
	otherBudget = "other-budget"
)

// nextAnchor returns the anchor that is to take the place of one that has ended, or nil.
func (p *Placement) nextAnchor() *corev1.Pod {
	if p.IsAnchored() {
		return nil
	}
	for _, pod := range slices.Backward(p.OwnPods) {
		if objects.IsAnchor(pod) && pod.Name != p.Status.Anchor && !objects.IsTerminating(pod) {
			return pod
		}
	}
	return nil
}

// Update returns the status with the anchor, its node and the history of the Pods brought up to date.
func (p *Placement) Update() (status v1alpha1.Status, events []decision.Event) {
	status, anchor := p.Status, p.Anchor
	if next := p.nextAnchor(); next != nil {
		if status.Anchor != "" {
			event := decision.Normal(v1alpha1.EventRebuilding, "anchor %s replaces %s, with %s", next.Name, status.Anchor, status.Users)
			events = append(events, event)
		}
		anchor, status.Anchor, status.Node = next, next.Name, ""
	}
	if anchor != nil && isScheduled(anchor) && status.Node == "" {
		status.Node = anchor.Spec.NodeName
		events = append(events, decision.Normal(v1alpha1.EventScheduled, "anchor %s is on %s", anchor.Name, status.Node))
	}
	status.History, status.Search = p.updatedHistory(status.Anchor != p.Status.Anchor), p.updatedSearch()
	return status, events
}

// Sync returns the writes that make the Pods and their Services match the accepted spec.
func (p *Placement) Sync() (decision.Changes, []decision.Event) {
	if p.Status.Accepted == nil || p.nextAnchor() != nil {
		return decision.Changes{}, nil
	}
	if adoptions := p.adoptPods().And(p.Policy.Services.Adopt()); !adoptions.Empty() {
		return adoptions, nil
	}
	changes := p.deleteLeftovers()
	switch {
	case !p.IsAnchored():
		return changes.And(p.rebuild()), nil
	case p.isOutdatedAnchor(), objects.HashOf(p.Anchor) == otherBudget:
		return changes.And(decision.Deleting(p.Anchor)), nil
	}
	if why := p.whyLeaveNode(); why != "" {
		return changes.And(decision.Deleting(p.Anchor)), []decision.Event{decision.Warning(v1alpha1.EventMemberCannotRun, "%s", why)}
	}
	return changes.And(p.syncMembers()), nil
}

// whyLeaveNode says which member makes the anchor give up its node now, if any does.
func (p *Placement) whyLeaveNode() string {
	if pod := p.Misfit(); pod != nil && p.hasTriedNode() {
		return fmt.Sprintf("%s cannot start on %s, so the anchor moves: %v", objects.VersionOf(pod), p.Status.Node, notReady(pod))
	}
	for _, version := range p.Status.Accepted.Versions {
		if pod := p.StrandedMember(version.Name); pod != nil && p.Policy.RebuildsWhenStranded {
			return fmt.Sprintf("%s cannot run on %s any more, so the PolyPod is rebuilt: %v", version.Name, p.Status.Node, notReady(pod))
		}
	}
	return ""
}

// adoptPods takes over what an earlier PolyPod of this name has left. The adoption of an anchor
// for another budget also marks it to be replaced.
func (p *Placement) adoptPods() (changes decision.Changes) {
	hasOurSize := func(c corev1.Container) bool {
		return p.PolyPod.Spec.Measured != nil || semantic.Equal(c.Resources.Limits, objects.AnchorResources(p.PolyPod).Limits)
	}
	for _, pod := range p.OwnPods {
		if p.owner.Controls(pod) {
			continue
		}
		adopted := pod.DeepCopy()
		if objects.IsAnchor(pod) && !slices.ContainsFunc(pod.Spec.Containers, hasOurSize) {
			adopted.Annotations[objects.AnnotationHash] = otherBudget
		}
		changes = changes.And(p.owner.Update("the Pod "+pod.Name, pod, adopted))
	}
	return changes
}

// deleteLeftovers deletes the Pods of earlier placements.
func (p *Placement) deleteLeftovers() (changes decision.Changes) {
	for _, pod := range p.OwnPods {
		isMember := func(other *corev1.Pod) bool { return other != pod && objects.AnchorOf(other) == pod.Name }
		if objects.IsAnchor(pod) && objects.IsTerminating(pod) && !slices.ContainsFunc(p.OwnPods, isMember) {
			changes = changes.And(p.hurry(pod))
		} else if objects.AnchorOf(pod) != p.Status.Anchor {
			changes = changes.And(decision.Deleting(pod))
		}
	}
	return changes
}

// hurry cuts short the deletion of an anchor whose members have gone. It would wait
// for the agent to say so, which may be dead. A kubelet ignores a shorter grace
// period once it is stopping a container, so that only sets the time at which the
// Pod is removed by force. It holds nothing by then.
func (p *Placement) hurry(anchor *corev1.Pod) decision.Changes {
	if !p.owner.Controls(anchor) {
		return p.owner.AdoptTerminating("the Pod "+anchor.Name, anchor)
	}
	grace := *cmp.Or(anchor.DeletionGracePeriodSeconds, new(int64(0)))
	excess := int64((anchor.DeletionTimestamp.Sub(p.Clock.Now()) - emptyAnchorWait) / time.Second)
	switch {
	case grace > 0 && p.Clock.Reached(anchor.DeletionTimestamp.Time):
		return decision.Changes{Delete: []decision.Deletion{{Object: anchor, GraceSeconds: new(int64(0))}}}
	case grace > 1 && excess > 0:
		return decision.Changes{Delete: []decision.Deletion{{Object: anchor, GraceSeconds: new(max(1, grace-excess))}}}
	}
	return decision.Changes{}
}

// rebuild stops what is left of the placement, and makes a new anchor once its
// members have gone, or their node has.
func (p *Placement) rebuild() decision.Changes {
	members := p.AllMembers()
	stops := decision.Deleting(members...)
	if p.Anchor != nil && !objects.IsTerminating(p.Anchor) {
		if !p.history().mayReplace(p.Anchor) {
			return decision.Changes{}
		}
		stops = stops.And(decision.Deleting(p.Anchor))
	}
	isStopping := func(pod *corev1.Pod) bool { return !p.Clock.Reached(pod.DeletionTimestamp.Add(kubeletWait)) }
	if !stops.Empty() || slices.ContainsFunc(members, isStopping) || p.Policy.AnchorMustWait || p.Policy.StartsNothing {
		return stops
	}
	return decision.Creating(p.anchorBatch())
}

// anchorBatch makes an anchor. If that comes with the members, it comes last, so that nothing runs until
// everything has been admitted. In a rebuild, a version that is rejected must not keep the others down.
func (p *Placement) anchorBatch() decision.Batch {
	batch, name := decision.Batch{Name: "anchor"}, objects.AnchorName(p.PolyPod.Name, p.NewID)
	if p.Policy.Services.AreLeftOver() {
		batch = decision.Batch{Name: "anchor beside a deleted PolyPod", MayBeRejected: true}
	} else if p.Anchor != nil { // a quota counts the old anchor until it has gone
		batch = decision.Batch{Name: "anchor beside " + p.Anchor.Name, MayBeRejected: true}
	}
	if p.Policy.StartsAllOrNone && p.Status.Anchor == "" {
		for _, version := range p.Status.Accepted.Versions {
			if member, err := objects.Member(p.PolyPod, &version, name, p.Surroundings); err == nil { // the conditions tell of an error
				missing, _ := p.Policy.Services.Sync(member)
				batch.Objects = append(append(batch.Objects, missing...), member)
			}
		}
	}
	batch.Objects = append(batch.Objects, objects.Anchor(p.PolyPod, name, p.Installation, p.Surroundings))
	return batch
}
