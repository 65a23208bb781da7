//go:build e2e

package sets

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// traffic waits for a first answer, and then sends requests at a steady rate.
func (s *set) traffic(t *testing.T, perSecond float64) *lab.Traffic {
	t.Helper()
	ask := s.client(t)
	s.awaitAnswer(t, ask, "hello from v1")
	return lab.StartTraffic(t, perSecond, func(int) error { _, err := ask(); return err })
}

// servingPods returns a member that serves, and its anchor.
func (s *set) servingPods(t *testing.T) (anchor, member *corev1.Pod) {
	members := s.pods(t, v1alpha1.LabelServing, "true")
	member = &members[slices.IndexFunc(members, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })]
	replica := kube.Get[v1alpha1.PolyPod](t, s.Cluster, s.ns(), member.Labels[v1alpha1.LabelName])
	return kube.Get[corev1.Pod](t, s.Cluster, s.ns(), replica.Status.Anchor), member
}

// testEviction asks once for the eviction of the only replica, and gives up.
func testEviction(t *testing.T, s *set) {
	s.Spec.Replicas = new(int32(1))
	traffic := s.open(t).traffic(t, 20)
	anchor, member := s.servingPods(t)

	controllerKill.Lock()
	defer controllerKill.Unlock()
	lab.Check(t, s.Evict(anchor, metav1.DryRunAll))
	if marks := s.kubectl(t, "get", "polypods", "-o", `jsonpath={.items[*].metadata.annotations.polypod\.io/evicted}`); marks != "" {
		t.Fatalf("a dry run has left the annotation %s", marks)
	}
	s.WantHeld(t, member, "is replacing its replica")
	s.WantHeld(t, anchor, "is replacing its replica")
	s.AwaitGone(t, anchor)
	s.awaitSettled(t)
	traffic.Stop().WantNoFailure(t, s.ns())
}

// drain starts "kubectl drain", and returns a function that waits for its success.
func drain(t *testing.T, c *kube.Cluster, nodes ...string) (wait func()) {
	var out strings.Builder
	args := []string{"drain", "--ignore-daemonsets", "--timeout", lab.Patience.String()}
	cmd, start := c.Command("kubectl", append(args, nodes...)...), time.Now()
	cmd.Stdout, cmd.Stderr = &out, &out
	lab.Check(t, cmd.Start())
	return func() {
		t.Helper()
		if err := cmd.Wait(); err != nil {
			t.Fatalf("draining %s: %v\n%s", nodes, err, lab.Tail(out.String(), 20))
		}
		t.Logf("draining %s took %v", nodes, time.Since(start).Round(time.Second))
	}
}
