package placement

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// MayPlaceAgain reports whether a member that started without the agent, as after a reboot, is to be restarted for that.
func (p *Placement) MayPlaceAgain(pod *corev1.Pod) bool {
	return p.Instance(pod).Placeable && p.CheckHeartbeat() == nil && (p.Policy.RestartsUnplaced || p.IsIdle(objects.VersionOf(pod)))
}

// syncMembers gives each accepted version a Pod and a Service, and takes those of any other version away.
func (p *Placement) syncMembers() (changes decision.Changes) {
	versions := p.Status.Accepted.Versions
	for _, pod := range p.AllMembers() {
		if plan.Version(versions, objects.VersionOf(pod)) == nil {
			changes = changes.And(decision.Deleting(pod))
		}
	}
	changes = changes.And(p.Policy.Services.DeleteUnwanted())
	surging := surge{p}.next()
	for _, version := range versions {
		changes = changes.And(p.syncVersion(&version, version.Name == surging))
	}
	return changes
}

// syncVersion is syncMembers for one version, which gets a second Pod if it surges.
func (p *Placement) syncVersion(version *v1alpha1.Version, surges bool) (changes decision.Changes) {
	member, err := objects.Member(p.PolyPod, version, p.Status.Anchor, p.Surroundings)
	if err != nil { // the conditions tell of it
		return changes
	}
	changes = decision.Deleting(surge{p}.supersededPods(version.Name)...)
	hasRoom := p.Policy.HasRoom == nil || p.Policy.HasRoom(version.Name)
	mayStart := hasRoom && p.HoldsBudget() && p.checkHooks() == nil && p.Version(version.Name) != nil
	for _, pod := range p.ActiveMembers(version.Name) {
		// Only a Pod that was restored from a backup can be meant for another node.
		node := objects.NodeOf(pod)
		isMisplaced := node != "" && p.Status.Node != "" && node != p.Status.Node
		switch {
		case !p.hasAcceptedTemplate(pod), isMisplaced, objects.IsTerminal(pod) && p.history().mayReplace(pod), p.MayPlaceAgain(pod):
			changes = changes.And(decision.Deleting(pod))
		case objects.Gated(pod) && mayStart:
			ungated := pod.DeepCopy()
			objects.Ungate(ungated, p.Anchor)
			changes = changes.And(decision.Updating("", pod, ungated))
		}
	}
	missing, repair := p.Policy.Services.Sync(member)
	if (len(p.claimants(version.Name)) == 0 && hasRoom || surges) && !p.Policy.StartsNothing {
		missing = append(missing, member)
	}
	if len(missing) > 0 {
		// A quota may not have seen yet that the anchor has made room.
		changes.Create = []decision.Batch{{Name: "version " + version.Name, Objects: missing, MayBeOverQuota: p.Policy.HasRoom != nil}}
	}
	return changes.And(repair)
}

func (p *Placement) hasAcceptedTemplate(pod *corev1.Pod) bool {
	version := plan.Version(p.Status.Accepted.Versions, objects.VersionOf(pod))
	return version != nil && objects.HashOf(pod) == objects.Hash(version.Template)
}
