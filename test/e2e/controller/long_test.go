//go:build e2e && long

package controller

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// TestLongReleases has the scenarios that TestController has no time for.
func TestLongReleases(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 2, kube.Images())
	c.Install(t)
	runTogether(t, c, []scenario{
		{"versions", testVersionsComeAndGo},
		{"crash-loop", func(t *testing.T, s *shop) { testCrashLoopIsReverted(t, s, v1alpha1.InPlace) }},
		{"crash-loop-restart", func(t *testing.T, s *shop) { testCrashLoopIsReverted(t, s, v1alpha1.Restart) }},
		{"unready-replacement", testUnreadyReplacementIsReverted},
		{"revert", testRevertHalfWay},
		{"restore", testRestore},
		{"spread", testSpread},
	})
	// These disturb the whole cluster. They follow one another on one migration.
	t.Run("Disruptions", func(t *testing.T) {
		s := newShop(t, c, "disruptions")
		s.Spec.Handover.Manual, s.Spec.Steps = true, []int64{1, 1, 1, 1, 1}
		s.Spec.Versions[0].Users = 5
		s.open(t)
		s.setUsers(t, 0, 5)
		for _, d := range []scenario{{"Kills", testKills}, {"Drain", testDrain}, {"LostNode", testLostNode}, {"Uninstall", testUninstall}} {
			if !t.Run(d.name, func(t *testing.T) { d.run(t, s) }) {
				return
			}
		}
	})
}

func TestLongUpgrades(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 2, kube.UpgradeImages()...)
	for _, s := range []scenario{
		{"cluster-role-first", func(t *testing.T, s *shop) { testUpgrade(t, s, "Deployment", "DaemonSet") }},
		{"node-role-first", func(t *testing.T, s *shop) { testUpgrade(t, s, "DaemonSet", "Deployment") }},
		{"tainted", testTaintedNode},
		{"dead-agent", testDrainWithADeadAgent},
	} {
		t.Run(s.name, func(t *testing.T) { s.run(t, newShop(t, c, s.name)) })
	}
}

// install applies a chart but for one kind of workload, and waits for its rollout.
func (s *shop) install(t *testing.T, chart, except string) {
	t.Helper()
	s.Kubectl(t, "apply", "-f", chart+"/crds", "-f", "deploy/namespace.yaml")
	manifests := lab.Output(t, s.Command("helm", "template", "polypod", chart, "--namespace", kube.System))
	documents := slices.DeleteFunc(strings.Split(manifests, "\n---\n"), func(text string) bool {
		return strings.Contains(text, "\nkind: "+except+"\n")
	})
	s.Apply(t, kube.System, strings.Join(documents, "\n---\n"))
	for _, workload := range []string{"daemonset/polypod", "deployment/polypod-controller"} {
		s.Kubectl(t, "rollout", "status", workload, "-n", kube.System, "--timeout", lab.Patience.String())
	}
	// The Pod that was replaced may still lead.
	replicas := *kube.Get[appsv1.Deployment](t, s.Cluster, kube.System, "polypod-controller").Spec.Replicas
	lab.Eventually(t, "only the new cluster role is left", func() error {
		if pods := s.Controllers(t); len(pods) != int(replicas) {
			return fmt.Errorf("it has %d Pods", len(pods))
		}
		return nil
	})
}

// testUpgrade upgrades each role while a step is open, and takes a whole step in between.
func testUpgrade(t *testing.T, s *shop, first, second string) {
	s.install(t, kube.ReleasedChart, "")
	s.withRouter(t, 4)
	s.Spec.Handover, s.Spec.Steps = v1alpha1.Handover{Manual: true}, []int64{1, 1, 1, 1}
	s.open(t)
	before, done := s.containers(t), s.watch(t, 4)
	s.setUsers(t, 0, 4)
	for moved, upgrade := range []func(){
		func() { t.Log("upgrading the " + first); s.install(t, "deploy/chart", second) },
		func() {},
		func() { t.Log("upgrading the " + second); s.install(t, "deploy/chart", "") },
		func() {},
	} {
		s.awaitState(t, fmt.Sprintf("blue=%d,green=%d", 4-moved, moved), "HandingOver", "move them")
		move := exec.Command(lab.Bin("shop"), "move", "--router", "http://"+s.ServiceAddress(t, s.ns(), "shop-router"))
		move.Env = append(os.Environ(), "POLYPOD_FROM=blue", "POLYPOD_TO=green", "POLYPOD_USERS=1", "POLYPOD_STEP_ID="+s.Status.Order.ID)
		lab.Output(t, move)
		upgrade()
		s.approve(t)
	}
	s.await(t, "blue=0,green=4")
	done()
	s.wantTenants(t, `{"green":4}`)
	s.wantContainers(t, before)
	images := s.Kubectl(t, "get", "daemonset/polypod", "deployment/polypod-controller", "-n", kube.System, "-o", "jsonpath={..image}")
	if strings.Contains(images, kube.ReleasedImage) {
		t.Errorf("some role is still the old one: %s", images)
	}
	lab.Check(t, s.Client.Delete(t.Context(), s.PolyPod))
	s.awaitForgotten(t, s.Status.Node)
}

// awaitMoved waits until the shop is Ready on another node.
func (s *shop) awaitMoved(t *testing.T, from string) {
	t.Helper()
	kube.Await(t, s.Cluster, s.ns(), s.Name, "has left "+from, func(p *v1alpha1.PolyPod) bool {
		return p.Status.Node != from && p.Status.Node != ""
	})
	s.await(t, "blue=4,green=0")
}

func testTaintedNode(t *testing.T, s *shop) {
	s.install(t, "deploy/chart", "")
	s.open(t)
	node := s.Status.Node
	s.Kubectl(t, "taint", "node", node, "reserved:NoSchedule")
	defer s.Kubectl(t, "taint", "node", node, "reserved:NoSchedule-")
	lab.Check(t, s.Client.Delete(t.Context(), s.member(t, "blue")))
	s.awaitMoved(t, node)
	s.awaitEvents(t, v1alpha1.EventMemberCannotRun, 1)
}

func testDrainWithADeadAgent(t *testing.T, s *shop) {
	s.install(t, "deploy/chart", "")
	s.open(t)
	node := s.Status.Node
	avoidNode := fmt.Sprintf(`{"spec": {"template": {"spec": {"affinity": {"nodeAffinity": {
		"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
			{"matchExpressions": [{"key": %q, "operator": "NotIn", "values": [%q]}]}]}}}}}}}`, corev1.LabelHostname, node)
	s.Kubectl(t, "patch", "daemonset", "polypod", "-n", kube.System, "-p", avoidNode)
	s.awaitState(t, "blue=4,green=0", v1alpha1.ReasonNodeSilent, node)
	s.drain(t, node)
	s.awaitMoved(t, node)
}
