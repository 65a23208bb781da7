package controller_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/simnode"
)

// createSet creates one with one replica and one Service.
func createSet(t *testing.T, c *simnode.Cluster, key client.ObjectKey) *v1alpha1.PolyPodSet {
	set := &v1alpha1.PolyPodSet{}
	lab.Check(t, c.Client.Create(t.Context(), apiserver.Decode(t, fmt.Sprintf(`
apiVersion: polypod.io/v1alpha1
kind: PolyPodSet
metadata: {namespace: %s, name: %s}
spec:
  replicas: 1
  budget: {cpu: 500m, memory: 256Mi}
  versions:
  - name: stable
    users: 2
    base: {cpu: 10m, memory: 16Mi}
    perUser: {cpu: 100m, memory: 1Mi}
    template: {spec: {containers: [{name: app, image: shop, ports: [{containerPort: 80}]}]}}`, key.Namespace, key.Name))[0]))
	lab.Check(t, c.Client.Get(t.Context(), key, set))
	return set
}

func awaitReplica(t *testing.T, c *simnode.Cluster, set *v1alpha1.PolyPodSet) *v1alpha1.PolyPod {
	var replicas v1alpha1.PolyPodList
	lab.Eventually(t, "the set has a replica", func() error {
		ofSet := client.MatchingLabels{v1alpha1.LabelSet: set.Name}
		lab.Check(t, c.Client.List(t.Context(), &replicas, client.InNamespace(set.Namespace), ofSet))
		if len(replicas.Items) != 1 {
			return fmt.Errorf("it has %d", len(replicas.Items))
		}
		return nil
	})
	return &replicas.Items[0]
}

// The cluster role may write a set's replicas, and cannot make a PolyPod of a user's into one.
func testSetPolicies(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	c.Create(t, shop)
	lone, set, role := get(t, c, shop), createSet(t, c, client.ObjectKey{Namespace: shop.Namespace, Name: "set"}), c.AsClusterRole()
	replica := awaitReplica(t, c, set)
	for _, write := range []write{
		{role, set, `{"metadata": {"annotations": {"polypod.io/checkpoint": "{}"}}}`, ""},
		{role, set, `{"metadata": {"annotations": {"polypod.io/restartedAt": "now"}}}`, annotationOnly},
		{role, set, `{"spec": {"replicas": 9}}`, annotationOnly},
		{role, replica, `{"spec": {"paused": true}}`, ""},
		{role, replica, `{"spec": {"replica": null}}`, "replica"},
		{role, lone, `{"spec": {"replica": {"set": "set", "state": "Leaving"}}}`, "replica"},
		{c.AsNodeRole("node1"), set, `{"status": {"replicas": 9}}`, "cannot patch"},
	} {
		write.try(t, c)
	}

	as := c.NewClient(t, role)
	another := &v1alpha1.PolyPod{ObjectMeta: metav1.ObjectMeta{Namespace: lone.Namespace, Name: "another"}, Spec: lone.Spec}
	for what, err := range map[string]error{
		"create a lone PolyPod": as.Create(t.Context(), another, client.DryRunAll),
		"delete a lone PolyPod": as.Delete(t.Context(), lone, client.DryRunAll),
		"delete a set":          as.Delete(t.Context(), set, client.DryRunAll),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("to %s gave %v", what, err)
		}
	}
}

// A set leaves alone a Service of another's, and repairs its own even if that has lost the
// labels by which it is watched.
func testSetServices(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	theirs := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: shop.Namespace, Name: shop.Name},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}
	lab.Check(t, c.Client.Create(t.Context(), theirs))
	set := createSet(t, c, shop.ObjectKey)
	lab.Eventually(t, "the set says that the name is taken", func() error {
		lab.Check(t, c.Client.Get(t.Context(), shop.ObjectKey, set))
		stalled := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionStalled)
		if stalled == nil || stalled.Reason != v1alpha1.ReasonRejected || !strings.Contains(stalled.Message, "delete or rename") {
			return fmt.Errorf("it says %v", stalled)
		}
		return nil
	})
	lab.Check(t, c.Client.Delete(t.Context(), theirs, client.Preconditions{ResourceVersion: &theirs.ResourceVersion}))

	service := &corev1.Service{}
	checkService := func() error {
		err := c.Client.Get(t.Context(), shop.ObjectKey, service)
		revision := set.Status.Revisions[0].Name
		if err == nil && (service.Spec.Selector[v1alpha1.LabelVersion] != revision || service.Labels[v1alpha1.LabelSet] != set.Name) {
			err = fmt.Errorf("it has the labels %v, and selects %v", service.Labels, service.Spec.Selector)
		}
		return err
	}
	lab.Eventually(t, "the set has its Service", checkService)
	uid := service.UID
	strip := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": null}, "spec": {"selector": null}}`))
	lab.Check(t, c.Client.Patch(t.Context(), service, strip))
	lab.Eventually(t, "the Service is repaired", checkService)
	if service.UID != uid {
		t.Error("it was replaced")
	}
}

// So it is after an upgrade by Helm alone, until someone applies the CRDs.
func testWithoutTheSetsCRD(t *testing.T, c *simnode.Cluster) {
	manifest, err := os.ReadFile("../deploy/chart/crds/polypod.io_polypodsets.yaml")
	lab.Check(t, err)
	crd := apiserver.Decode(t, string(manifest))[0]
	lab.Check(t, c.Client.Delete(t.Context(), crd))
	lab.Eventually(t, "the kind has gone", func() error {
		if err := c.NewClient(t, c.Config).List(t.Context(), &v1alpha1.PolyPodSetList{}); !meta.IsNoMatchError(err) {
			return errors.Join(errors.New("it is still known"), err)
		}
		return nil
	})
	runClusterRole(t, c)
	shop := simnode.Shop{ObjectKey: client.ObjectKey{Namespace: "no-set-crd", Name: "shop"}, Users: 1, Webhook: "/moves"}
	c.Namespace(t, shop.Namespace)
	c.Create(t, shop)
	c.Await(t, v1alpha1.ReasonRunning, shop)

	lab.Eventually(t, "the CRD is installed", func() error { return c.Client.Create(t.Context(), crd) })
	lab.Eventually(t, "the kind is served", func() error { return c.Client.List(t.Context(), &v1alpha1.PolyPodSetList{}) })
	key := client.ObjectKey{Namespace: shop.Namespace, Name: "set"}
	createSet(t, c, key)
	lab.Eventually(t, "the set has its Service", func() error { return c.Client.Get(t.Context(), key, &corev1.Service{}) })
}

func testHeartbeat(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	set, lease := createSet(t, c, shop.ObjectKey), &coordinationv1.Lease{}
	lab.Eventually(t, "the namespace has the Lease", func() error {
		return c.Client.Get(t.Context(), client.ObjectKey{Namespace: shop.Namespace, Name: v1alpha1.HeartbeatLease}, lease)
	})
	if lease.OwnerReferences[0].UID != set.UID || lease.Spec.RenewTime.Time.Before(set.CreationTimestamp.Time) {
		t.Errorf("it is %+v", lease)
	}
	other := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: shop.Namespace, Name: "other"}}
	write{c.AsClusterRole(), other, `{"spec": {"holderIdentity": "x"}}`, "cannot patch"}.try(t, c)
}

// testUntrackedReplica checks that the API server stops tracking a replica's managers, even for the writes of its status.
func testUntrackedReplica(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	c.Create(t, shop)
	set := createSet(t, c, client.ObjectKey{Namespace: shop.Namespace, Name: "set"})
	lab.Eventually(t, "the replica serves, and has no managers", func() error {
		replica := awaitReplica(t, c, set)
		if replica.Generation == 1 || replica.Status.ObservedGeneration != replica.Generation || len(replica.ManagedFields) > 0 {
			return fmt.Errorf("generation %d has %d", replica.Generation, len(replica.ManagedFields))
		}
		return nil
	})
}
