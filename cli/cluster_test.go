package cli

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
)

// testCluster is an API server with no controller.
type testCluster struct {
	*apiserver.Server
	kubeconfig string
}

func (c testCluster) run(t *testing.T, args ...string) result {
	return run(t, "", slices.Concat([]string{"polypod"}, args, []string{"--kubeconfig", c.kubeconfig})...)
}

// create makes a resource, with more fields in its spec.
func (c testCluster) create(t *testing.T, kind, name, fields string) *unstructured.Unstructured {
	object := apiserver.Decode(t, fmt.Sprintf(`{apiVersion: polypod.io/v1alpha1, kind: %s, metadata: {namespace: default, name: %s},
		spec: {budget: {cpu: 1, memory: 1Gi}, %s
		versions: [{name: blue, users: 2, base: {cpu: 10m, memory: 16Mi}, perUser: {cpu: 10m, memory: 1Mi}, template: {}}]}}`,
		kind, name, fields))[0]
	lab.Check(t, c.Client.Create(t.Context(), object))
	return object
}

func (c testCluster) setStatus(ctx context.Context, object *unstructured.Unstructured, status string) error {
	return c.Client.Status().Patch(ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`)))
}

func (c testCluster) openStep(t *testing.T, object *unstructured.Unstructured, id string, phase v1alpha1.Phase) {
	lab.Check(t, c.setStatus(t.Context(), object, fmt.Sprintf(
		`{"order": {"id": %q, "from": "old", "to": "new", "users": 2, "phase": %q, "since": "2026-01-01T00:00:00Z", "target": ""}}`,
		id, phase)))
}

func (c testCluster) annotation(ctx context.Context, object *unstructured.Unstructured, key string) string {
	now := object.DeepCopy()
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(object), now); err != nil {
		return err.Error()
	}
	return now.GetAnnotations()[key]
}

// asReaderOf returns the cluster as a user sees it who may get and patch one kind.
func (c testCluster) asReaderOf(t *testing.T, resource string) testCluster {
	for _, object := range apiserver.Decode(t, fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: default, name: %[1]s},
  rules: [{apiGroups: [polypod.io], resources: [%[1]s], verbs: [get, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: default, name: %[1]s},
  roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, resource)) {
		lab.Check(t, c.Client.Create(t.Context(), object))
	}
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = resource
	c.kubeconfig = apiserver.Kubeconfig(t, config)
	return c
}

func (c testCluster) eventuallySucceeds(t *testing.T, args ...string) {
	lab.Eventually(t, "the command succeeds", func() error {
		if r := c.run(t, args...); r.code != 0 {
			return fmt.Errorf("exit %d: %s", r.code, r.stderr)
		}
		return nil
	})
}

func TestCommandsThatTalkToACluster(t *testing.T) {
	apiserver.Require(t)
	s := apiserver.Start(t)
	c := testCluster{s, apiserver.Kubeconfig(t, s.Config)}
	c.create(t, v1alpha1.Kind, "web-x7k2p", "replica: {set: web, state: Serving},")
	t.Run("approve", func(t *testing.T) { testApprove(t, c) })
	t.Run("restart", func(t *testing.T) { testRestart(t, c) })
	t.Run("promote and retry", func(t *testing.T) { testPromoteAndRetry(t, c) })
	t.Run("promote --full", func(t *testing.T) { testPromoteFully(t, c) })
	t.Run("set", func(t *testing.T) { testSet(t, c) })
	t.Run("history and undo", func(t *testing.T) { testHistoryAndUndo(t, c) })
	t.Run("pause", func(t *testing.T) { testPause(t, c) })
	t.Run("views", func(t *testing.T) { testViews(t, c) })
	t.Run("status --watch", func(t *testing.T) { testWatch(t, c) })
	t.Run("plan", func(t *testing.T) { testPlanAgainstTheCluster(t, c) })
	t.Run("without the set's CRD", func(t *testing.T) {
		crd := &metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
			ObjectMeta: metav1.ObjectMeta{Name: "polypodsets.polypod.io"},
		}
		lab.Check(t, c.Client.Delete(t.Context(), crd))
		lab.Eventually(t, "the CRD has gone", func() error {
			if c.Client.Get(t.Context(), client.ObjectKeyFromObject(crd), crd) == nil {
				return fmt.Errorf("it has %v", crd.Finalizers)
			}
			return nil
		})
		c.openStep(t, c.create(t, v1alpha1.Kind, "alone", ""), "a1", v1alpha1.PhaseHandingOver)
		c.run(t, "approve", "alone").want(0, "step a1 approved")
		c.run(t, "restart", "alone").want(exit.CodeBadInput, "alone is a lone PolyPod")
	})
}

func testApprove(t *testing.T, c testCluster) {
	set := c.create(t, v1alpha1.SetKind, "shop", "")
	c.run(t, "approve", "absent").want(exit.CodeFailure, "namespace default has no PolyPodSet or PolyPod named absent")
	c.run(t, "approve", "shop", "-n", "other").want(exit.CodeFailure, "namespace other has no")
	c.run(t, "approve", "web-x7k2p").want(exit.CodeBadInput, `run "polypod approve web -n default"`)
	c.openStep(t, set, "s1", v1alpha1.PhaseRouting)
	c.run(t, "approve", "shop").want(exit.CodeRefused, "polypod status shop")

	// A PolyPod of the same name matters only while its step waits.
	lone := c.create(t, v1alpha1.Kind, "shop", "")
	want := func(key, onSet, onPolyPod string) {
		t.Helper()
		gotSet, gotPolyPod := c.annotation(t.Context(), set, key), c.annotation(t.Context(), lone, key)
		if gotSet != onSet || gotPolyPod != onPolyPod {
			t.Errorf("%s is %q on the set and %q on the PolyPod, want %q and %q", key, gotSet, gotPolyPod, onSet, onPolyPod)
		}
	}
	c.openStep(t, lone, "p1", v1alpha1.PhaseHandingOver)
	c.run(t, "approve", "shop").want(0, "step p1 approved")
	want(v1alpha1.AnnotationApprove, "", "p1")

	c.openStep(t, set, "s1", v1alpha1.PhaseHandingOver)
	c.run(t, "approve", "shop").want(exit.CodeBadInput, "step s1 of the PolyPodSet", "step p1 of the PolyPod", "--step")
	c.run(t, "approve", "shop", "--step", "s0").want(exit.CodeRefused, "is s1 or p1, not s0")
	c.run(t, "approve", "shop", "--step", "s1", "--refuse").want(0, "step s1 refused: 2 users from old to new")
	want(v1alpha1.AnnotationRefuse, "s1", "")

	c.openStep(t, lone, "p2", v1alpha1.PhaseHandingOver)
	ofSets, ofPolyPods := c.asReaderOf(t, "polypodsets"), c.asReaderOf(t, "polypods")
	ofSets.eventuallySucceeds(t, "approve", "shop")
	want(v1alpha1.AnnotationApprove, "s1", "p1")
	ofPolyPods.eventuallySucceeds(t, "approve", "shop")
	want(v1alpha1.AnnotationApprove, "s1", "p2")
	ofPolyPods.run(t, "approve", "absent").want(exit.CodeFailure, "that you may read", `cannot get resource "polypodsets"`)
}

func testRestart(t *testing.T, c testCluster) {
	set := c.create(t, v1alpha1.SetKind, "web", "paused: true,")
	c.create(t, v1alpha1.Kind, "lone", "")
	c.run(t, "restart", "absent").want(exit.CodeFailure, "namespace default has no PolyPodSet or PolyPod named absent")
	c.run(t, "restart", "lone").want(exit.CodeBadInput, "lone is a lone PolyPod")
	c.run(t, "restart", "web-x7k2p").want(exit.CodeBadInput, `run "polypod restart web -n default"`)
	c.run(t, "restart", "web", "--timeout", "0").want(exit.CodeBadInput, "--timeout")

	// Three runs take well under two seconds, so two of them share a second.
	values := map[string]bool{"": true}
	var last string
	for range 3 {
		c.run(t, "restart", "web", "--timeout", "1ns").
			want(exit.CodeFailure, "the controller has not seen the restart of web", "The request stands")
		if last = c.annotation(t.Context(), set, v1alpha1.AnnotationRestartedAt); values[last] {
			t.Fatalf("the annotation is %q again", last)
		}
		values[last] = true
		lab.Check(t, c.setStatus(t.Context(), set, fmt.Sprintf(`{"restartedAt": %q}`, last)))
	}

	// answered runs the command, and plays the controller once the request is there.
	answered := func(conditions string) result {
		done := make(chan result)
		go func() { done <- c.run(t, "restart", "web") }()
		for was := last; last == was; last = c.annotation(t.Context(), set, v1alpha1.AnnotationRestartedAt) {
			select {
			case r := <-done:
				t.Fatalf("it did not wait for the controller: %+v", r)
			case <-time.After(500 * time.Millisecond): // the command has asked twice by then
			}
		}
		lab.Check(t, c.setStatus(t.Context(), set, fmt.Sprintf(`{"restartedAt": %q, "conditions": [%s]}`, last, conditions)))
		return <-done
	}
	answered("").want(0, "restart of web requested", "status --watch web", "web is paused")
	answered(`{"type": "Stalled", "status": "True", "reason": "Infeasible", "message": "no step fits",
"lastTransitionTime": "2026-01-01T00:00:00Z"}`).
		want(0, "web is stalled: no step fits")
}

func testPromoteAndRetry(t *testing.T, c testCluster) {
	set := c.create(t, v1alpha1.SetKind, "checked", "")
	c.create(t, v1alpha1.Kind, "unchecked", "")
	for _, command := range []string{"promote", "retry"} {
		c.run(t, command, "absent").want(exit.CodeFailure, "namespace default has no PolyPodSet or PolyPod named absent")
		c.run(t, command, "unchecked").want(exit.CodeBadInput, "only a PolyPodSet has checks")
		c.run(t, command, "web-x7k2p").want(exit.CodeBadInput, `run "polypod `+command+` web -n default"`)
		c.run(t, command, "checked").want(exit.CodeRefused, "polypod status checked")
	}

	c.openStep(t, set, "s1", v1alpha1.PhaseHandingOver)
	lab.Check(t, c.setStatus(t.Context(), set, `{"order": {"check": {}}}`))
	c.run(t, "promote", "checked").want(exit.CodeRefused, "no step of checked is being checked")
	c.openStep(t, set, "s1", v1alpha1.PhaseChecking)
	c.run(t, "promote", "checked", "--step", "s0").want(exit.CodeRefused, "is s1, not s0")
	c.run(t, "promote", "checked", "--step", "s1").want(0, "step s1 promoted: 2 users from old to new")

	c.openStep(t, set, "s2", v1alpha1.PhaseHandingOver)
	lab.Check(t, c.setStatus(t.Context(), set, `{"order": {"undo": true}, "failed": [{"name": "new", "message": "it crashed"}]}`))
	c.run(t, "promote", "checked").want(exit.CodeRefused, "too late", "polypod retry checked")
	c.run(t, "approve", "checked").want(0, "step s2-undo approved: 2 users from new to old")
	if got := c.annotation(t.Context(), set, v1alpha1.AnnotationPromote); got != "s1" {
		t.Errorf("the step that is promoted is %q", got)
	}

	values := map[string]bool{"": true}
	for range 2 {
		c.run(t, "retry", "checked").want(0, "revision new of checked will be tried again")
		values[c.annotation(t.Context(), set, v1alpha1.AnnotationRetry)] = true
	}
	if len(values) != 3 {
		t.Errorf("two retries set the annotation to %v", values)
	}
}

func testPause(t *testing.T, c testCluster) {
	set := c.create(t, v1alpha1.SetKind, "twin", "")
	lone := c.create(t, v1alpha1.Kind, "twin", "")
	want := func(ofSet, ofLone bool) {
		t.Helper()
		for object, want := range map[*unstructured.Unstructured]bool{set: ofSet, lone: ofLone} {
			lab.Check(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
			if got, _, _ := unstructured.NestedBool(object.Object, "spec", "paused"); got != want {
				t.Errorf("spec.paused of the %s is %v", object.GetKind(), got)
			}
		}
	}
	c.run(t, "pause", "twin").want(exit.CodeBadInput, "write polypodset/twin or polypod/twin")
	c.run(t, "pause", "deployment/twin").want(exit.CodeBadInput, "no kind of PolyPod's")
	c.run(t, "pause", "polypodset/").want(exit.CodeBadInput, "is no name")
	c.run(t, "pause", "web-x7k2p").want(exit.CodeBadInput, `run "polypod pause web -n default"`)
	want(false, false)

	c.openStep(t, set, "s1", v1alpha1.PhaseDraining)
	c.run(t, "pause", "polypodsets.polypod.io/twin").want(0, "polypodset/twin paused; step s1 ends first")
	c.run(t, "pause", "PolyPodSet/twin").want(0, "was paused already")
	want(true, false)
	c.run(t, "pause", "polypod/twin").want(0, "polypod/twin paused\n")
	c.run(t, "resume", "polypodset/twin").want(0, "polypodset/twin resumed")
	c.run(t, "resume", "polypodset/twin").want(0, "was not paused")
	want(false, true)
}

func TestChoiceOfClusterOrAgent(t *testing.T) {
	const noCluster, noAgent = "no cluster is configured; set KUBECONFIG", "no agent answers at"
	absent := t.TempDir() + "/absent"
	for _, command := range [][]string{{"get"}, {"describe"}, {"top"}, {"recommend", "shop"}} {
		as := func(program string, flags ...string) result {
			return run(t, "", slices.Concat([]string{program}, command, flags)...)
		}
		as("/bin/kubectl-polypod").want(exit.CodeBadInput, noCluster)
		as("/bin/kubectl-polypod", "--socket", absent).want(exit.CodeFailure, noAgent)
		as("polypod", "--context", "staging").want(exit.CodeFailure, `context "staging" does not exist`)
		as("polypod", "--context", "staging", "--socket", absent).want(exit.CodeBadInput, "give one of them")
	}
	run(t, "", "kubectl-polypod", "pause").want(exit.CodeBadInput, "Run 'kubectl polypod pause --help'")
	t.Setenv("POLYPOD_SOCKET", absent)
	run(t, "", "polypod", "get").want(exit.CodeFailure, noAgent)
}
