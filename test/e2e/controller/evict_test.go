//go:build e2e

package controller

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// testDisruptionBudget has a budget that could spare either of two members, and then both.
func testDisruptionBudget(t *testing.T, s *shop) {
	s.open(t)
	anchor, before := kube.Get[corev1.Pod](t, s.Cluster, s.ns(), s.Status.Anchor), s.containers(t)
	s.Protect(t, s.ns(), "minAvailable: 1")
	s.WantHeld(t, anchor, "take 2 from the PodDisruptionBudget members")
	s.wantContainers(t, before)

	s.Protect(t, s.ns(), "minAvailable: 0")
	ends := s.WatchEnds(t, s.ns(), map[string]string{v1alpha1.LabelName: s.Name})
	lab.Eventually(t, "the anchor is evicted", func() error { return s.Evict(anchor) })
	ends.WantGraceful(t)
}
