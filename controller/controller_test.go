package controller_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/simnode"
)

// These tests run both roles on a real API server, with the chart's RBAC and
// admission policies.

func TestOnAnAPIServer(t *testing.T) {
	apiserver.Require(t)
	c := simnode.Start(t, 2)
	stop := runClusterRole(t, c)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *simnode.Cluster, simnode.Shop)
	}{
		{"release", testRelease},
		{"policies", testPolicies},
		{"hanging-webhooks", testHangingWebhooks},
		{"all-or-nothing", testAllOrNothing},
		{"unreadable", testUnreadableSpec},
		{"set-policies", testSetPolicies},
		{"untracked-replica", testUntrackedReplica},
		{"set-services", testSetServices},
		{"authors", testAuthors},
		{"anchors-budget", testAnchorsBudget},
		{"heartbeat", testHeartbeat},
	} {
		t.Run(test.name, func(t *testing.T) {
			c.Namespace(t, test.name)
			test.run(t, c, simnode.Shop{ObjectKey: client.ObjectKey{Namespace: test.name, Name: "shop"}, Users: 3, Webhook: "/moves"})
		})
	}
	stop()
	t.Run("certificate", func(t *testing.T) { testWebhookCertificate(t, c) })
	t.Run("no-set-crd", func(t *testing.T) { testWithoutTheSetsCRD(t, c) })
}

func runClusterRole(t *testing.T, c *simnode.Cluster) (stop func()) {
	return simnode.Run(t, func(ctx context.Context) error {
		return controller.RunCluster(ctx, controller.ClusterConfig{
			Config: controller.Config{Kube: c.AsClusterRole()}, LeaseNamespace: apiserver.System, AnchorImage: "polypod",
		})
	})
}

func get(t *testing.T, c *simnode.Cluster, shop simnode.Shop) *v1alpha1.PolyPod {
	p := &v1alpha1.PolyPod{}
	lab.Check(t, c.Client.Get(t.Context(), shop.ObjectKey, p))
	return p
}

func testRelease(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	c.Create(t, shop)
	c.Await(t, v1alpha1.ReasonRunning, shop)
	c.Release(t, shop, true)
	c.Await(t, v1alpha1.ReasonRunning, shop)
	lab.Eventually(t, "the checkpoint has the new counts", func() error {
		if text := get(t, c, shop).Annotations[v1alpha1.AnnotationCheckpoint]; !strings.Contains(text, `{"name":"green","users":3,`) {
			return fmt.Errorf("it is %s", text)
		}
		return nil
	})
	if p := get(t, c, shop); p.Status.Users != "blue=0,green=3" || p.Generation != 2 {
		t.Errorf("it has %s at generation %d", p.Status.Users, p.Generation)
	}
}

func testPolicies(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	c.Create(t, shop)
	c.Await(t, v1alpha1.ReasonRunning, shop)
	p := get(t, c, shop)
	ownNode, otherNode := c.AsNodeRole(p.Status.Node), c.AsNodeRole("elsewhere")
	lease := func(name string) client.Object {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: apiserver.System, Name: name}}
	}
	for _, write := range []write{
		{
			ownNode, p,
			`{"status": {"revision": 9, "cgroup": "/", "allocated": null, "slots": 9, ` +
				`"versions": null, "step": null, "strays": [], "report": null}}`,
			"",
		},
		{ownNode, p, `{"status": {"node": "another"}}`, "the cluster role's part"},
		{ownNode, p, `{"status": {"accepted": null}}`, "the cluster role's part"},
		{ownNode, p, `{"status": {"history": null}}`, "the cluster role's part"},
		{otherNode, p, `{"status": {"slots": 9}}`, "only the status of its own node"},
		{ownNode, p, `{"spec": {"paused": true}}`, "cannot patch"},
		{ownNode, lease(p.Status.Node), `{"spec": {"holderIdentity": "x"}}`, ""},
		{otherNode, lease(p.Status.Node), `{"spec": {"holderIdentity": "x"}}`, "only the Lease of its own node"},
		{ownNode, lease("polypod-controller"), `{"spec": {"holderIdentity": "x"}}`, "only the Lease of its own node"},

		{c.AsClusterRole(), p, `{"metadata": {"annotations": {"polypod.io/checkpoint": "{}"}}}`, ""},
		{c.AsClusterRole(), p, `{"spec": {"paused": true}}`, annotationOnly},
		{c.AsClusterRole(), p, `{"metadata": {"annotations": {"polypod.io/approve": "x"}}}`, annotationOnly},
		{c.AsClusterRole(), p, `{"metadata": {"labels": {"a": "b"}}}`, annotationOnly},
		{c.AsClusterRole(), p, `{"metadata": {"finalizers": ["a.example/b"]}}`, annotationOnly},

		{
			c.Config, p, `[{"op": "add", "path": "/spec/versions/0/template/spec/containers/0/image", "value": "new"}]`,
			"the template of blue is immutable",
		},
		{c.Config, p, `[{"op": "add", "path": "/spec/versions/1/template/spec/containers/0/image", "value": "new"}]`, ""},
	} {
		write.try(t, c)
	}
}

const annotationOnly = "may write only the status and the annotation"

// write is a patch, and a phrase of the error that it should get, if any.
type write struct {
	as          *rest.Config
	object      client.Object
	patch, want string
}

func (w write) try(t *testing.T, c *simnode.Cluster) {
	t.Helper()
	as, object := c.NewClient(t, w.as), w.object.DeepCopyObject().(client.Object)
	patch := client.RawPatch(types.MergePatchType, []byte(w.patch))
	if strings.HasPrefix(w.patch, "[") {
		patch = client.RawPatch(types.JSONPatchType, []byte(w.patch))
	}
	var err error
	if strings.HasPrefix(w.patch, `{"status"`) {
		err = as.Status().Patch(t.Context(), object, patch, client.DryRunAll)
	} else {
		err = as.Patch(t.Context(), object, patch, client.DryRunAll)
	}
	if (err == nil) != (w.want == "") || !strings.Contains(fmt.Sprint(err), w.want) {
		t.Errorf("%s as %s gave %v, want %q", w.patch, w.as.Impersonate.UserName, err, w.want)
	}
}

// More webhooks hang than the role has workers.
func testHangingWebhooks(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	c.Create(t, shop)
	var stuck []simnode.Shop
	for i := range 20 {
		key := client.ObjectKey{Namespace: shop.Namespace, Name: fmt.Sprint("stuck", i)}
		stuck = append(stuck, simnode.Shop{ObjectKey: key, Users: 1, Webhook: "/hangs"})
		c.Create(t, stuck[i])
	}
	c.Await(t, v1alpha1.ReasonRunning, append(stuck, shop)...)
	for _, other := range stuck {
		c.Release(t, other, true)
	}
	lab.Eventually(t, "all their calls hang at once", func() error {
		if n := c.Hanging.Load(); n < int64(len(stuck)) {
			return fmt.Errorf("%d do", n)
		}
		return nil
	})
	c.Release(t, shop, true)
	c.Await(t, v1alpha1.ReasonRunning, shop)
}

func testAllOrNothing(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	theirs := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: shop.Namespace, Name: "shop-green"},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}
	lab.Check(t, c.Client.Create(t.Context(), theirs))
	c.Create(t, shop)
	c.Await(t, v1alpha1.ReasonRejected, shop)
	lab.Eventually(t, "nothing is left between attempts", func() error {
		var pods corev1.PodList
		var services corev1.ServiceList
		lab.Check(t, c.Client.List(t.Context(), &pods, client.InNamespace(shop.Namespace)))
		lab.Check(t, c.Client.List(t.Context(), &services, client.InNamespace(shop.Namespace), client.HasLabels{v1alpha1.LabelName}))
		if len(pods.Items)+len(services.Items) > 0 {
			return fmt.Errorf("there are %d Pods and %d Services", len(pods.Items), len(services.Items))
		}
		return nil
	})
	lab.Check(t, c.Client.Delete(t.Context(), theirs))
	c.Await(t, v1alpha1.ReasonRunning, shop)
}

// An earlier CRD let in a deadline that the Go type cannot hold.
func testUnreadableSpec(t *testing.T, c *simnode.Cluster, shop simnode.Shop) {
	other := simnode.Shop{ObjectKey: client.ObjectKey{Namespace: shop.Namespace, Name: "other"}, Users: 1, Webhook: "/moves"}
	c.Create(t, shop)
	c.Await(t, v1alpha1.ReasonRunning, shop)
	before := get(t, c, shop)

	object := func(apiVersion, kind string, key client.ObjectKey) *unstructured.Unstructured {
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}}", apiVersion, kind, key.Namespace, key.Name)
		return apiserver.Decode(t, text)[0]
	}
	crd := object(apiextensionsv1.SchemeGroupVersion.String(), "CustomResourceDefinition", client.ObjectKey{Name: "polypods.polypod.io"})
	lab.Check(t, c.Client.Patch(t.Context(), crd, client.RawPatch(types.JSONPatchType, []byte(
		`[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/progressDeadlineSeconds", `+
			`"value": {"type": "integer"}}]`))))
	p := object(v1alpha1.GroupVersion.String(), v1alpha1.Kind, shop.ObjectKey)
	setDeadline := func(seconds int64) error {
		patch := fmt.Appendf(nil, `{"spec": {"progressDeadlineSeconds": %d}}`, seconds)
		return c.Client.Patch(t.Context(), p, client.RawPatch(types.MergePatchType, patch))
	}
	lab.Eventually(t, "the API server takes it", func() error { return setDeadline(1 << 40) })
	lab.Eventually(t, "the status says what is wrong", func() error {
		lab.Check(t, c.Client.Get(t.Context(), shop.ObjectKey, p))
		text := fmt.Sprint(p.Object["status"])
		if !strings.Contains(text, v1alpha1.ReasonInvalidSpec) || !strings.Contains(text, "progressDeadlineSeconds") {
			return fmt.Errorf("it is %.500s", text)
		}
		return nil
	})

	c.Create(t, other)
	c.Await(t, v1alpha1.ReasonRunning, other)
	lab.Check(t, setDeadline(60))
	c.Await(t, v1alpha1.ReasonRunning, shop)
	if after := get(t, c, shop); after.Status.Anchor != before.Status.Anchor || after.Status.Revision != before.Status.Revision {
		t.Errorf("it has been disturbed: %+v", after.Status)
	}
}
