package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/test/validation"
)

const (
	setFile  = "../examples/hello/declared.yaml"
	loneFile = "../examples/kubernetes/shop.yaml"
)

func edited(file string, edits ...string) string {
	data, err := os.ReadFile(file)
	app.Must(err)
	return strings.NewReplacer(edits...).Replace(string(data))
}

// planEdit plans an edit of a file against that file.
func planEdit(t *testing.T, file string, edits ...string) result {
	return polypod(t, edited(file, edits...), "plan", "-f", "-", "--against", file)
}

func TestPlanOfAnEdit(t *testing.T) {
	planEdit(t, setFile).want(0, "nothing to release")
	planEdit(t, setFile, "replicas: 2", "replicas: 0").want(0, "it is scaled from 2 replicas to 0")
	restarted := edited(setFile, "{name: hello}", "{name: hello, annotations: {polypod.io/restartedAt: x}}")
	polypod(t, restarted, "plan", "-f", setFile, "--against", "-").want(0, "it fits, in 2 steps")
	planEdit(t, setFile, ":v1", ":v2").want(0, "it fits, in 2 steps", "Peak:       160m/96Mi of a budget of 170m/128Mi, in each replica",
		"Restarts:   none, even if", "Time:       20s")
	planEdit(t, setFile, ":v1", ":v2", "replicas: 2", "steps: [1, 1, 2]").want(0, "it fits, in 3 steps")
	planEdit(t, setFile, ":v1", ":v2", "replicas: 2", "steps: [4]").
		want(exit.CodeRefused, "would stall, with the reason Infeasible", "it would fit with")
	planEdit(t, setFile, ":v1", ":v2", "170m", "130m").want(0, "the new one is 130m/128Mi", "the release after this one would be refused")
	planEdit(t, setFile, "users: 4", "users: 9").
		want(exit.CodeRefused, "refused: polypodset/hello would stall", "or with spec.budget {cpu: ")

	var answer struct {
		Feasible bool
		Plans    []struct {
			Name, Reason string
			Steps        int
		}
	}
	both := edited(setFile, "users: 4", "users: 9") + edited(loneFile, "users: 18", "users: 0", "users: 0", "users: 18")
	r := polypod(t, both, "plan", "-f", "-", "--against", setFile, "--against", filepath.Dir(loneFile), "-o", "json").want(exit.CodeRefused)
	if r.decode(&answer); fmt.Sprint(answer) != "{false [{hello Infeasible 0} {shop  18}]}" {
		t.Errorf("the JSON has %v", answer)
	}
	polypod(t, both, "plan", "-f", "-", "shop", "--against", loneFile).want(0, "in 18 steps")
}

// The manifest that is about to be committed has all its users on the new version already.
func TestPlanOfTheManifestThatIsCommitted(t *testing.T) {
	swap := []string{"users: 18", "users: 0", "users: 0", "users: 18"}
	planEdit(t, loneFile, swap...).want(0, "it fits, in 18 steps", "move 1 user from blue to green")
	planEdit(t, loneFile, append(swap, "resize: InPlace", "steps: [9, 9]")...).want(exit.CodeRefused, "Infeasible", "a step of 9 needs")
	planEdit(t, loneFile, "users: 18", "users: 0", "users: 0", "users: 19").want(0, "give green 19 users")
	planEdit(t, loneFile, "users: 18", "users: 0", "users: 0", "users: 20").want(exit.CodeRefused, "Infeasible")
	planEdit(t, loneFile, "1Gi", "2Gi").want(exit.CodeBadInput, "immutable")
	polypod(t, edited(loneFile, swap...), "plan", "-f", "-").want(exit.CodeBadInput, "there is nothing to plan against")
}

func TestPlanPassesNoSlip(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{"128Mi", "128MB"}: "standard input:9: polypodset/hello: " +
			"spec.budget.memory: 128MB has no Kubernetes unit; write 128Mi",
		{"170m", "170Mi"}:                               "spec.budget.cpu: 170Mi is not an amount of CPU",
		{"170m", `"1e999999999"`}:                       "spec.budget.cpu: 1e999999999 is not",
		{"128Mi", "128m"}:                               "did you mean 128Mi?",
		{"replicas:", "replica:"}:                       "spec.replica: there is no such field",
		{"users: 4", "users: four"}:                     "spec.versions[0].users: must be of type integer",
		{"image:", "imag:"}:                             "imag",
		{"image: localhost/polypod-hello:v1", ""}:       "spec.containers[0].image: is missing",
		{"containerPort: 8080", "containerPort: 80800"}: "80800 is no port",
		{"- name: hello", "- name: Hello"}:              `"Hello" is no name for a container`,
		{"env: [{name: GREETING, value: hello}]", "volumeMounts: [{name: data, mountPath: /data}]"}: `there is no volume "data"`,
		{"kind: PolyPodSet", "kind: Polypodset"}:                                                    "write PolyPodSet or PolyPod",
		{"polypod.io/v1alpha1", "apps/v1"}:                                                          "write polypod.io/v1alpha1",
		{"{name: hello}", "{}"}:                                                                     "metadata.name",
		{"{name: hello}", "{name: Hello}"}:                                                          "metadata.name",
	} {
		planEdit(t, setFile, edit[0], edit[1]).want(exit.CodeBadInput, want)
	}
	set := edited(setFile)
	polypod(t, set+"---\n"+set, "plan", "-f", "-", "--against", setFile).want(exit.CodeBadInput, "is also at standard input:4")
	polypod(t, edited(setFile, "128Mi", "128MB"), "plan", "-f", setFile, "--against", "-").
		want(exit.CodeBadInput, "standard input:4", "--against /dev/null")
	polypod(t, "", "plan", "-f", setFile, "--against", "-").want(exit.CodeBadInput, "--against: standard input has no manifests")
	polypod(t, edited(setFile, "{name: hello}", "{name: hello, namespace: a}"), "plan", "-f", "-", "--against", setFile, "-n", "b").
		want(exit.CodeBadInput, "-n says")
	polypod(t, "", "plan", "-f", "-", "--against", setFile).want(exit.CodeBadInput, "found no PolyPodSet or PolyPod in standard input")
	polypod(t, set, "plan", "-f", "-", "--against", "-").want(exit.CodeBadInput, "only once")
	polypod(t, "", "plan", "-f", "../examples/hello/deployment.yaml", "--against", setFile).
		want(exit.CodeBadInput, `"polypod convert" makes a set`)
	polypod(t, "", "plan", "-f", setFile, "--against", "absent.yaml").want(exit.CodeBadInput, "absent.yaml: no such file")
	polypod(t, "", "plan", "-f", loneFile, "--against", loneFile, "--from", "blue", "--to", "green").
		want(exit.CodeBadInput, "--against is for planning a whole edit")
	polypod(t, "", "plan", "-f", loneFile, "--users", "2").want(exit.CodeBadInput, "needs both --from and --to")
}

func TestPlanReadsTheServicesAndClaimsOfASet(t *testing.T) {
	const (
		service = "---\n{apiVersion: v1, kind: Service, metadata: {name: own, namespace: %s}, spec: {selector: {%s}}}\n"
		claim   = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: %s}, spec: {accessModes: [%s]}}\n"
	)
	set := edited(setFile, "  handover:\n", "  handover:\n    services: [own]\n",
		"        containers:", "        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]\n        containers:")
	for _, test := range []struct{ form, bad, good, phrase string }{
		{service, "app: other", "", "selects app=other"},
		{claim, "ReadWriteOncePod", "ReadWriteOnce", "the claim data, which is ReadWriteOncePod"},
	} {
		bad := fmt.Sprintf(test.form, "default", test.bad)
		polypod(t, set+bad, "plan", "-f", "-", "--against", os.DevNull).want(exit.CodeBadInput, test.phrase)
		polypod(t, set, "plan", "-f", "-", "--against", saved(t, bad)).want(exit.CodeBadInput, test.phrase)
		polypod(t, set+fmt.Sprintf(test.form, "default", test.good), "plan", "-f", "-", "--against", saved(t, bad)).want(0)
		polypod(t, set+fmt.Sprintf(test.form, "other", test.bad), "plan", "-f", "-", "--against", os.DevNull).want(0)
	}
}

func TestPlanRefusesAnAmbiguityOnlyInWhatItPlans(t *testing.T) {
	planEdit(t, setFile, "replicas: 2", "replicas: 017").want(exit.CodeBadInput,
		"error: standard input:8: spec.replicas: kubectl reads 017 as octal")
	planEdit(t, setFile, "users: 4", "users: 9\n    users: 4").want(exit.CodeBadInput,
		"error: standard input:19: spec.versions[0].users: is given twice")
	planEdit(t, loneFile, "users: 18", "users: 010").want(exit.CodeBadInput, "spec.versions[0].users: kubectl reads 010 as octal")

	octal := edited(setFile, "replicas: 2", "replicas: 017")
	const warning = "warning: standard input:8: spec.replicas: kubectl reads 017 as octal, which is 15"
	polypod(t, octal, "plan", "-f", setFile, "--against", "-").want(0, warning, "scaled from 15 replicas to 2")
	polypod(t, octal+"---\n"+edited(loneFile), "plan", "-f", "-", "shop", "--against", loneFile).want(0, warning)
}

func TestPlanOfADirectory(t *testing.T) {
	dir := t.TempDir()
	app.Must(os.CopyFS(dir, fstest.MapFS{
		"ok.yaml":       {Data: []byte(edited(loneFile))},
		"apps/big.yaml": {Data: []byte(edited(setFile, "users: 4", "users: 9"))},
	}))
	polypod(t, "", "plan", "-f", dir, "--against", os.DevNull).want(0, "apps is left out; -R reads it too")
	polypod(t, "", "plan", "-Rf", dir, "--against", os.DevNull).want(exit.CodeRefused, "polypodset/hello would stall")
}

func TestPlanRefusesAllThatTheAPIServerDoes(t *testing.T) {
	for _, c := range validation.Cases {
		if r := polypod(t, c.Document, "plan", "-f", "-", "--against", os.DevNull); c.Want.CRD != "" && r.code != exit.CodeBadInput {
			t.Errorf("%s: exit %d, but the API server refuses %s:\n%s%s", c.Name, r.code, c.Want.CRD, r.stdout, r.stderr)
		}
	}
}

func testPlanAgainstTheCluster(t *testing.T, all testCluster) {
	const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: own}, spec: {selector: {app: other}, ports: [{port: 80}]}}"
	c, objects := all.in(t, "plans", edited(setFile, "replicas: 2", "paused: true")+service)
	plan := func(edits ...string) result {
		return run(t, edited(setFile, edits...), "kubectl-polypod", "plan", "-f", "-", "--kubeconfig", c.kubeconfig)
	}
	plan(":v1", ":v2").
		want(0, "polypodset/hello in namespace plans, against the cluster: it fits, in 2 steps", "until spec.paused is unset")
	if out := plan(":v1", ":v2", "replicas: 2", "paused: false").want(0).stdout; strings.Contains(out, "spec.paused") {
		t.Errorf("a manifest that ends the pause gives:\n%s", out)
	}
	plan("{name: hello}", "{name: hello, namespace: default}").want(0, "in namespace default is new")
	plan("  handover:\n", "  handover:\n    services: [own]\n").want(exit.CodeBadInput, "own", "app")

	was := objects[0].GetResourceVersion()
	if !strings.Contains(c.run(t, "get", "hello", "-o", "json").stdout, `"resourceVersion": "`+was+`"`) {
		t.Error("a plan has changed the set")
	}
}
