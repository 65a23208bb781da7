//go:build e2e && long

package sets

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// TestOutages has the scenarios that disturb a whole cluster, one after another.
func TestOutages(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "traefik", "metrics-server")
	c := kube.Start(t, 3, kube.Images())
	c.Install(t, requests)
	c.StartGateway(t)
	c.StartMetricsServer(t)
	t.Run("Drains", func(t *testing.T) { testDrains(t, c) })
	t.Run("NoRoom", func(t *testing.T) { testNoRoom(t, c) })
	t.Run("FullNodes", func(t *testing.T) { testFullNodes(t, newSet(t, c, "full-nodes")) })
	t.Run("Autoscaler", func(t *testing.T) { testAutoscaler(t, newSet(t, c, "autoscaler")) })
	t.Run("SameSize", func(t *testing.T) { testScalesAsItsDeployment(t, c) })
	t.Run("LostNode", func(t *testing.T) { testLostNode(t, c) })
}

// fleet is some sets, each under load.
type fleet map[*set]*lab.Traffic

func openFleet(t *testing.T, sets ...*set) fleet {
	for _, s := range sets {
		s.create(t)
	}
	f := fleet{}
	for _, s := range sets {
		s.awaitSettled(t)
		f[s] = s.traffic(t, 15)
	}
	return f
}

func (f fleet) wantNoFailure(t *testing.T, when string) {
	t.Helper()
	for s, traffic := range f {
		traffic.Take().WantNoFailure(t, s.ns()+", "+when)
	}
}

// awaitNodes waits until the set has just its replicas, on so many nodes.
func (s *set) awaitNodes(t *testing.T, want int) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("%s is on %d nodes", s.ns(), want), func() error {
		anchors := s.anchors(t)
		nodes := slices.Compact(slices.Sorted(maps.Values(anchors)))
		if len(anchors) != int(*s.Spec.Replicas) || len(nodes) != want || nodes[0] == "" {
			return fmt.Errorf("its anchors are %v", anchors)
		}
		return nil
	})
}

// testDrains has each drain begin with a step of the release, which a person approves.
func testDrains(t *testing.T, c *kube.Cluster) {
	var sets []*set
	for _, replicas := range []int32{1, 2} {
		for name, limit := range map[string]string{"plain": "", "min": "minAvailable: 1", "max": "maxUnavailable: 1"} {
			s := newSet(t, c, fmt.Sprint("drain-", name, "-", replicas))
			s.Spec.Replicas, s.Spec.Handover.Manual, s.Spec.Steps = &replicas, true, []int64{1, 1, 1, 1}
			// All must fit on one node.
			s.Spec.Budget.CPU, s.Spec.Versions[0].PerUser.CPU = resource.MustParse("100m"), resource.MustParse("10m")
			if sets = append(sets, s); limit != "" {
				c.Protect(t, s.ns(), limit)
			}
		}
	}
	f, steps := openFleet(t, sets...), map[*set]string{}
	for s := range f {
		s.retemplate(t, "hello:v1", "hello:v2")
	}
	for _, nodes := range [][]string{{"node1"}, {"node2"}, {"node3"}, {"node1", "node2"}} {
		for s := range f {
			steps[s] = s.awaitHandover(t, steps[s])
		}
		wait := drain(t, c, nodes...)
		for s := range f {
			s.polypod(t, "approve", "--step", steps[s])
		}
		wait()
		for s := range f {
			s.awaitNodes(t, min(int(*s.Spec.Replicas), len(c.Nodes)-len(nodes)))
		}
		c.Kubectl(t, append([]string{"uncordon"}, nodes...)...)
	}
	for s := range f {
		s.awaitNodes(t, int(*s.Spec.Replicas))
		s.awaitSettled(t)
		s.awaitAnswer(t, s.client(t), "hello from v2")
	}
	f.wantNoFailure(t, "in four drains")

	for _, memory := range []string{"192Mi", "112Mi"} {
		for s := range f {
			s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Budget.Memory = resource.MustParse(memory) })
		}
		for s := range f {
			s.awaitSettled(t)
			budgets := strings.TrimSpace(strings.Repeat(memory+" ", int(*s.Spec.Replicas)))
			s.awaitOutput(t, budgets, "polypods", "{.items[*].spec.budget.memory}")
		}
	}
	for s := range f {
		s.awaitNodes(t, int(*s.Spec.Replicas))
	}
	f.wantNoFailure(t, "while the budget went up and down")
}

// testNoRoom evicts a replica from each of three sets that have no room for a successor, and then makes room.
func testNoRoom(t *testing.T, c *kube.Cluster) {
	pinned, apart, quota := newSet(t, c, "pinned"), newSet(t, c, "apart"), newSet(t, c, "quota")
	pinned.Spec.Replicas, pinned.Spec.ProgressDeadlineSeconds = new(int32(1)), 20
	pinned.Spec.Anchor.NodeSelector = map[string]string{corev1.LabelHostname: "node1"}
	apart.Spec.Replicas, quota.Spec.Replicas = new(int32(3)), new(int32(1))
	oneAnchorPerNode := []corev1.PodAffinityTerm{{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelRole: v1alpha1.RoleAnchor}},
	}}
	apart.Spec.Anchor.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: oneAnchorPerNode},
	}
	quota.kubectl(t, "create", "quota", "cpu", "--hard=requests.cpu=300m")
	f := openFleet(t, pinned, apart, quota)
	c.Protect(t, pinned.ns(), "minAvailable: 1")

	c.Kubectl(t, "cordon", "node1")
	remedies := map[*set]string{apart: "lower spec.replicas by one", quota: "Raise the namespace's ResourceQuota", pinned: "uncordon"}
	for s, remedy := range remedies {
		s.awaitState(t, v1alpha1.ReasonRunning)
		anchor, _ := s.servingPods(t)
		s.WantHeld(t, anchor)
		s.awaitState(t, v1alpha1.ReasonNoRoomForSuccessor, remedy)
		s.WantHeld(t, anchor, remedy)
	}

	anchor, member := pinned.servingPods(t)
	lab.Eventually(t, "the hold has ended", func() error {
		if err := c.Evict(anchor); err == nil || !strings.Contains(err.Error(), "PodDisruptionBudget members, which allows 0") {
			return fmt.Errorf("an eviction gives %w", err)
		}
		return nil
	})
	c.WantHeld(t, anchor)
	c.WantHeld(t, member, "would violate the pod's disruption budget")

	pinned.edit(t, func(spec *v1alpha1.SetSpec) { spec.Anchor.NodeSelector[corev1.LabelHostname] = "node2" })
	apart.edit(t, func(spec *v1alpha1.SetSpec) { spec.Replicas = new(int32(2)) })
	quota.kubectl(t, "delete", "quota", "cpu")
	c.Kubectl(t, "uncordon", "node1")
	for s := range f {
		s.awaitSettled(t)
		s.awaitNodes(t, int(*s.Spec.Replicas))
	}
	pinned.awaitOutput(t, "node2", "polypods", "{.items[*].status.node}")
	f.wantNoFailure(t, "with no room")
}

func awaitNoAnchors(t *testing.T, c *kube.Cluster) {
	lab.Eventually(t, "the earlier scenarios' Pods have gone", func() error {
		if left := c.Pods(t, "", map[string]string{v1alpha1.LabelRole: v1alpha1.RoleAnchor}); len(left) > 0 {
			return fmt.Errorf("%d anchors are left", len(left))
		}
		return nil
	})
}

// testFullNodes changes the budget on nodes that have nothing left to request.
func testFullNodes(t *testing.T, s *set) {
	awaitNoAnchors(t, s.Cluster)
	f := openFleet(t, s)
	s.FillNodes(t, s.ns())
	s.setBudget(t, lab.Size{MilliCPU: 169, MemoryBytes: 128 << 20})
	s.awaitResized(t)

	s.setBudget(t, lab.Size{MilliCPU: 250, MemoryBytes: 128 << 20})
	s.awaitState(t, v1alpha1.ReasonNoRoomForSuccessor, "its node cannot resize its anchor", "cpu")
	const runningAnchors = `.items[?(@.status.containerStatuses[0].name=="anchor")]`
	s.awaitOutput(t, "179m 179m", "pods", "{"+runningAnchors+".spec.containers[0].resources.requests.cpu}")

	// This leaves room to grow, and none for a successor.
	for _, filler := range s.Pods(t, s.ns(), map[string]string{"role": "filler"}) {
		less := filler.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() - 100
		s.kubectl(t, "patch", "pod", filler.Name, "--subresource=resize", "--patch",
			fmt.Sprintf(`{"spec": {"containers": [{"name": "filler", "resources": {"requests": {"cpu": "%dm"}}}]}}`, less))
	}
	s.awaitResized(t)
	f.wantNoFailure(t, "on full nodes")
	s.kubectl(t, "delete", "pods", "--selector=role=filler")
}

func testLostNode(t *testing.T, c *kube.Cluster) {
	three, one := newSet(t, c, "lost-3"), newSet(t, c, "lost-1")
	three.Spec.Replicas, one.Spec.Replicas = new(int32(3)), new(int32(1))
	f := openFleet(t, three, one)
	for s := range f {
		s.setDrain(t, endlessDrain)
		s.retemplate(t, "hello:v1", "hello:v2")
	}
	for s := range f {
		s.awaitState(t, string(v1alpha1.PhaseDraining))
	}
	three.awaitNodes(t, 3)
	f.wantNoFailure(t, "before the loss")

	anchor, _ := one.servingPods(t)
	node := c.Node(anchor.Spec.NodeName)
	node.PowerOff()
	for s := range f {
		s.setDrain(t, shortDrain)
	}
	var lostAt time.Time
	kube.Await(t, c, "", node.Name, "is not Ready", func(n *corev1.Node) bool {
		isReadiness := func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }
		ready := n.Status.Conditions[slices.IndexFunc(n.Status.Conditions, isReadiness)]
		lostAt = ready.LastTransitionTime.Time
		return ready.Status != corev1.ConditionTrue
	})
	for s, traffic := range f {
		s.awaitState(t, v1alpha1.ReasonRunning)
		s.awaitAnswer(t, s.client(t), "hello from v2")
		failed := traffic.Take().Failed()
		if len(failed) == 0 {
			t.Fatalf("no request of %s went to the node", s.ns())
		}
		lasted := slices.MaxFunc(failed, func(a, b lab.Exchange) int { return a.Start.Compare(b.Start) }).Start.Sub(lostAt)
		t.Logf("%s: the last of %d failed requests was sent %.1f s after the node was marked; it was released after %.0f s",
			s.ns(), len(failed), lasted.Seconds(), time.Since(lostAt).Seconds())
		if s == three && lasted > 10*time.Second || time.Since(lostAt) > 4*time.Minute { // Kubernetes itself evicts after five
			t.Errorf("that is too late")
		}
	}

	stale := func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name }
	for s := range f {
		if slices.ContainsFunc(s.pods(t, v1alpha1.LabelServing, "true"), stale) {
			t.Errorf("the Services of %s still select a Pod on %s", s.ns(), node.Name)
		}
	}
	node.PowerOn()
	c.AwaitNode(t, node)
	for s := range f {
		s.awaitNodes(t, int(*s.Spec.Replicas))
		s.awaitSettled(t)
	}
	f.wantNoFailure(t, "as the node came back")
}
