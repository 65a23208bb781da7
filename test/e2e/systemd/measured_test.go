//go:build e2e

package systemd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

const measuredSet = `{apiVersion: polypod.io/v1alpha1, kind: PolyPodSet, metadata: {name: hello}, spec: {template: {
  metadata: {labels: {app: hello, release: r%d}},
  spec: {containers: [{name: hello, image: "localhost/polypod-hello:v1", ports: [{containerPort: 8080}],
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: 500m, memory: 400Mi}},
    readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 5, timeoutSeconds: 30}}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: hello}, spec: {selector: {app: hello}, ports: [{port: 8080}]}}`

// testMeasuredSet releases one twice, on a node that has nothing left to request.
func testMeasuredSet(t *testing.T, c *kube.Cluster) {
	namespace := c.Namespace(t, "measured")
	release := func(number int) {
		c.Apply(t, namespace, fmt.Sprintf(measuredSet, number))
		kube.Await(t, c, namespace, "hello", "is released and measured", func(s *v1alpha1.PolyPodSet) bool {
			return s.Status.ObservedGeneration == s.Generation &&
				meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionReady) &&
				meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionReleasable)
		})
		lab.Eventually(t, "it is at rest", func() error { return checkAtRest(t, c, namespace) })
	}
	release(0)
	c.FillNodes(t, namespace)
	load := lab.Repeat(t, 100*time.Millisecond, func(int) error { return askAnEndpoint(c, namespace) })
	release(1)
	release(2)
	load.Stop()
	if t.Logf("%d of %d requests failed", load.Failed, load.Sent); load.Failed > 0 {
		t.Error(load.FirstError)
	}
	// The VM has no garbage collector.
	c.Kubectl(t, "delete", "polypodsets,polypods,pods", "--all", "--namespace", namespace, "--timeout", lab.Patience.String())
}

// checkAtRest fails unless the replica reserves its template's requests, and has one member with its limits.
func checkAtRest(t *testing.T, c *kube.Cluster, namespace string) error {
	var reserved lab.Size
	var limits []lab.Size
	for _, pod := range c.Pods(t, namespace, map[string]string{v1alpha1.LabelSet: "hello"}) {
		reserved = reserved.Plus(kube.Reserved(&pod))
		if pod.Labels[v1alpha1.LabelRole] != v1alpha1.RoleAnchor {
			continue
		}
		slice := "kubepods-burstable-pod" + strings.ReplaceAll(string(pod.UID), "-", "_")
		for _, group := range lab.Children(fmt.Sprintf("/kubepods.slice/kubepods-burstable.slice/%[1]s.slice/%[1]s-private.slice", slice)) {
			size, _ := lab.ReadSize(group) // it may just have gone
			limits = append(limits, size)
		}
	}
	request, limit := lab.Size{MilliCPU: 100, MemoryBytes: 256 << 20}, lab.Size{MilliCPU: 500, MemoryBytes: 400 << 20}
	if reserved != request || !slices.Equal(limits, []lab.Size{limit}) {
		return fmt.Errorf("it reserves %v, and its members have the limits %v", reserved, limits)
	}
	return nil
}

// askAnEndpoint sends a request where a proxy would, as the VM has none.
func askAnEndpoint(c *kube.Cluster, namespace string) error {
	var list discoveryv1.EndpointSliceList
	err := c.Client.List(context.Background(), &list, client.InNamespace(namespace),
		client.MatchingLabels{discoveryv1.LabelServiceName: "hello"})
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; ready != nil && *ready {
				_, err := lab.Get("http://" + endpoint.Addresses[0] + ":8080")
				return err
			}
		}
	}
	return errors.Join(err, errors.New("the Service has no endpoint"))
}
