//go:build e2e

package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// testSlowStart has green start with 50m of a budget that is idle, and work for 2 s of CPU time before it serves.
func testSlowStart(t *testing.T, s *shop) {
	s.Spec.CPULending = v1alpha1.CPULendingIdle
	green := &s.Spec.Versions[1]
	retemplate(green, "localhost/polypod-shop:0.2.0", lab.WorkloadImage)
	retemplate(green, `["serve"]`, `[":8080", "2s"]`)
	s.create(t)
	s.awaitState(t, "blue=4,green=0", "Running")
	kube.Await(t, s.Cluster, s.ns(), s.member(t, "green").Name, "is ready", kube.Ready)
	lab.WantBorrowed(t, 2*time.Second, 50, lab.ThrottledPeriods(t, s.node().MemberCgroup(t, s.ns(), s.Name, "green")))
}

func testOOMKill(t *testing.T, s *shop) {
	retemplate(&s.Spec.Versions[1], `["serve"]`, `["serve", "--tenant-mib=64"]`)
	s.open(t)
	green := kube.Await(t, s.Cluster, s.ns(), s.member(t, "green").Name, "is ready", kube.Ready)
	if _, err := lab.Get(fmt.Sprintf("http://%s:8080/tenants/0", green.Status.PodIP)); err == nil {
		t.Fatal("green holds 64Mi under a limit of 16Mi")
	}
	if message := s.awaitEvents(t, "OOMKilled", 1)[0]; !strings.Contains(message, `version "green" ran out of memory`) {
		t.Errorf("the Event says %q", message)
	}
}

func (s *shop) member(t *testing.T, version string) *corev1.Pod {
	return &s.Pods(t, s.ns(), map[string]string{v1alpha1.LabelVersion: version})[0]
}
