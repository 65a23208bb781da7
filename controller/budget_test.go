package controller_test

import (
	"fmt"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/simnode"
)

// The test writes the status that Kubernetes' disruption controller would.
func testAnchorsBudget(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	replica := awaitReplica(t, c, createSet(t, c, shop.ObjectKey))
	labels := "{polypod.io/version: " + replica.Spec.Versions[0].Name + "}"
	create := func(manifest string) client.Object {
		object := apiserver.Decode(t, manifest)[0]
		object.SetNamespace(shop.Namespace)
		lab.Check(t, c.Client.Create(t.Context(), object))
		return object
	}
	budget := func(name, selector string) client.Object {
		return create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: ` + name + `},
  spec: {maxUnavailable: 1, selector: {` + selector + `}}}`)
	}
	setStatus := func(object client.Object, status string) {
		lab.Check(t, c.Client.Status().Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))))
	}
	awaitMinAvailable := func(want string) {
		t.Helper()
		lab.Eventually(t, "the anchors' budget has the minAvailable "+want, func() error {
			var anchors policyv1.PodDisruptionBudget
			err := c.Client.Get(t.Context(), client.ObjectKey{Namespace: shop.Namespace, Name: shop.Name + "-polypod-anchors"}, &anchors)
			if got := anchors.Spec.MinAvailable.String(); got != want {
				return fmt.Errorf("it has %s: %v", got, err)
			}
			return client.IgnoreNotFound(err)
		})
	}
	const none = "<nil>"

	setStatus(budget("of-others", `matchLabels: {app: other}`), `{"desiredHealthy": 9}`)
	users := budget("of-members", "matchLabels: "+labels)
	setStatus(users, `{"desiredHealthy": 3}`)
	awaitMinAvailable("3")

	other := create(`{apiVersion: v1, kind: Pod, metadata: {name: other, labels: ` + labels + `},
  spec: {schedulingGates: [{name: example.com/stays}], containers: [{name: app, image: app}]}}`)
	setStatus(other, fmt.Sprintf(`{"conditions": [{"type": %q, "status": "True"}]}`, corev1.PodReady))
	setStatus(users, `{"currentHealthy": 2}`)
	awaitMinAvailable("2")

	// An anchor that was in two budgets could not be evicted.
	ofAll := budget("of-all", ``)
	awaitMinAvailable(none)
	lab.Check(t, c.Client.Delete(t.Context(), ofAll))
	awaitMinAvailable("2")
	lab.Check(t, c.Client.Delete(t.Context(), users))
	awaitMinAvailable(none)

	var scale autoscalingv1.Scale
	if lab.Check(t, c.Client.SubResource("scale").Get(t.Context(), replica, &scale)); scale.Spec.Replicas != 1 {
		t.Errorf("a budget would expect %d Pods of a replica", scale.Spec.Replicas)
	}
}
