//go:build e2e && long

package controller

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// awaitHandover waits until some users have moved, and the next waits to.
func (s *shop) awaitHandover(t *testing.T, moved int) {
	t.Helper()
	s.awaitState(t, fmt.Sprintf("blue=%d,green=%d", 5-moved, moved), "HandingOver", "polypod approve")
	s.awaitTree(t)
}

// testKills approves each step just after killing a part that it needs. Another
// shop on the node is replacing its Pods all the while, under load.
func testKills(t *testing.T, s *shop) {
	s.awaitHandover(t, 0)
	before := s.containers(t)

	other := newShop(t, s.Cluster, "bystander").withRouter(t, 4)
	other.Spec.Resize, other.Spec.Steps = v1alpha1.Restart, []int64{2, 2}
	other.Spec.Anchor.NodeSelector = map[string]string{corev1.LabelHostname: s.Status.Node}
	other.open(t)
	done := other.watch(t, 4)
	other.setUsers(t, 0, 4)
	other.awaitState(t, "blue=4,green=0", "Growing")

	agent := s.agentPod(t, s.Status.Node)
	for i, victim := range []struct {
		pod       *corev1.Pod
		container string
	}{{agent, "agent"}, {agent, "controller"}, {s.Leader(t), "controller"}} {
		s.Node(victim.pod.Spec.NodeName).Kill(t, victim.pod, victim.container)
		s.approve(t)
		s.awaitHandover(t, i+1)
	}
	s.wantContainers(t, before)
	other.await(t, "blue=0,green=4")
	done()
	other.wantTenants(t, `{"green":4}`)
}

// awaitRebuilt waits until the same step is open on another node.
func (s *shop) awaitRebuilt(t *testing.T, moved int) {
	t.Helper()
	was := s.Status
	kube.Await(t, s.Cluster, s.ns(), s.Name, "has left "+was.Node, func(p *v1alpha1.PolyPod) bool { return p.Status.Node != was.Node })
	s.awaitHandover(t, moved)
	if s.Status.Node == was.Node || s.Status.Order.ID != was.Order.ID {
		t.Errorf("step %s on %s has become %s on %s", was.Order.ID, was.Node, s.Status.Order.ID, s.Status.Node)
	}
}

// drain must end well within an anchor's grace period of ten minutes, which
// shows that the anchor did not sit it out.
func (s *shop) drain(t *testing.T, node string) {
	t.Helper()
	s.Kubectl(t, "drain", node, "--ignore-daemonsets", "--timeout", "3m")
}

func testDrain(t *testing.T, s *shop) {
	node, ends := s.Status.Node, s.WatchEnds(t, s.ns(), map[string]string{v1alpha1.LabelName: s.Name})
	s.drain(t, node)
	ends.WantGraceful(t)
	s.awaitRebuilt(t, 3)
	s.awaitForgotten(t, node)
	s.Kubectl(t, "uncordon", node)
	s.approve(t)
	s.awaitHandover(t, 4)
}

func testLostNode(t *testing.T, s *shop) {
	node := s.node()
	node.PowerOff()
	// This stands for the taint that would evict its Pods in five minutes.
	s.Kubectl(t, "taint", "node", node.Name, "lost:NoExecute")
	s.awaitRebuilt(t, 4)
	s.approve(t)
	s.await(t, "blue=0,green=5")

	node.PowerOn()
	s.awaitForgotten(t, node.Name)
	lab.Eventually(t, "the lost Pods have gone", func() error {
		if pods := s.Pods(t, s.ns(), nil); len(pods) != 3 {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	s.await(t, "blue=0,green=5")
}

func testUninstall(t *testing.T, s *shop) {
	before, agent := s.containers(t), s.agentPod(t, s.Status.Node)
	lab.Output(t, s.Command("helm", "uninstall", "polypod", "--namespace", kube.System))
	s.AwaitGone(t, agent)
	s.awaitTree(t)
	s.wantContainers(t, before)
}
