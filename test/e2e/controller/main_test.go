//go:build e2e

// Package controller tests releases from PolyPod resources, on two real nodes
// and with the chart's own RBAC.
package controller

import (
	"flag"
	"strings"
	"testing"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestMain(m *testing.M) {
	// The scenarios mostly wait, and the nodes have room for six small shops.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	lab.Main(m)
}

type scenario struct {
	name string
	run  func(*testing.T, *shop)
}

func TestController(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 2, kube.Images())
	if !t.Run("QuickStart", func(t *testing.T) { testQuickStart(t, c) }) {
		return
	}
	runTogether(t, c, []scenario{
		{"restart", testRestart},
		{"webhook", testWebhookTimeoutAndRefusal},
		{"counts", testCounts},
		{"rejected", testRejectedService},
		{"evicted", testEvictedAnchor},
		{"disruption-budget", testDisruptionBudget},
		{"policies", testPolicies},
		{"slow-start", testSlowStart},
		{"oom-kill", testOOMKill},
	})
}

// runTogether runs scenarios in parallel, each with a shop of its own, and waits for them.
func runTogether(t *testing.T, c *kube.Cluster, scenarios []scenario) {
	t.Run("Releases", func(t *testing.T) {
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				s.run(t, newShop(t, c, s.name))
			})
		}
	})
}

// testQuickStart runs the commands of docs/lone-polypod.md, with a client from
// when the shop is up, and then deletes the shop.
func testQuickStart(t *testing.T, c *kube.Cluster) {
	t.Cleanup(func() { c.ReportIfFailed(t) })
	commands := lab.Commands(t, "docs/lone-polypod.md", "Quick start")
	start, release, found := strings.Cut(commands, "kubectl patch")
	if !found {
		t.Fatalf("the page has no release in %q", commands)
	}
	lab.Output(t, c.Command("sh", "-ec", start))

	s := &shop{Cluster: c, PolyPod: kube.Get[v1alpha1.PolyPod](t, c, "default", "shop")}
	before := s.containers(t)
	done := s.watch(t, 18)
	out := lab.Output(t, c.Command("sh", "-ec", "kubectl patch"+release))
	done()
	if row := strings.Join(strings.Fields(out), " "); !strings.Contains(row, "shop True Running blue=0,green=18 0 node") {
		t.Errorf("the commands printed:\n%s", out)
	}
	s.await(t, "blue=0,green=18")
	s.wantTenants(t, `{"green":18}`)
	s.wantContainers(t, before)
	s.awaitEvents(t, "StepCommitted", 18)

	ends := c.WatchEnds(t, "default", map[string]string{v1alpha1.LabelName: "shop"})
	c.Kubectl(t, "delete", "-f", "examples/kubernetes", "--wait=false")
	ends.WantGraceful(t)
	s.awaitForgotten(t, s.Status.Node)
}
