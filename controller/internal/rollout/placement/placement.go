// Package placement puts a PolyPod on a node, and keeps it there. It makes the anchor and the
// members for the accepted versions, replaces those that fail, and tells how they are doing. It
// knows nothing of releases, and does the same for a lone PolyPod and for a set's replica.
package placement

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/ownership"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
)

// Inputs are all that a Placement depends on.
type Inputs struct {
	PolyPod *v1alpha1.PolyPod
	// Status takes the place of the PolyPod's own, which is as it was last saved.
	Status v1alpha1.Status
	World
	Policy Policy
	Clock  *decision.Clock
	// NewID is 12 random characters, for the name of an anchor or the id of an order.
	NewID string
}

// World is what has been observed of a PolyPod's Pods and its node.
type World struct {
	// Pods are those with the PolyPod's label, whoever owns them.
	Pods []*corev1.Pod
	// EndpointsSince has the Pods that are ready endpoints of their Services, and when each was first seen to be.
	EndpointsSince map[types.UID]time.Time
	// LastHeartbeat is when the node role on status.node was last heard from.
	LastHeartbeat time.Time
	Installation  objects.Installation
	// Surroundings are read only when a decision asks for them.
	Surroundings objects.Surroundings
}

// Policy is what a placement leaves to the PolyPod that it is for.
type Policy struct {
	Services Services
	// IsOutOfServices is set while no Service is to lead to the members, so that none is waited for.
	IsOutOfServices bool
	// StartsAllOrNone has the first anchor made together with all the members and their Services, or not at all.
	StartsAllOrNone bool
	// NeedsAllVersions has the anchor move for any version that cannot follow it, even for one with no users.
	NeedsAllVersions bool
	// RebuildsWhenStranded has the anchor move once its node can no longer run a version that has users.
	RebuildsWhenStranded bool
	// RestartsUnplaced has a member that has users restarted if it runs outside the anchor's cgroup.
	RestartsUnplaced bool
	// MinReady is how long a member must have been Ready before users move to it.
	MinReady time.Duration
	// HasRoom, if set, reports whether a version's Pod may be made and started yet.
	HasRoom func(version string) bool
	// AnchorMustWait is set while it is not yet settled what a new anchor is to request.
	AnchorMustWait bool
	// StartsBesideStopping is set if the agent places a version's next Pod before the last has exited.
	StartsBesideStopping bool
	// StartsNothing is set once the PolyPod has only to drain, so that no Pod is replaced.
	StartsNothing bool
}

// Placement is a PolyPod on one node: an anchor that holds the budget, the members beneath it, and
// what the node has said of them. A rebuild ends one placement and begins another.
type Placement struct {
	Inputs
	// OwnPods are those of this and of earlier placements, oldest first.
	OwnPods []*corev1.Pod
	// Anchor is nil if there is no such Pod, yet or any more.
	Anchor *corev1.Pod
	// Members are by version, oldest first, and include those that are being deleted.
	Members map[string][]*corev1.Pod
	// Report is the status's, and nil until the agent has the PolyPod under this anchor.
	Report *v1alpha1.Report

	owner ownership.Owner
}

// New returns the placement that a status names.
func New(in Inputs) *Placement {
	p := &Placement{Inputs: in, Members: map[string][]*corev1.Pod{}, owner: ownership.Owner(objects.OwnerReference(in.PolyPod))}
	p.OwnPods = slices.DeleteFunc(slices.Clone(in.Pods), func(pod *corev1.Pod) bool {
		isToAdopt := IsOrphan(pod) && objects.HasOwnName(pod)
		return objects.AnchorOf(pod) == "" || !p.owner.Controls(pod) && !isToAdopt
	})
	slices.SortFunc(p.OwnPods, objects.OldestFirst)
	for _, pod := range p.OwnPods {
		switch version := objects.VersionOf(pod); {
		case objects.AnchorOf(pod) != in.Status.Anchor:
			// It is of an earlier placement.
		case objects.IsAnchor(pod):
			p.Anchor = pod
		default:
			p.Members[version] = append(p.Members[version], pod)
		}
	}
	if report := &p.Status.Report; p.IsAnchored() && report.Anchor == in.Status.Anchor && len(report.Conditions) > 0 {
		p.Report = report
	}
	return p
}

// IsOrphan reports whether an object may have been made for a PolyPod of this name that was then deleted without it.
func IsOrphan(object client.Object) bool {
	return ownership.IsOrphan(object) && objects.HashOf(object) != ""
}

// HasStarted reports whether a node has ever reported counts.
func (p *Placement) HasStarted() bool { return p.Status.Accepted != nil && len(p.Status.Versions) > 0 }

// Counts returns the users that each version has, leaving out any open step.
func (p *Placement) Counts() convert.Counts { return document.StatusCounts(&p.Status) }

// UsersMayHaveMoved reports whether there is an order, and it is past the phase in which an edit can abort it.
func UsersMayHaveMoved(order *v1alpha1.Order) bool {
	late := []v1alpha1.Phase{v1alpha1.PhaseHandingOver, v1alpha1.PhaseDraining, v1alpha1.PhaseCommitting}
	return order != nil && slices.Contains(late, order.Phase)
}

// IsIdle reports whether a version has no users, and so can do without a Pod for a while.
func (p *Placement) IsIdle(version string) bool {
	return p.Counts()[version] == 0 && (!UsersMayHaveMoved(p.Status.Order) || p.Status.Order.To != version)
}

// IsAnchored reports whether there is an anchor that is not ending.
func (p *Placement) IsAnchored() bool {
	return p.Anchor != nil && !objects.IsTerminating(p.Anchor) && !objects.IsTerminal(p.Anchor)
}

// HoldsBudget reports whether the agent would place a member under this anchor, and not under an
// earlier one that is still on the node. The kubelet names a Pod's cgroup after its UID, with
// underscores for dashes under systemd.
func (p *Placement) HoldsBudget() bool {
	return p.Report != nil && meta.IsStatusConditionTrue(p.Report.Conditions, v1alpha1.ConditionAnchored) &&
		strings.Contains(strings.ReplaceAll(p.Status.Cgroup, "_", "-"), string(p.Anchor.UID))
}

// AllMembers returns the members of all versions.
func (p *Placement) AllMembers() (pods []*corev1.Pod) {
	for _, version := range slices.Sorted(maps.Keys(p.Members)) {
		pods = append(pods, p.Members[version]...)
	}
	return pods
}

// ActiveMembers returns a version's Pods that are not being deleted.
func (p *Placement) ActiveMembers(version string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.Members[version]), objects.IsTerminating)
}

// claimants returns the Pods that have a version's place on the node, or wait for it.
func (p *Placement) claimants(version string) []*corev1.Pod {
	if p.Policy.StartsBesideStopping {
		return p.ActiveMembers(version)
	}
	return p.Members[version]
}

// onlyMember returns a version's Pod, if it has just one and that is not being deleted.
func (p *Placement) onlyMember(version string) *corev1.Pod {
	if pods := p.claimants(version); len(pods) == 1 && !objects.IsTerminating(pods[0]) {
		return pods[0]
	}
	return nil
}

// Version returns what the node has reported of a version, or nil.
func (p *Placement) Version(name string) *v1alpha1.VersionStatus {
	i := slices.IndexFunc(p.Status.Versions, func(v v1alpha1.VersionStatus) bool { return v.Name == name })
	if p.Report == nil || i < 0 {
		return nil
	}
	return &p.Status.Versions[i]
}

// Instance returns what the node has reported of a member. It is the zero value if the member has no container.
func (p *Placement) Instance(pod *corev1.Pod) v1alpha1.Instance {
	if version := p.Version(objects.VersionOf(pod)); version != nil {
		for _, instance := range version.Instances {
			if instance.PodUID == string(pod.UID) {
				return instance
			}
		}
	}
	return v1alpha1.Instance{}
}
