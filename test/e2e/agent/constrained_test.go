//go:build e2e

package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/internal/labels"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// The quota would not hold the budget twice, and the default limits are far
// below blue's size.
const constraints = `
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits: [{type: Container, default: {cpu: 100m, memory: 64Mi}, defaultRequest: {cpu: 20m, memory: 8Mi}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec:
  hard: {requests.cpu: 1850m, requests.memory: 1100Mi, limits.cpu: 2200m, limits.memory: 1400Mi}
`

func testMemberBeforeAnchor(t *testing.T, s *shop) {
	s.Apply(t, s.namespace, constraints)
	kube.Await(t, s.Cluster, s.namespace, "quota", "is in force", func(q *corev1.ResourceQuota) bool { return len(q.Status.Hard) > 0 })
	s.agent(t).Apply(kube.Source(t, "examples/shop.yaml", "namespace: default", "namespace: "+s.namespace))
	s.Apply(t, s.namespace, kube.Source(t, "examples/without-controller.yaml", append(quickly,
		"{name: shop-anchor}\nspec:", "{name: shop-anchor}\nspec:\n  replicas: 0",
		// The members are bound to the node, as they are after it reboots.
		"      affinity:", "      nodeName: "+s.node.Name+"\n      affinity:",
		"annotations: {", "annotations: {polypod.io/container: shop, ",
		"      - name: shop\n", "      - {name: sidecar, image: "+lab.WorkloadImage+"}\n      - name: shop\n")...))

	lab.Eventually(t, "the member is refused", func() error {
		pods := s.Pods(t, s.namespace, map[string]string{labels.Version: "blue"})
		if text := fmt.Sprint(pods); !strings.Contains(text, "no anchor is running") {
			return fmt.Errorf("the Pods are %.2000s", text)
		}
		return nil
	})
	s.Kubectl(t, "scale", "--namespace", s.namespace, "deployment/shop-anchor", "--replicas", "1")
	s.awaitTree(t)
}

func testQuotaAndSidecar(t *testing.T, s *shop) {
	s.undisturbed(t)
	s.moveOne(t, func() {})
	// The anchor, two tokens and two sidecars.
	kube.Await(t, s.Cluster, s.namespace, "quota", "counts the budget once", func(q *corev1.ResourceQuota) bool {
		used := q.Status.Used[corev1.ResourceRequestsCPU]
		return used.MilliValue() == 1760+2*1+2*20
	})
	containers := s.containers(t)
	sidecar := containers[slices.IndexFunc(containers, func(c kube.Container) bool { return c.Name == "sidecar" })]
	got := lab.SizeOf(t, s.node.Cgroup("/kubepods/burstable/pod"+sidecar.PodUID+"/"+sidecar.ID))
	if got != (lab.Size{MilliCPU: 100, MemoryBytes: 64 << 20}) {
		t.Errorf("the sidecar has %v", got)
	}
}

func testUninstall(t *testing.T, s *shop) {
	s.undisturbed(t)
	agent := s.agentPod(t)
	lab.Output(t, s.Command("helm", "uninstall", "polypod", "--namespace", kube.System))
	s.AwaitGone(t, agent)
	s.node.AwaitTree(t, s.namespace, "shop", kube.ShopTree(map[string]int64{"blue": s.blue, "green": s.green}))
	_, err := lab.Get("http://" + s.ServiceAddress(t, s.namespace, "shop-blue") + "/tenants/0")
	lab.Check(t, err)

	// The plain manifests install an agent that takes up the state. A cluster of one node takes one controller.
	s.Kubectl(t, "apply", "-f", "deploy/chart/crds")
	s.Apply(t, kube.System, kube.Source(t, "deploy/polypod.yaml", "replicas: 2", "replicas: 1"))
	s.awaitTree(t)
}
