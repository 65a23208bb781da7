package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
)

// in returns the cluster with a new namespace, which is its user's own.
func (c testCluster) in(t *testing.T, namespace, manifests string) (testCluster, []*unstructured.Unstructured) {
	objects := apiserver.Decode(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}\n---\n"+manifests)
	for _, object := range objects {
		status := object.Object["status"]
		if object.GetKind() != "Namespace" {
			object.SetNamespace(namespace)
		}
		if lab.Check(t, c.Client.Create(t.Context(), object)); status != nil {
			object.Object["status"] = status
			lab.Check(t, c.Client.Status().Update(t.Context(), object))
		}
	}
	config, err := os.ReadFile(c.kubeconfig)
	lab.Check(t, err)
	c.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	inNamespace := strings.Replace(string(config), "    cluster: test\n", "    cluster: test\n    namespace: "+namespace+"\n", 1)
	lab.Check(t, os.WriteFile(c.kubeconfig, []byte(inNamespace), 0o600))
	return c, objects[1:]
}

func testViews(t *testing.T, all testCluster) {
	manifests, err := os.ReadFile("testdata/mid-release.yaml")
	lab.Check(t, err)
	c, objects := all.in(t, "views", strings.ReplaceAll(string(manifests), "NOW", time.Now().UTC().Format(time.RFC3339)))
	event := fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {namespace: views, name: e},
		type: Warning, reason: OOMKilled, message: "it\e[31m died",
		involvedObject: {apiVersion: polypod.io/v1alpha1, namespace: views, name: shop-a, uid: %s}}`, objects[1].GetUID())
	lab.Check(t, c.Client.Create(t.Context(), apiserver.Decode(t, event)[0]))

	c.run(t, "status", "shop").want(0, "Progressing (Checking)", "1 of 4 updated; 2 steps left",
		": 1 user, and the spec wants 4\n│  └─ tenants: globex\n", "revision stable-old: 3 users, from an earlier spec",
		"├─ step s2: 1 user from stable-old to ", "phase: Growing › Routing › Draining › [Checking ", "metric errors: at most 0.01",
		"replica shop-a: Serving, on node1", "cpu ████████░░ 140m of 170m   memory ████░░░░░░ 112Mi of 256Mi",
		"Waiting:   it is watched", `"polypod promote shop -n views" passes it now`)
	var report struct {
		Outcome      string
		UpdatedUsers int
		Replicas     []struct{ Node string }
	}
	if c.run(t, "status", "shop", "-o", "json").decode(&report); fmt.Sprint(report) != "{Progressing 1 [{node1} {node2}]}" {
		t.Errorf("the JSON has %v", report)
	}
	c.run(t, "status", "shop-a").want(0, `see "polypod status shop -n views"`)
	c.run(t, "status", "shop", "--timeout", "1m").want(exit.CodeBadInput, "together with --watch")

	// A replica is shown only by its name.
	if got := c.run(t, "get", "-o", "name").want(0).stdout; got != "polypod/fresh\npolypodset/shop\n" {
		t.Errorf("get lists:\n%s", got)
	}
	c.run(t, "get", "-o", "wide").
		want(0, "polypodset/shop   False   Checking   2/2        1/4       170m/256Mi", "stable-old=3", "it is watched")
	c.run(t, "get", "shop-b", "-o", "name").want(0, "polypod/shop-b")
	c.run(t, "get", "pps/shop", "-o", "name").want(0, "polypodset/shop")
	c.run(t, "get", "polypodset", "shop").want(exit.CodeBadInput, "write polypodset/shop, or just shop")
	c.run(t, "status").want(exit.CodeBadInput, `as in "polypod status shop"`)
	c.run(t, "abort", "shop").want(exit.CodeBadInput, "undo")
	c.run(t, "get", "-A").want(0, "NAMESPACE", "\nviews ", "\ndefault ")
	c.run(t, "get", "shop", "-A").want(exit.CodeBadInput, "a name needs one namespace")
	c.run(t, "get", "-n", "kube-public").want(0, "No PolyPodSets or PolyPods in namespace kube-public.")
	stored := c.run(t, "get", "shop", "-o", "yaml").want(0, "kind: PolyPodSet").stdout
	polypod(t, stored, "plan", "-f", "-", "--against", os.DevNull).want(0, "is new: it fits")

	c.run(t, "describe", "shop").want(0, "replica shop-b", "HTTPRoute shop", "Ready       False    Checking", `shop-a   it\x1b[31m died`)
	c.run(t, "top", "shop").want(0, "views/shop-a", "node node1  measured ", "30Mi", "views/shop-b", "(free)")
	var top struct {
		Items []struct {
			Versions []struct{ UsedBytes *int64 }
			Free     release.Size
		}
	}
	c.run(t, "top", "shop-a", "-o", "json").decode(&top)
	if use := top.Items[0]; *use.Versions[0].UsedBytes != 30<<20 || use.Free != (release.Size{MilliCPU: 30, MemoryBytes: 144 << 20}) {
		t.Errorf("the JSON of top has %+v", use)
	}
	c.run(t, "recommend", "shop").
		want(0, "sharedMemory: 9Mi (of b)", "cpu        15m    14m        of a; times 2/1", "memory     20Mi   3Mi        of b",
			"spec:\n  budget: {cpu: 170m, memory: ",
			"sharedMemory: 9Mi\n  versions:\n  - name: stable\n    base: {cpu: 20m, memory: 20Mi}\n"+
				"    perUser: {cpu: 20m, memory: 3Mi}\n")
	c.run(t, "recommend", "fresh").want(exit.CodeFailure, "no node has reported on polypod/fresh yet")

	complete := func(args ...string) string {
		return run(t, "",
			slices.Concat([]string{"kubectl_complete-polypod"}, args[:1], []string{"--kubeconfig", c.kubeconfig}, args[1:])...).stdout
	}
	for want, got := range map[string]string{
		"fresh\nshop\n:4\n": complete("get", ""), "test\n:4\n": complete("pause", "--context", ""),
		"views\n:4\n": complete("status", "-n", ""),
	} {
		if !strings.HasSuffix(got, want) {
			t.Errorf("the completions are %q, want them to end in %q", got, want)
		}
	}
}

// stream starts a command, and returns a function that waits for its next line that has a phrase.
func (c testCluster) stream(t *testing.T, args ...string) (await func(string), done chan result) {
	r, w := io.Pipe()
	done, lines := make(chan result, 1), make(chan string, 1000)
	go func() {
		var stderr strings.Builder
		code := Main(slices.Concat([]string{"polypod"}, args, []string{"--kubeconfig", c.kubeconfig}), nil, w, &stderr)
		w.Close()
		done <- result{t, code, "", stderr.String()}
	}()
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	t.Cleanup(func() { r.Close() })
	return func(phrase string) {
		t.Helper()
		for line := range lines {
			if strings.Contains(line, phrase) {
				return
			}
		}
		t.Fatalf("it ended without printing %q: %+v", phrase, <-done)
	}, done
}

func testWatch(t *testing.T, c testCluster) {
	set := c.create(t, v1alpha1.SetKind, "watched", "")
	play := func(generation int, ready, stalled, reason string) {
		lab.Check(t, c.setStatus(t.Context(), set, fmt.Sprintf(`{"conditions": [
			{"type": "Ready", "status": %q, "reason": %[3]q, "message": "because", "observedGeneration": %[4]d,
				"lastTransitionTime": "2026-01-01T00:00:00Z"},
			{"type": "Stalled", "status": %[2]q, "reason": %[3]q, "message": "because",
				"lastTransitionTime": "2026-01-01T00:00:00Z"}]}`, ready, stalled, reason, generation)))
	}
	watch := []string{"status", "watched", "--watch", "--timeout", lab.Patience.String()}

	// What the controller said of an earlier spec is no outcome, good or bad.
	for _, earlier := range [][3]string{{"True", "False", "Running"}, {"False", "True", "Infeasible"}} {
		play(0, earlier[0], earlier[1], earlier[2])
		await, done := c.stream(t, watch...)
		await("Pending: the controller has not seen the latest spec yet")
		play(1, "False", "False", "Paused")
		await(`Next: Run "polypod resume watched -n default".`)
		play(1, "True", "False", "Running")
		await("polypodset/watched is released")
		(<-done).want(0)
	}

	play(1, "False", "True", "RolledBack")
	c.run(t, watch...).want(exit.CodeRefused, "RolledBack: because", "error: polypodset/watched was rolled back")
	play(1, "False", "True", "ProgressDeadlineExceeded")
	c.run(t, watch...).want(exit.CodeRefused, "error: polypodset/watched has stalled, with the reason ProgressDeadlineExceeded")
	c.run(t, "status", "watched").want(0, "Stalled (ProgressDeadlineExceeded)", "Why:")
	c.run(t, "status", "absent", "-w").want(exit.CodeFailure, "has no PolyPodSet or PolyPod named absent")

	play(1, "False", "False", "Starting")
	awaitStart, reverted := c.stream(t, watch...)
	awaitStart("Starting")
	lab.Check(t, c.Client.Patch(t.Context(), set,
		client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"polypod.io/restartedAt": "x"}}}`))))
	lab.Check(t, c.setStatus(t.Context(), set, `{"restartedAt": "x"}`))
	play(1, "True", "False", "Running")
	(<-reverted).want(exit.CodeRefused, "polypodset/watched was edited again, and is Ready without ")

	play(1, "False", "False", "Starting")
	c.run(t, "status", "watched", "-w", "--timeout", "1s").want(exit.CodeFailure, "--timeout has passed")
	await, done := c.stream(t, watch...)
	awaitRow, _ := c.stream(t, "get", "watched", "--watch")
	await("Starting")
	awaitRow("Starting")
	play(1, "False", "False", "Scaling")
	awaitRow("Scaling    0/1") // as wide as before
	lab.Check(t, c.Client.Delete(t.Context(), set, client.PropagationPolicy("Background")))
	awaitRow("Terminating")
	(<-done).want(exit.CodeFailure, "polypodset/watched was deleted")
}
