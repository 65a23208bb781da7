package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/sizing"
)

// IsReplacing reports whether a version has two Pods, or needs another.
func (p *Placement) IsReplacing(version string) bool {
	pods := p.claimants(version)
	return len(pods) > 1 || len(pods) == 1 && p.Instance(pods[0]).Outdated
}

// surge carries out "resize: Restart". The agent marks an instance as outdated and reserves room
// for its replacement, which starts beside it.
type surge struct{ placement *Placement }

// isGrowing reports whether a version awaits a replacement that is larger.
func (s surge) isGrowing(version string) bool {
	v := s.placement.Version(version)
	if v == nil || !s.placement.IsReplacing(version) {
		return false
	}
	// It is allocated both its old size and its new one.
	return 2*v.Desired.CPU.MilliValue() > v.Allocated.CPU.MilliValue() || 2*v.Desired.Memory.Value() > v.Allocated.Memory.Value()
}

// next returns the version whose turn it is to start a replacement beside its Pod, if any. The
// formulas allow one such pair at a time, and growing before shrinking. But growth that has no
// room yet must wait for the shrink.
func (s surge) next() (next string) {
	p := s.placement
	for _, version := range p.Status.Accepted.Versions {
		name, pods := version.Name, p.Members[version.Name]
		switch {
		case len(pods) > 1:
			return ""
		case !p.IsReplacing(name):
			// It has its size.
		case objects.IsTerminating(pods[0]) || p.IsIdle(name): // it is replaced with no surge, and goes first
			if s.isGrowing(name) {
				return ""
			}
		case s.hasRoom(name) && (next == "" || s.isGrowing(name) && !s.isGrowing(next)):
			next = name
		}
	}
	return next
}

// holdsUpGrowth reports whether a version's replacement must make way for another's. An edit can
// call for growth after a shrinking replacement has been made. The agent then starts that only
// after the growing one, which waits for its own turn.
func (s surge) holdsUpGrowth(version string) bool {
	p := s.placement
	return !s.isGrowing(version) && slices.ContainsFunc(p.Status.Accepted.Versions, func(other v1alpha1.Version) bool {
		return len(p.Members[other.Name]) == 1 && s.isGrowing(other.Name) && !p.IsIdle(other.Name) && s.hasRoom(other.Name)
	})
}

// hasRoom reports whether a version's replacement fits beside all that runs.
func (s surge) hasRoom(version string) bool {
	status := s.placement.Status
	room := sizing.OfStatus(s.placement.PolyPod.Spec.Budget, status.Accepted).Model().Available()
	take := func(size v1alpha1.Resources) {
		room = room.Minus(costmodel.Resources{MilliCPU: size.CPU.MilliValue(), MemoryBytes: size.Memory.Value()})
	}
	for _, other := range status.Versions {
		if other.Name == version || len(other.Instances) == 0 {
			take(other.Desired)
		}
		for _, instance := range other.Instances {
			take(instance.Limits)
		}
	}
	return room.MilliCPU >= 0 && room.MemoryBytes >= 0
}

// supersededPods returns the Pods of a version that can go now.
func (s surge) supersededPods(version string) []*corev1.Pod {
	p := s.placement
	pods := p.ActiveMembers(version)
	isOutdated := func(pod *corev1.Pod) bool { return p.Instance(pod).Outdated }
	if len(pods) == 1 && isOutdated(pods[0]) && p.IsIdle(version) {
		return pods
	}
	if len(pods) < 2 {
		return nil
	}
	// After an abort the older Pod is the one to keep.
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return p.Instance(pod).Running && !isOutdated(pod) }); i >= 0 {
		keep, isReachable := pods[i], p.CheckReachable(pods[i]) == nil
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod == keep || objects.IsReady(pod) && !isReachable })
	}
	order := p.Status.Order
	orderAwaitsRoom := order != nil && order.To == version && order.ID != p.Status.Report.Begun
	switch {
	case orderAwaitsRoom && p.isUnreadyPastDeadline(pods[1]), !p.Instance(pods[1]).Running && s.holdsUpGrowth(version):
		return pods[1:]
	case !isOutdated(pods[1]):
		return nil
	case objects.IsReady(pods[0]): // the size has changed again, and one Pod must make way for a third
		return pods[1:]
	}
	return pods[:1]
}
