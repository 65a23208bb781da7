//go:build e2e

package sets

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

const (
	// shortDrain outlasts the two seconds for which Traefik gathers changes.
	shortDrain = 6
	// endlessDrain keeps a step open for as long as a test needs.
	endlessDrain = 3600
)

// oneStepCPU lets all four users move at once. The example's budget takes two steps.
var oneStepCPU = resource.MustParse("210m")

// set is a PolyPodSet in a namespace of its own, as it was last seen.
type set struct {
	*kube.Cluster
	*v1alpha1.PolyPodSet
}

// newSet returns the example with a route, not yet created, with shorter waits.
func newSet(t *testing.T, c *kube.Cluster, namespace string) *set {
	s := &set{Cluster: c, PolyPodSet: &v1alpha1.PolyPodSet{}}
	manifest := kube.Source(t, "examples/hello/declared.yaml", "hello.example", namespace+".example")
	lab.Check(t, yaml.UnmarshalStrict([]byte(manifest), s.PolyPodSet))
	s.PolyPodSet.Namespace = c.Namespace(t, namespace)
	s.Spec.Handover.DrainSeconds, s.Spec.PreStopSeconds = new(int32(shortDrain)), new(int64(2))
	t.Cleanup(func() {
		lab.Check(t, c.Client.DeleteAllOf(lab.Context(t), &v1alpha1.PolyPodSet{}, client.InNamespace(namespace)))
	})
	s.reportIfFailed(t)
	return s
}

func (s *set) reportIfFailed(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := s.Command("kubectl", "events", "--namespace", s.ns()).CombinedOutput() // what it printed says if it failed
			t.Logf("the events of %s end:\n%s", s.ns(), lab.Tail(string(out), 60))
		}
	})
}

func (s *set) ns() string { return s.PolyPodSet.Namespace }

func (s *set) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return s.Kubectl(t, append(args, "--namespace", s.ns())...)
}

func (s *set) polypod(t *testing.T, command string, flags ...string) {
	t.Helper()
	lab.Output(t, s.Command(lab.Bin("polypod"), append([]string{command, s.Name, "--namespace", s.ns()}, flags...)...))
}

func (s *set) create(t *testing.T) { lab.Check(t, s.Client.Create(t.Context(), s.PolyPodSet)) }

func (s *set) open(t *testing.T) *set {
	t.Helper()
	s.create(t)
	s.awaitSettled(t)
	return s
}

func (s *set) edit(t *testing.T, edit func(*v1alpha1.SetSpec)) {
	t.Helper()
	next := s.DeepCopy()
	edit(&next.Spec)
	lab.Check(t, s.Client.Patch(t.Context(), next, client.MergeFrom(s.PolyPodSet)))
	s.PolyPodSet = next
}

// retemplate replaces some texts in the template, given in pairs of the old and the new.
func (s *set) retemplate(t *testing.T, pairs ...string) {
	t.Helper()
	s.edit(t, func(spec *v1alpha1.SetSpec) {
		template := spec.Versions[0].Template
		for pair := range slices.Chunk(pairs, 2) {
			if !bytes.Contains(template.Raw, []byte(pair[0])) {
				t.Fatalf("there is no %s in %s", pair[0], template.Raw)
			}
			template.Raw = bytes.ReplaceAll(template.Raw, []byte(pair[0]), []byte(pair[1]))
		}
	})
}

func (s *set) setDrain(t *testing.T, seconds int32) {
	t.Helper()
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Handover.DrainSeconds = &seconds })
}

// await waits until the status of the latest spec passes a test.
func (s *set) await(t *testing.T, what string, test func(*v1alpha1.SetStatus) bool) {
	t.Helper()
	s.PolyPodSet = kube.Await(t, s.Cluster, s.ns(), s.Name, what, func(p *v1alpha1.PolyPodSet) bool {
		return p.Status.ObservedGeneration == p.Generation && test(&p.Status)
	})
}

// awaitState waits until the Ready condition has a reason, and a message with the phrases.
func (s *set) awaitState(t *testing.T, reason string, phrases ...string) {
	t.Helper()
	s.await(t, fmt.Sprintf("is %s with %q", reason, phrases), func(status *v1alpha1.SetStatus) bool {
		c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		isMissing := func(phrase string) bool { return !strings.Contains(c.Message, phrase) }
		return c != nil && c.Reason == reason && !slices.ContainsFunc(phrases, isMissing)
	})
}

func (s *set) wantCondition(t *testing.T, kind string, want bool) {
	t.Helper()
	if meta.IsStatusConditionTrue(s.Status.Conditions, kind) != want {
		t.Errorf("%s is %v, want %v", kind, meta.FindStatusCondition(s.Status.Conditions, kind), want)
	}
}

// awaitSettled waits until it is Ready, and all that is left is one revision
// with every user: in the status, on the nodes, in the Services and in the route.
func (s *set) awaitSettled(t *testing.T) {
	t.Helper()
	s.awaitState(t, "Running")
	s.wantCondition(t, v1alpha1.ConditionReady, true)
	s.wantCondition(t, v1alpha1.ConditionAvailable, true)
	s.wantCondition(t, v1alpha1.ConditionStalled, false)
	users := s.Spec.Versions[0].Users
	s.await(t, "has one revision, on every replica", func(status *v1alpha1.SetStatus) bool {
		return len(status.Revisions) == 1 && status.Revisions[0].Users == users && status.AvailableReplicas == *s.Spec.Replicas
	})
	s.awaitSizes(t, users)

	service := s.Status.Revisions[0].Service
	if s.Spec.Handover.Route == nil {
		s.awaitOutput(t, s.Name+" "+service, "services", "{.items[*].metadata.name}")
		return
	}
	revision := s.Status.Revisions[0].Name
	s.awaitOutput(t, revision+" "+revision, "services", `{.items[*].spec.selector.polypod\.io/version}`) // its own, and the route's backend
	s.awaitOutput(t, fmt.Sprint(users), "httproutes,grpcroutes", "{.items[*].spec.rules[*].backendRefs[*].weight}")
}

// awaitOutput waits until a JSONPath of some kinds of object gives a text. It
// leaves out the API server's own Service.
func (s *set) awaitOutput(t *testing.T, want, kinds, path string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("%s of %s is %q", path, kinds, want), func() error {
		if got := s.kubectl(t, "get", kinds, "--field-selector=metadata.name!=kubernetes", "-o", "jsonpath="+path); got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

// anchors returns the node of each anchor.
func (s *set) anchors(t *testing.T) map[types.UID]string {
	nodes := map[types.UID]string{}
	for _, pod := range s.pods(t, v1alpha1.LabelRole, v1alpha1.RoleAnchor) {
		nodes[pod.UID] = pod.Spec.NodeName
	}
	return nodes
}

func (s *set) pods(t *testing.T, label, value string) []corev1.Pod {
	return s.Pods(t, s.ns(), map[string]string{v1alpha1.LabelSet: s.Name, label: value})
}

func resources(s lab.Size) v1alpha1.Resources {
	return v1alpha1.Resources{
		CPU:    *resource.NewMilliQuantity(s.MilliCPU, resource.DecimalSI),
		Memory: *resource.NewQuantity(s.MemoryBytes, resource.BinarySI),
	}
}

func (s *set) size(users int64) lab.Size {
	v := s.Spec.Versions[0]
	return lab.Size{
		MilliCPU:    v.Base.CPU.MilliValue() + users*v.PerUser.CPU.MilliValue(),
		MemoryBytes: v.Base.Memory.Value() + users*v.PerUser.Memory.Value(),
	}
}

// awaitSizes waits until there are as many anchors as the spec has replicas,
// and beneath each just one member for each of the counts, smallest first.
func (s *set) awaitSizes(t *testing.T, counts ...int64) {
	t.Helper()
	var want []lab.Size
	for _, users := range counts {
		want = append(want, s.size(users))
	}
	lab.Eventually(t, fmt.Sprintf("%d replicas have the sizes %v", *s.Spec.Replicas, want), func() error {
		anchors := s.anchors(t)
		for uid, node := range anchors {
			if node == "" {
				return fmt.Errorf("an anchor has no node")
			} else if got := s.Node(node).MemberSizes(string(uid)); !slices.Equal(got, want) {
				return fmt.Errorf("one on %s has %v", node, got)
			}
		}
		if len(anchors) != int(*s.Spec.Replicas) {
			return fmt.Errorf("there are %d anchors", len(anchors))
		}
		return nil
	})
}
