//go:build e2e

package controller

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func testRejectedService(t *testing.T, s *shop) {
	// It has the label, but was there before. Blue's objects are made first.
	s.Apply(t, s.ns(), `{apiVersion: v1, kind: Service, metadata: {name: shop-green, labels: {polypod.io/name: shop}},
  spec: {clusterIP: None}}`)
	theirs := kube.Get[corev1.Service](t, s.Cluster, s.ns(), "shop-green")
	s.create(t)
	s.awaitState(t, "", "Rejected", "the Service of green", "already exists")
	s.wantCondition(t, "Applied", false)
	lab.Eventually(t, "nothing is left between attempts", func() error {
		uids := s.Kubectl(t, "get", "pods,services", "-n", s.ns(), "-o", "jsonpath={.items[*].metadata.uid}")
		if uids != string(theirs.UID) {
			return fmt.Errorf("there are %s", uids)
		}
		return nil
	})

	s.edit(t, func(spec *v1alpha1.Spec) { retemplate(&spec.Versions[1], `"args"`, `"arguments"`) })
	s.awaitState(t, "", "InvalidSpec", `unknown field "spec.containers[0].arguments"`)
	lab.Check(t, s.Client.Delete(t.Context(), theirs))
	s.edit(t, func(spec *v1alpha1.Spec) { retemplate(&spec.Versions[1], `"arguments"`, `"args"`) })
	s.await(t, "blue=4,green=0")
}

// testEvictedAnchor runs where the quota holds the budget just once.
func testEvictedAnchor(t *testing.T, s *shop) {
	s.Apply(t, s.ns(), `{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {requests.cpu: 610m}}}`)
	s.open(t)
	anchor := kube.Get[corev1.Pod](t, s.Cluster, s.ns(), s.Status.Anchor)
	ends := s.WatchEnds(t, s.ns(), map[string]string{v1alpha1.LabelName: s.Name})
	lab.Check(t, s.Client.SubResource("eviction").Create(t.Context(), anchor, &policyv1.Eviction{}))
	ends.WantGraceful(t)
	s.await(t, "blue=4,green=0")
	if s.Status.Anchor == anchor.Name {
		t.Errorf("the anchor is still %s", anchor.Name)
	}
}

func testSpread(t *testing.T, s *shop) {
	// Both would rather be on the first node.
	s.Spec.Budget.CPU, s.Spec.Versions[0].Users = resource.MustParse("140m"), 0
	s.Spec.Anchor.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.DoNotSchedule
	s.Spec.Anchor.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"node1"}},
			},
		}}},
	}}
	other := &shop{Cluster: s.Cluster, PolyPod: s.DeepCopy()}
	other.Name = "other"
	other.create(t)
	s.open(t)
	other.await(t, "blue=0,green=0")
	if s.Status.Node == other.Status.Node {
		t.Errorf("both are on %s", s.Status.Node)
	}
}

func testPolicies(t *testing.T, s *shop) {
	s.open(t)
	for want, edit := range map[string]func(*v1alpha1.Spec){
		"the budget is immutable":           func(spec *v1alpha1.Spec) { spec.Budget.CPU = resource.MustParse("600m") },
		"the template of blue is immutable": func(spec *v1alpha1.Spec) { retemplate(&spec.Versions[0], "shop:", "another:") },
		"spec.versions[0].users":            func(spec *v1alpha1.Spec) { spec.Versions[0].Users = -1 },
	} {
		if err := s.tryEdit(t, edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.edit(t, func(spec *v1alpha1.Spec) { retemplate(&spec.Versions[0], "blue", "navy") })
	s.awaitState(t, "blue=4,green=0", "InvalidSpec", `the template of "blue" is immutable`)
	s.Kubectl(t, "patch", "polypod", "shop", "-n", s.ns(), "--type=merge", "-p", `{"spec": {"budget": {"memory": "321536Ki"}}}`)
	patch := s.Command("kubectl", "patch", "polypod", "shop", "-n", s.ns(), "--type=merge", "-p", `{"spec": {"sharedMemory": "1e-200"}}`)
	if out, err := patch.CombinedOutput(); err == nil || !strings.Contains(string(out), "spec.sharedMemory") {
		t.Errorf("a huge exponent gave %s", out)
	}

	// The node role, with the token that its Pod on each node would have.
	for _, node := range s.Nodes {
		token := s.Kubectl(t, "create", "token", "polypod-node", "-n", kube.System,
			"--bound-object-kind=Pod", "--bound-object-name", s.agentPod(t, node.Name).Name)
		cases := map[string]string{`--subresource=status -p {"status":{"slots":99}}`: "only the status of its own node"}
		if node.Name == s.Status.Node {
			cases = map[string]string{
				`--subresource=status -p {"status":{"slots":99}}`:       "patched",
				`--subresource=status -p {"status":{"node":"another"}}`: "the cluster role's part",
				`--subresource=status -p {"status":{"accepted":null}}`:  "the cluster role's part",
				`-p {"spec":{"paused":true}}`:                           "cannot patch",
			}
		}
		for args, want := range cases {
			command := "patch polypod shop --dry-run=server --type=merge -n " + s.ns() + " --token " + token + " " + args
			if out, _ := s.Command("kubectl", strings.Fields(command)...).CombinedOutput(); !strings.Contains(string(out), want) {
				t.Errorf("on %s, %s gave %s; want %q", node.Name, args, out, want)
			}
		}
	}
}
