//go:build e2e && long

package sets

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cri"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// TestUpgrade begins with the last release, whose anchors have no preStop hook and go on running.
func TestUpgrade(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "traefik")
	c := kube.Start(t, 2, kube.UpgradeImages()...)
	c.InstallReleased(t, requests)
	c.StartGateway(t)
	releasing, ending, unreported := newSet(t, c, "releasing"), newPlainSet(t, c, "ending"), newPlainSet(t, c, "unreported")
	releasing.Spec.Handover.Services = []string{"front"}
	template := releasing.Spec.Versions[0].Template
	template.Raw = append([]byte(`{"metadata": {"labels": {"app": "hello"}}, `), template.Raw[1:]...)
	front := strings.Replace(service("front", ""), "targetPort: http", "targetPort: 8080", 1)
	lab.Check(t, releasing.serverSide("apply", front))
	// Each of its tenants has a route of its own.
	crowd := newCheckedSet(t, c, "crowd")
	crowd.Spec.Checks = nil
	crowd.Spec.Tenants = []v1alpha1.Tenant{{Name: "acme"}, {Name: "globex"}, {Name: "initech", Window: closedWindow()}}
	tenants := crowd.openForCallers(t)
	for _, s := range []*set{releasing, ending, unreported} {
		s.create(t)
	}
	releasing.awaitState(t, v1alpha1.ReasonRunning)
	ending.awaitSettled(t)
	unreported.awaitSettled(t)
	if anchor, _ := ending.servingPods(t); anchor.Spec.Containers[0].Lifecycle != nil {
		t.Fatal("the last release's anchors have a hook, so the anchors that have none are no longer tested")
	}

	w := releasing.watch(t)
	inside := releasing.listen(t, httpClient(releasing.ServiceAddress(t, releasing.ns(), "front"), "front", nil))
	crowd.retemplate(t, "hello:v1", "hello:v2")
	crowd.awaitWaiting(t, "initech")
	releasing.setDrain(t, endlessDrain)
	releasing.retemplate(t, "hello:v1", "hello:v2")
	releasing.awaitState(t, string(v1alpha1.PhaseDraining))
	before := containersOfSets(t, c)
	lab.Output(t, c.Command("sh", "-ec", lab.Commands(t, "docs/install.md", "Upgrade")))
	lab.Eventually(t, "the user's Service has the one key", func() error {
		return wantPhrase(releasing.kubectl(t, "get", "service", "front", "-o", "jsonpath={.spec.selector}"),
			`{"app":"hello","polypod.io/live":"hello"}`)
	})
	lab.Eventually(t, "it can be applied server-side", func() error { return releasing.serverSide("apply", front) })
	crowd.awaitOutput(t, "hello", "httproutes", "{.items[*].metadata.name}")
	if after := containersOfSets(t, c); !slices.Equal(before, after) {
		t.Errorf("the sets' containers were %v, and are %v", before, after)
	}
	crowd.edit(t, func(spec *v1alpha1.SetSpec) { spec.Tenants[2].Window = nil })
	releasing.setDrain(t, shortDrain)
	releasing.awaitState(t, v1alpha1.ReasonRunning)
	w.wantOnly(t, "hello from v2")
	w.stop(t)
	inside.Stop().WantNoFailure(t, "to the user's Service")
	crowd.awaitState(t, v1alpha1.ReasonRunning)
	tenants.wantRuns(t, map[string]string{"acme": "v1 v2", "globex": "v1 v2", "initech": "v1 v2"})
	for _, tenant := range tenants {
		tenant.Stop()
	}

	t.Run("evictions", func(t *testing.T) {
		_, member := releasing.servingPods(t)
		c.Install(t, requests) // a later upgrade must leave the webhook's path alone
		c.WantHeld(t, member, "is replacing its replica")
		releasing.awaitState(t, v1alpha1.ReasonRunning)
	})
	t.Run("ending-replica", func(t *testing.T) { testEndingReplica(t, ending).WantGraceful(t) })
	c.Install(t, requests, withoutReports)
	// The agent ends this anchor early, and its member with it, for the node's sake.
	t.Run("ending-replica-unreported", func(t *testing.T) { testEndingReplica(t, unreported) })
}

// containersOfSets returns the Pod and the id of every container of an anchor or a member.
func containersOfSets(t *testing.T, c *kube.Cluster) []string {
	const path = `jsonpath={range .items[*]}{.metadata.name}/{.status.containerStatuses[*].containerID} {end}`
	containers := strings.Fields(c.Kubectl(t, "get", "pods", "--all-namespaces", "--selector", v1alpha1.LabelSet, "-o", path))
	if len(containers) == 0 {
		t.Fatal("the sets have no containers")
	}
	return containers
}

// TestManySetsEndAtOnce runs the chart with its defaults, beside Pods that keep every core busy.
func TestManySetsEndAtOnce(t *testing.T) {
	const sets = 40
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 2, kube.Images())
	c.Install(t)
	s := newPlainSet(t, c, "many")
	s.Spec.Budget.CPU, s.Spec.Versions[0].Users = resource.MustParse("60m"), 1
	s.Spec.Versions[0].PerUser.CPU = resource.MustParse("10m")
	for i := range sets {
		another := s.DeepCopy()
		another.Name = fmt.Sprint("hello-", i)
		lab.Check(t, c.Client.Create(t.Context(), another))
	}
	s.kubectl(t, "wait", "polypodsets", "--all", "--for=condition=Ready", "--timeout="+lab.Patience.String())
	for _, node := range c.Nodes {
		busy := workloadPod(s.ns(), node.Name, ":8080", "1h")
		busy.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("300m")}
		lab.Check(t, c.Client.Create(t.Context(), busy))
		kube.Await(t, c, s.ns(), busy.Name, "is Ready", kube.Ready)
	}

	start := time.Now()
	s.kubectl(t, "delete", "polypodsets", "--all", "--wait=false")
	var stops []func()
	for _, node := range c.Nodes {
		stops = append(stops, startOrdinaryPods(t, c, s.ns(), node.Name, time.Minute))
	}
	stall(t, c.Nodes[0])
	lab.Eventually(t, "the sets' Pods have gone", func() error {
		for _, node := range c.Nodes {
			lab.Check(t, cri.ProbeNRI(node.Path(cri.DefaultNRISocket)))
		}
		left := slices.DeleteFunc(c.Pods(t, s.ns(), nil), func(pod corev1.Pod) bool { return pod.Labels[v1alpha1.LabelSet] == "" })
		if len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return nil
	})
	t.Logf("the Pods of %d sets had gone after %v", sets, time.Since(start).Round(time.Second))
	for i, node := range c.Nodes {
		stops[i]()
		c.AwaitAgent(t, node)
		log := c.Kubectl(t, "logs", c.AgentPod(t, node).Name, "--namespace", kube.System)
		t.Logf("the agent on %s has registered %d times", node.Name, strings.Count(log, "registered with NRI"))
	}
}

// stall holds an agent still until the runtime has dropped it, as a busier node would.
func stall(t *testing.T, node *kube.Node) {
	pid := node.AgentPID(t)
	lab.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { lab.Check(t, syscall.Kill(pid, syscall.SIGCONT)) }()
	lab.Eventually(t, "the runtime has dropped the agent", func() error { return wantPhrase(node.Containerd.Log(), "closing plugin") })
}
