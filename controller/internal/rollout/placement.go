package rollout

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// Placement is a PolyPod on one node: an anchor that holds the budget, the
// members beneath it, and what the node has said of them. A rebuild ends one
// placement and begins another.
type Placement struct {
	// Anchor is nil if there is no such Pod, yet or any more.
	Anchor *corev1.Pod
	Node   string
	Budget v1alpha1.Resources
	// Members are by version, oldest first, and include those being deleted.
	Members map[string][]*corev1.Pod
	// Report is nil until the agent has the PolyPod under this anchor.
	Report *NodeReport
}

// NodeReport is the node role's part of the status.
type NodeReport struct {
	v1alpha1.Report
	Cgroup   string
	Versions []v1alpha1.VersionStatus
}

// newPlacement returns the placement that a status names.
func newPlacement(o *Observed, status v1alpha1.Status) Placement {
	p := Placement{Node: status.Node, Budget: o.PolyPod.Spec.Budget, Members: map[string][]*corev1.Pod{}}
	for _, pod := range o.ownPods() {
		switch {
		case objects.AnchorOf(pod) != status.Anchor:
		case objects.IsAnchor(pod):
			p.Anchor = pod
		default:
			p.Members[versionOf(pod)] = append(p.Members[versionOf(pod)], pod)
		}
	}
	if p.isAnchored() && status.Report.Anchor == status.Anchor && len(status.Report.Conditions) > 0 {
		p.Report = &NodeReport{Report: status.Report, Cgroup: status.Cgroup, Versions: status.Versions}
	}
	return p
}

// isOrphan reports whether an object may have been made for a PolyPod of this name that was then
// deleted without it. It may also be somebody's copy, so it is adopted only under a wanted name.
func isOrphan(object client.Object) bool {
	return metav1.GetControllerOf(object) == nil && hashOf(object) != ""
}

func (o *Observed) controls(object client.Object) bool {
	return metav1.IsControlledBy(object, o.PolyPod)
}

func (o *Observed) ownsPod(pod *corev1.Pod) bool {
	return objects.AnchorOf(pod) != "" && (o.controls(pod) || isOrphan(pod) && objects.HasOwnName(pod))
}

func (o *Observed) ownsService(service *corev1.Service) bool {
	accepted, version := o.PolyPod.Status.Accepted, versionOf(service)
	isWanted := accepted != nil && plan.Version(accepted.Versions, version) != nil
	return service.Name == o.PolyPod.Name+"-"+version && (o.controls(service) || isOrphan(service) && isWanted)
}

// ownPods returns the Pods of this and of earlier placements, oldest first.
func (o *Observed) ownPods() []*corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(o.Pods), func(pod *corev1.Pod) bool { return !o.ownsPod(pod) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// ownServices returns the Services, by name.
func (o *Observed) ownServices() []*corev1.Service {
	services := slices.DeleteFunc(slices.Clone(o.Services), func(s *corev1.Service) bool { return !o.ownsService(s) })
	slices.SortFunc(services, func(a, b *corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	return services
}

// service returns a version's Service, or nil.
func (o *Observed) service(version string) *corev1.Service {
	for _, service := range o.ownServices() {
		if versionOf(service) == version {
			return service
		}
	}
	return nil
}

func (p Placement) isAnchored() bool {
	return p.Anchor != nil && !objects.IsTerminating(p.Anchor) && !objects.IsTerminal(p.Anchor)
}

// holdsBudget reports whether the agent would place a member under this anchor,
// and not under an earlier one that is still on the node. The kubelet names a
// Pod's cgroup after its UID, with underscores for dashes under systemd.
func (p Placement) holdsBudget() bool {
	return p.Report != nil && meta.IsStatusConditionTrue(p.Report.Conditions, v1alpha1.ConditionAnchored) &&
		strings.Contains(strings.ReplaceAll(p.Report.Cgroup, "_", "-"), string(p.Anchor.UID))
}

// checkHooks fails while the agent asks new members to wait until it can place them.
func (p Placement) checkHooks() error {
	if p.Report == nil || !meta.IsStatusConditionTrue(p.Report.Conditions, v1alpha1.ConditionAwaitingNRI) {
		return nil
	}
	return errors.New(meta.FindStatusCondition(p.Report.Conditions, v1alpha1.ConditionAwaitingNRI).Message)
}

// allMembers returns the members of all versions.
func (p Placement) allMembers() (pods []*corev1.Pod) {
	for _, version := range slices.Sorted(maps.Keys(p.Members)) {
		pods = append(pods, p.Members[version]...)
	}
	return pods
}

// pods returns the members, and then the anchor.
func (p Placement) pods() []*corev1.Pod {
	if p.Anchor == nil {
		return p.allMembers()
	}
	return append(p.allMembers(), p.Anchor)
}

// activePods returns a version's Pods that are not being deleted.
func (p Placement) activePods(version string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.Members[version]), objects.IsTerminating)
}

// version returns what the node has reported of a version, or nil.
func (p Placement) version(name string) *v1alpha1.VersionStatus {
	if p.Report == nil {
		return nil
	}
	if i := slices.IndexFunc(p.Report.Versions, func(v v1alpha1.VersionStatus) bool { return v.Name == name }); i >= 0 {
		return &p.Report.Versions[i]
	}
	return nil
}

// instance returns what the node has reported of a member. It is the zero value
// if the member has no container.
func (p Placement) instance(pod *corev1.Pod) v1alpha1.Instance {
	if v := p.version(versionOf(pod)); v != nil {
		for _, instance := range v.Instances {
			if instance.PodUID == string(pod.UID) {
				return instance
			}
		}
	}
	return v1alpha1.Instance{}
}
