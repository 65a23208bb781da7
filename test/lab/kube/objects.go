package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/test/lab"
)

// object is a pointer to a Kubernetes type.
type object[T any] interface {
	*T
	client.Object
}

// Get returns an object that must exist.
func Get[T any, P object[T]](t lab.T, c *Cluster, namespace, name string) P {
	t.Helper()
	obj := P(new(T))
	lab.Check(t, c.Client.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, obj))
	return obj
}

// Await waits until an object exists and passes a test, and returns it.
func Await[T any, P object[T]](t lab.T, c *Cluster, namespace, name, what string, test func(P) bool) (obj P) {
	t.Helper()
	lab.Eventually(t, name+" "+what, func() error {
		obj = new(T)
		if err := c.Client.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil || test(obj) {
			return err
		}
		text, _ := yaml.Marshal(obj) // it came from JSON
		_, status, _ := strings.Cut(string(text), "\nstatus:")
		_, conditions, _ := strings.Cut(status, "\n  conditions:")
		return fmt.Errorf("its status has:%.1200s", cmp.Or(conditions, status))
	})
	return obj
}

// AwaitGone waits until an object no longer exists.
func (c *Cluster) AwaitGone(t lab.T, obj client.Object) {
	t.Helper()
	uid := obj.GetUID()
	lab.Eventually(t, obj.GetName()+" has gone", func() error {
		err := c.Client.Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
		if apierrors.IsNotFound(err) || err == nil && obj.GetUID() != uid {
			return nil
		}
		return cmp.Or(err, errors.New("it is still there"))
	})
}

// Pods returns the Pods of a namespace that have the labels.
func (c *Cluster) Pods(t lab.T, namespace string, labels map[string]string) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	lab.Check(t, c.Client.List(context.Background(), &pods, client.InNamespace(namespace), client.MatchingLabels(labels)))
	return pods.Items
}

// Ready reports whether a Pod serves, and is not being deleted.
func Ready(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// ReadyEndpoints returns the Pods to which a slice leads.
func ReadyEndpoints(slice *discoveryv1.EndpointSlice) (pods []string) {
	for _, endpoint := range slice.Endpoints {
		if *endpoint.Conditions.Ready {
			pods = append(pods, endpoint.TargetRef.Name)
		}
	}
	return pods
}

// Namespace makes a namespace, which is deleted with no grace when the test ends.
func (c *Cluster) Namespace(t lab.T, name string) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	lab.Check(t, c.Client.Create(context.Background(), namespace))
	Await(t, c, name, "default", "exists", func(*corev1.ServiceAccount) bool { return true })
	t.Cleanup(func() {
		c.ReportIfFailed(t)
		lab.Check(t, client.IgnoreNotFound(c.Client.Delete(context.Background(), namespace)))
		lab.Check(t, c.Client.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(name), client.GracePeriodSeconds(0)))
	})
	return name
}

// ServiceAddress returns the address of a Service's first port.
func (c *Cluster) ServiceAddress(t lab.T, namespace, name string) string {
	t.Helper()
	spec := Get[corev1.Service](t, c, namespace, name).Spec
	return fmt.Sprint(spec.ClusterIP, ":", spec.Ports[0].Port)
}

// Node returns the node with a name.
func (c *Cluster) Node(name string) *Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	c.t.Fatalf("there is no node %q", name)
	return nil
}

// Source returns a file of the repository, with each pair of edits replacing
// some of its text.
func Source(t lab.T, path string, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile(lab.Source(path))
	lab.Check(t, err)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(string(data), edits[i]) {
			t.Fatalf("%s has no %q", path, edits[i])
		}
	}
	return strings.NewReplacer(edits...).Replace(string(data))
}
