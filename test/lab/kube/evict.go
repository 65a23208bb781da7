package kube

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/test/lab"
)

// Evict asks once for a Pod's eviction, as a drain does. dryRun is that of its options.
func (c *Cluster) Evict(pod *corev1.Pod, dryRun ...string) error {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun}}
	return c.Client.SubResource("eviction").Create(context.Background(), pod, eviction)
}

// WantHeld asks for a Pod's eviction, which must get a 429 with the phrases and leave the Pod alone.
func (c *Cluster) WantHeld(t lab.T, pod *corev1.Pod, phrases ...string) {
	t.Helper()
	err := c.Evict(pod)
	if !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the eviction of %s gave %v, want 429", pod.Name, err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the eviction of %s gave %v, want %q", pod.Name, err, phrase)
		}
	}
	if Get[corev1.Pod](t, c, pod.Namespace, pod.Name).DeletionTimestamp != nil {
		t.Fatalf("%s is being deleted", pod.Name)
	}
}

// Protect applies the PodDisruptionBudget "members", with a limit such as "minAvailable: 1", to the
// members of a namespace. It waits until that has a status.
func (c *Cluster) Protect(t lab.T, namespace, limit string) {
	t.Helper()
	c.Apply(t, namespace, `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: members}
spec:
  `+limit+`
  selector: {matchExpressions: [{key: polypod.io/version, operator: Exists}]}`)
	Await(t, c, namespace, "members", "has a status", func(b *policyv1.PodDisruptionBudget) bool {
		return len(b.Status.Conditions) > 0 && b.Status.ObservedGeneration == b.Generation
	})
}
