//go:build e2e

// Package sets tests releases of examples/hello from PolyPodSets, on two real
// nodes and through a real Gateway.
package sets

import (
	"flag"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestMain(m *testing.M) {
	// Each scenario mostly waits, and the nodes have room for them all.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	lab.Main(m)
}

// requests give PolyPod's own Pods a share of two busy cores that suits eight releases at once.
const requests = "agent.resources.requests.cpu=100m,controller.resources.requests.cpu=50m,controller.node.resources.requests.cpu=100m"

// linkedSockets has the agent reach the runtime through a link: on the nodes, /var/run leads to /run.
const linkedSockets = "agent.runtimeSocket=/var/run/containerd/containerd.sock,agent.nriSocket=/var/run/nri/nri.sock"

// TestSets runs three groups of scenarios on one cluster. The nodes have room for one group at a time.
func TestSets(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "traefik")
	c := kube.Start(t, 2, kube.Images())
	_, install, _ := strings.Cut(lab.Commands(t, "README.md", "Install"), "make install\n")
	lab.Output(t, c.Command("sh", "-ec", install+" --set "+requests+" --set "+linkedSockets))
	startGateway := sync.OnceFunc(func() { c.StartGateway(t) })

	t.Run("releases", func(t *testing.T) { testReleases(t, c, startGateway) })
	t.Run("templates", func(t *testing.T) {
		startGateway()
		testTemplates(t, c)
	})
	t.Run("measured", func(t *testing.T) {
		// Its anchors grow in place, for which the nodes have no room beside the first group.
		t.Run("budget", func(t *testing.T) {
			t.Parallel()
			startGateway()
			testBudget(t, newSet(t, c, "budget"))
		})
		t.Run("commands", func(t *testing.T) {
			t.Parallel()
			testCommands(t, inNamespace(t, c, "commands"))
		})
		testMeasured(t, c)
	})
}

// testReleases runs up to eight sets at once. It begins on a cluster that has no Gateway API.
func testReleases(t *testing.T, c *kube.Cluster, startGateway func()) {
	// Without Gateway API's CRDs, one set runs and another says what it lacks.
	early, plain := newSet(t, c, "early"), newSet(t, c, "service")
	plain.Spec.Handover.Route, plain.Spec.Budget.CPU = nil, oneStepCPU
	early.create(t)
	plain.open(t)
	early.awaitState(t, v1alpha1.ReasonGatewayAPIMissing, "HTTPRoute")
	early.wantCondition(t, v1alpha1.ConditionStalled, true)
	startGateway()

	scenarios := map[string]func(*testing.T){
		"quick-start": func(t *testing.T) { testQuickStart(t, c) },
		"early": func(t *testing.T) {
			testRouteIsKept(t, early)
			t.Run("no-image", func(t *testing.T) { testNoRouteUntilItServes(t, newSet(t, c, "no-image")) })
			testEviction(t, newSet(t, c, "eviction")) // in the room that the deleted set has left
		},
		"service": func(t *testing.T) { testTriggers(t, plain, triggersOr(byRestart)...) },
		"grpc": func(t *testing.T) {
			s := newSet(t, c, "grpc")
			s.Spec.Handover.Route.Kind = v1alpha1.GRPCRoute
			testTriggers(t, s.open(t), triggersOr(byEnvironment)...)
		},
		"second-thoughts": func(t *testing.T) { testSecondThoughts(t, newSet(t, c, "second-thoughts")) },
		"faults":          func(t *testing.T) { testFaults(t, newSet(t, c, "faults")) },
		"scale":           func(t *testing.T) { testScale(t, newSet(t, c, "scale")) },
	}
	if !testing.Short() { // other scenarios release over an HTTPRoute too
		scenarios["http"] = func(t *testing.T) { testTriggers(t, newSet(t, c, "http").open(t), allTriggers...) }
	}
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t)
		})
	}
}

// testQuickStart runs the README's commands, with a client from when the Deployment is up.
func testQuickStart(t *testing.T, c *kube.Cluster) {
	start, adoptAndRelease, _ := strings.Cut(lab.Commands(t, "README.md", "Adopt a service, and release it"), "\n")
	lab.Output(t, c.Command("sh", "-ec", start))
	s := &set{Cluster: c, PolyPodSet: &v1alpha1.PolyPodSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hello"}}}
	t.Cleanup(func() { lab.Check(t, c.Client.Delete(lab.Context(t), s.PolyPodSet)) })
	s.reportIfFailed(t)

	client := s.listen(t, httpClient(c.ServiceAddress(t, "default", "hello"), "hello", nil))
	lab.Output(t, c.Command("sh", "-ec", adoptAndRelease))
	// "status --watch" has returned, so the release must be over.
	(&watch{ask: client.ask}).wantOnly(t, "hello from v2")
	client.awaitOnly(t, "hello from v2", true)
	client.Stop().WantNoFailure(t, "the README's commands")
}
