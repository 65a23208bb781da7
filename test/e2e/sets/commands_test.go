//go:build e2e

package sets

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
)

// testCommands does with a set what one does with a Deployment through kubectl, with only the role edit.
func testCommands(t *testing.T, own *set) {
	s := seat{own, own.EditorOf(t, own.ns())}
	s.eventually(t, "get", "No PolyPodSets")
	application := ordinary{container: hello + ", resources: {requests: {cpu: 10m, memory: 48Mi}, limits: {memory: 64Mi}}"}
	s.applyWithKustomize(t, application)
	s.run(t, "status hello --watch", 0, "is released")
	if all := lab.Output(t, s.command("get", "all")); !strings.Contains(all, "polypodset.polypod.io/hello") {
		t.Errorf("kubectl get all prints:\n%s", all)
	}
	s.run(t, "undo hello", 3, "no earlier revision")

	caller := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	ask := func() (string, error) {
		return lab.GetAs(caller, "http://"+s.ServiceAddress(t, s.ns(), "hello"), "hello", nil)
	}
	traffic := lab.StartTraffic(t, 5, func(int) error { _, err := ask(); return err })
	wantReleased := func(answer string) {
		t.Helper()
		s.run(t, "status hello --watch --timeout "+lab.Patience.String(), 0, "is released")
		if got, err := ask(); !strings.Contains(got, answer) {
			t.Fatalf("it answers %q, want %q: %v", got, answer, err)
		}
	}

	s.run(t, "set image hello main=localhost/polypod-hello:v2", 0, "image updated")
	wantReleased("from v2")
	s.run(t, "history hello", 0, `1 +stable-\w+ +\S+:v1 +true +false`, `2 +stable-\w+ +\S+:v2 +true +true`)
	s.run(t, "logs hello --prefix", 0, `\[pod/hello-\w+-stable-\S+/main\] .*v2`)

	// Only a release that skips an endless check can finish. A hotfix waits for a check of a minute beyond the drain, at most.
	const endless, longestForHotfix = 3600, 70
	checkFor := func(seconds int) {
		patch := fmt.Sprintf(`{"spec": {"checks": {"seconds": %d}}}`, seconds)
		lab.Output(t, s.command("patch", "polypodset/hello", "--type=merge", "-p", patch))
	}
	checkFor(endless)
	s.run(t, "undo hello", 0, "goes back to revision 1")
	wantReleased("from v1")

	s.run(t, "set image hello *=localhost/absent:1", 0)
	s.eventually(t, "status hello", "ErrImageNeverPull|ImagePull", `Next: +The image of stable-\w+ cannot be pulled.*polypod undo`)
	application.container = using(100, 100) + "resources: {requests: {cpu: 10m, memory: 48Mi}, limits: {memory: 64Mi}}"
	s.applyWithKustomize(t, application)
	s.eventually(t, "status hello", "OOMKilled", `Next: +stable-\w+ is killed for lack of memory`)
	s.run(t, "undo hello --to-revision 3", 0, "goes back to revision 3")
	wantReleased("from v1")

	checkFor(longestForHotfix)
	s.run(t, "set env hello GREETING=hi", 0, "env updated")
	s.eventually(t, "status hello", `\[Draining|\[Checking`)
	s.run(t, "set env hello GREETING=howdy", 0, "env updated")
	s.run(t, "promote hello --full", 0, "promoted")
	checkFor(endless)
	wantReleased("howdy from v1")
	if events := s.kubectl(t, "get", "events", "--field-selector", "reason="+v1alpha1.EventStepUndone, "-o", "name"); events != "" {
		t.Errorf("the hotfix moved users back first: %s", events)
	}
	traffic.Stop().WantNoFailure(t, "the set's client")
}

// applyWithKustomize applies a Deployment's manifest, which the manual's patch turns into a set.
func (s seat) applyWithKustomize(t *testing.T, o ordinary) {
	t.Helper()
	dir := t.TempDir()
	lab.Check(t, os.CopyFS(filepath.Join(dir, "polypod"), os.DirFS(lab.Source("deploy/kustomize"))))
	manual, err := os.ReadFile(lab.Source("docs/delivery.md"))
	lab.Check(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	example = strings.NewReplacer("upstream", "app.yaml", "shop", "hello").Replace(example)
	lab.Check(t, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(o.manifest(0)), 0o600))
	lab.Check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(example), 0o600))
	lab.Output(t, s.command("apply", "-k", dir))
}
