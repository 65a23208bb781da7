//go:build e2e

// Package systemd tests releases by the controller, and a reboot, in the VM, on cgroup v2 with
// systemd. The agent and both roles are plain processes, since an emulated machine
// has no time for the chart's Pods.
package systemd

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestMain(m *testing.M) { lab.Main(m) }

// start returns a cluster of one node with PolyPod, and its agent.
func start(t *testing.T) (*kube.Cluster, *lab.Daemon) {
	if !lab.InVM() {
		lab.Skip(t, "it needs the VM")
	}
	c := kube.Start(t, 1, kube.Images())
	node := c.Nodes[0]
	c.Kubectl(t, "apply", "--server-side", "-f", "deploy/chart/crds")
	c.Kubectl(t, "wait", "crd", "--all", "--for=condition=Established", "--timeout", lab.Patience.String())
	node.TurnValidatorOff()
	agent := lab.StartDaemon(t, lab.Bin("polypod-agent"))
	role := []string{"env", "KUBECONFIG=" + c.Kubeconfig, lab.Bin("polypod-controller"), "--lease-namespace=default"}
	lab.StartDaemon(t, slices.Insert(role, 3, "cluster", "--anchor-image=localhost/polypod:0.2.0")...)
	lab.StartDaemon(t, slices.Insert(role, 3, "node", "--node="+node.Name)...)
	return c, agent
}

func TestController(t *testing.T) {
	c, agent := start(t)
	t.Run("measured", func(t *testing.T) { testMeasuredSet(t, c) })
	t.Run("lone", func(t *testing.T) { testLonePolyPod(t, c, agent) })
}

func testLonePolyPod(t *testing.T, c *kube.Cluster, agent *lab.Daemon) {
	node := c.Nodes[0]
	// It has no router, and a base in which an emulated container can start.
	shop := func(blue, green string) string {
		return kube.Source(t, "examples/kubernetes/shop.yaml", "cpu: 10m", "cpu: 510m",
			"users: 18", "users: "+blue, "users: 0", "users: "+green,
			"webhook: {service: shop-router, path: /handover}", "drainSeconds: 1", "periodSeconds: 2", "periodSeconds: 10")
	}
	await := func(users string, blue, green int64) []kube.Container {
		kube.Await(t, c, "default", "shop", "is Ready with "+users, func(p *v1alpha1.PolyPod) bool {
			return p.Status.Users == users && meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionReady)
		})
		tree := kube.ShopTree(map[string]int64{"blue": blue, "green": green})
		for version, size := range tree.Members {
			tree.Members[version] = lab.Size{MilliCPU: size.MilliCPU + 500, MemoryBytes: size.MemoryBytes}
		}
		node.AwaitTree(t, "default", "shop", tree)
		containers, err := node.Containers("default", "shop")
		lab.Check(t, err)
		return containers
	}

	c.Apply(t, "default", shop("6", "0"))
	before := await("blue=6,green=0", 6, 0)
	c.Apply(t, "default", shop("0", "6"))
	if after := await("blue=0,green=6", 0, 6); len(before) != 3 || !slices.Equal(before, after) {
		t.Errorf("the containers were\n%v\nand are\n%v", before, after)
	}

	// After a reboot the members may start before the agent does.
	agent.Stop(syscall.SIGKILL)
	node.EndAllPods(t)
	var unplaced []corev1.Pod
	lab.Eventually(t, "all three Pods have started again", func() error {
		unplaced = c.Pods(t, "default", map[string]string{v1alpha1.LabelName: "shop"})
		if len(unplaced) != 3 {
			return fmt.Errorf("there are %d", len(unplaced))
		}
		for _, pod := range unplaced {
			if status := pod.Status.ContainerStatuses[0]; status.RestartCount == 0 || status.State.Running == nil {
				return fmt.Errorf("%s is %v", pod.Name, status.State)
			}
		}
		return nil
	})
	agent.Start()
	for _, pod := range unplaced {
		if pod.Labels[v1alpha1.LabelVersion] != "" {
			c.AwaitGone(t, &pod)
		}
	}
	await("blue=0,green=6", 0, 6)
}
