package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file carries out "resize: Restart". The agent marks an instance as
// outdated and reserves room for its replacement.

// replacing reports whether a version has two Pods, or needs another.
func (s *pass) replacing(version string) bool {
	pods := s.members[version]
	return len(pods) > 1 || len(pods) == 1 && s.instance(pods[0]).Outdated
}

// idle reports whether a version can do without a Pod for a while.
func (s *pass) idle(version string) bool {
	order := s.status.Order
	receiving := order != nil && order.To == version && order.Phase != v1alpha1.PhaseGrowing && order.Phase != v1alpha1.PhaseAborting
	return s.versionStatus(version).Users == 0 && !receiving
}

// needsSurge reports whether it is a version's turn to start a replacement
// beside its Pod. The formulas allow one such pair at a time, and growing
// before shrinking.
func (s *pass) needsSurge(version string) bool {
	if pods := s.members[version]; len(pods) != 1 || leaving(pods[0]) || !s.replacing(version) {
		return false
	}
	for other, pods := range s.members {
		if len(pods) > 1 || s.growing(other) && !s.growing(version) {
			return false
		}
	}
	return true
}

// growing reports whether a version awaits a replacement that is larger.
func (s *pass) growing(version string) bool {
	v := s.versionStatus(version)
	if v == nil || !s.replacing(version) {
		return false
	}
	// It is charged both its old size and its new one.
	return 2*v.Desired.CPU.MilliValue() > v.Allocated.CPU.MilliValue() || 2*v.Desired.Memory.Value() > v.Allocated.Memory.Value()
}

// superseded returns the Pods of a version that can go now.
func (s *pass) superseded(version string) []*corev1.Pod {
	pods := s.staying(version)
	outdated := func(pod *corev1.Pod) bool { return s.instance(pod).Outdated }
	if len(pods) == 1 && outdated(pods[0]) && s.idle(version) {
		return pods
	}
	if len(pods) < 2 {
		return nil
	}
	// After an abort the older Pod is the one to keep.
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return s.instance(pod).Running && !outdated(pod) }); i >= 0 {
		keep, serves := pods[i], s.serves(pods[i])
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod == keep || ready(pod) && !serves })
	}
	switch order := s.status.Order; {
	case order != nil && order.To == version && order.ID != s.status.Report.Begun && s.overdue(pods[1]):
		return pods[1:] // it holds room that the order waits for
	case !outdated(pods[1]):
		return nil
	// The size has changed again, and one must make way for a third.
	case ready(pods[0]):
		return pods[1:]
	}
	return pods[:1]
}
