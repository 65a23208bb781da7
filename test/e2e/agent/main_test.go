//go:build e2e

// Package agent tests the agent as a DaemonSet on a real node, with Pods that
// are written by hand.
package agent

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/internal/labels"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestMain(m *testing.M) { lab.Main(m) }

var values = []string{"agent.extraArgs={--sample-interval=1s,--sample-cpu=0.05}", "dashboard.enabled=true", "controller.enabled=false"}

// The node has room for one shop at a time, and each takes a while to start,
// so the scenarios in a group follow one another on the same shop.
func TestDaemonSet(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 1, kube.Images())
	c.Install(t, values...)

	t.Run("Doctor", func(t *testing.T) { testDoctor(t, c) })
	t.Run("InPlace", func(t *testing.T) {
		s := newShop(t, c, "in-place").open(t, nil, nil)
		s.run(t, "BudgetIsCountedOnce", testBudgetIsCountedOnce)
		s.run(t, "Migration", testMigration)
		s.run(t, "KubeletStatistics", testKubeletStatistics)
		s.run(t, "Prometheus", testPrometheus)
		s.run(t, "KubeletRestart", testKubeletRestart)
		s.run(t, "UpgradeMidStep", testUpgradeMidStep)
		s.run(t, "EvictedAnchor", testEvictedAnchor)
		s.run(t, "NodeRestart", testNodeRestart)
		s.run(t, "DeletingAllPods", testDeletingAllPods)
	})
	t.Run("Restart", func(t *testing.T) { testRestart(t, c) })
	t.Run("Constrained", func(t *testing.T) {
		s := newShop(t, c, "constrained")
		s.run(t, "MemberBeforeAnchor", testMemberBeforeAnchor)
		s.run(t, "QuotaAndSidecar", testQuotaAndSidecar)
		s.run(t, "Uninstall", testUninstall)
	})
}

// shop is examples/shop.yaml and its Pods, in a namespace of their own.
type shop struct {
	*kube.Cluster
	node      *kube.Node
	namespace string
	// blue and green are the users that they should have.
	blue, green int64
}

func newShop(t *testing.T, c *kube.Cluster, namespace string) *shop {
	return &shop{Cluster: c, node: c.Nodes[0], namespace: c.Namespace(t, namespace), blue: 18}
}

// run runs a scenario, and ends the group if it fails.
func (s *shop) run(t *testing.T, name string, scenario func(*testing.T, *shop)) {
	if !t.Run(name, func(t *testing.T) { scenario(t, s) }) {
		t.FailNow()
	}
}

func (s *shop) agent(t *testing.T) *lab.Agent {
	agent := s.node.Agent(t)
	agent.Namespace = s.namespace
	return agent
}

// quickly shortens the example's waits.
var quickly = []string{"seconds: 15", "seconds: 3", "terminationGracePeriodSeconds: 60", "terminationGracePeriodSeconds: 12"}

func (s *shop) open(t *testing.T, specEdits, podEdits []string) *shop {
	t.Helper()
	s.agent(t).Apply(kube.Source(t, "examples/shop.yaml", append(specEdits, "namespace: default", "namespace: "+s.namespace)...))
	s.Apply(t, s.namespace, kube.Source(t, "examples/without-controller.yaml", slices.Concat(podEdits, quickly)...))
	s.awaitTree(t)
	return s
}

// awaitTree waits for the right cgroups, and for Kubernetes and the agent to agree.
func (s *shop) awaitTree(t *testing.T) kube.Placement {
	t.Helper()
	at := s.node.AwaitTree(t, s.namespace, "shop", kube.ShopTree(map[string]int64{"blue": s.blue, "green": s.green}))
	for _, condition := range []string{"Ready", "Anchored", "Placed"} {
		s.agent(t).AwaitCondition("shop", condition, true)
	}
	lab.Eventually(t, "just the shop's three Pods are there, and ready", func() error {
		pods := s.Pods(t, s.namespace, map[string]string{labels.Name: "shop"})
		if len(pods) != 3 || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !kube.Ready(&pod) }) {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	return at
}

func (s *shop) containers(t *testing.T) []kube.Container {
	containers, err := s.node.Containers(s.namespace, "shop")
	lab.Check(t, err)
	return containers
}

// undisturbed checks, when the test ends, that the same containers still run.
func (s *shop) undisturbed(t *testing.T) {
	before := s.containers(t)
	t.Cleanup(func() {
		if after := s.containers(t); len(before) < 3 || !slices.Equal(before, after) {
			t.Errorf("the containers were\n%v\nand are\n%v", before, after)
		}
	})
}

func (s *shop) anchor(t *testing.T) *corev1.Pod {
	return &s.Pods(t, s.namespace, map[string]string{labels.Role: labels.RoleAnchor})[0]
}

// moveOne moves one user from the version that has more.
func (s *shop) moveOne(t *testing.T, between func()) {
	t.Helper()
	from, to, delta := "blue", "green", int64(1)
	if s.green > s.blue {
		from, to, delta = to, from, -1
	}
	s.agent(t).CLI("step", "begin", "shop", "--from", from, "--to", to)
	between()
	s.agent(t).CLI("step", "commit", "shop")
	s.blue, s.green = s.blue-delta, s.green+delta
	s.awaitTree(t)
}
