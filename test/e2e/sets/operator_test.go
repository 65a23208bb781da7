//go:build e2e && long

package sets

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestOperator(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "traefik", "prometheus")
	c := kube.Start(t, 2, kube.Images())
	_, values := c.StartPrometheus(t)
	c.Install(t, append(values, requests, "dashboard.enabled=true", "agent.extraArgs={--sample-interval=2s}")...)
	c.StartGateway(t)

	for name, run := range map[string]func(*testing.T, *set){
		"editor": testEditor, "infeasible": testInfeasibleAlert, "stuck": testStuckAlert, "rolled-back": testRolledBackAlert,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, newSet(t, c, name))
		})
	}
}

func (s seat) apply(t *testing.T) {
	t.Helper()
	cmd := s.command("apply", "-f", "-")
	cmd.Stdin = strings.NewReader(s.manifest(t))
	lab.Output(t, cmd)
}

// replace edits the template in Git, and not yet in the cluster.
func (s seat) replace(from, to string) {
	template := s.Spec.Versions[0].Template
	template.Raw = []byte(strings.ReplaceAll(string(template.Raw), from, to))
}

// testEditor does all with the role edit in one namespace.
func testEditor(t *testing.T, own *set) {
	other := newSet(t, own.Cluster, "secret")
	other.Name, other.Spec.Replicas = "classified", new(int32(0))
	other.create(t)

	s := seat{own, own.EditorOf(t, own.ns())}
	s.Spec.Handover.Manual, s.Spec.Checks = true, &v1alpha1.Checks{Seconds: endlessDrain}
	s.Spec.Steps = []int64{2, 2}
	s.eventually(t, "get", "No PolyPodSets or PolyPods in namespace editor")
	s.run(t, "plan -f -", 0, "is new: it fits")
	refused := s.command("apply", "-f", "-")
	refused.Stdin = strings.NewReader(s.manifest(t))
	if out, err := refused.CombinedOutput(); err == nil || !strings.Contains(string(out), "httproutes, which you may not create") {
		t.Fatalf("a set with a route gave %v: %s", err, out)
	}
	s.Apply(t, s.ns(), s.manifest(t)) // the administrator does so once, and the editor can release from then on
	s.run(t, "status hello --watch", 0, "polypodset/hello is released")
	w := (&set{s.Cluster, kube.Get[v1alpha1.PolyPodSet](t, s.Cluster, s.ns(), s.Name)}).watch(t)

	s.run(t, "get", 0, `polypodset/hello +True +Running +2/2 +4/4`)
	s.run(t, "describe hello", 0, `Handover: +HTTPRoute hello, manual`, `Releasable +True`, `ReplicaJoined|ReplicaCreated`)
	s.eventually(t, "top hello", `(?s)(stable-\w+ +4 +100m \S* +\S+ +56Mi +\S+ +[\d.]+[KM]i.*){2}`)
	s.eventually(t, "recommend hello", `stable-\w+ +memory +- +- +not enough data: it peaked at .* with 4 users`)

	s.replace("hello:v1", "hello:v2")
	s.run(t, "plan -f -", 0, "against the cluster: it fits, in 2 steps", "Peak: +160m/96Mi")
	s.apply(t)
	following := s.command("polypod", "status", "hello", "--watch", "-o", "json")
	reports, err := following.StdoutPipe()
	lab.Check(t, err)
	lab.Check(t, following.Start())
	states := make(chan []string)
	go func() {
		var all []string
		for decoder := json.NewDecoder(bufio.NewReader(reports)); ; {
			var report struct{ State string }
			if decoder.Decode(&report) != nil {
				states <- all
				return
			}
			all = append(all, report.State)
		}
	}()

	step := func(meanwhile func()) {
		s.eventually(t, "status hello", `\[HandingOver`, `Next: .*"kubectl polypod approve hello -n editor --step \w+"`)
		meanwhile()
		s.run(t, "approve hello", 0, "approved: 2 users")
		s.eventually(t, "status hello", `\[Checking`)
		s.run(t, "promote hello", 0, "promoted: 2 users")
	}
	step(func() { s.run(t, "pause hello", 0, "paused; step .* ends first") })
	s.eventually(t, "status hello", `Progressing \(Paused\)`, "2 of 4 updated", `"kubectl polypod resume hello -n editor"`)
	s.eventually(t, "recommend hello", `sharedMemory: \d`, `stable-\w+ +memory +\d.* at 2 counts from 2 to 4 users`)
	s.run(t, "status hello --watch --timeout 1s", 1, "--timeout has passed")
	s.run(t, "resume hello", 0, "polypodset/hello resumed")
	step(func() {})
	seen := strings.Join(<-states, " ")
	phases := regexp.MustCompile(`HandingOver.*Draining.*Checking.*Paused.*HandingOver.*Checking.*Running$`)
	if err := following.Wait(); err != nil || !phases.MatchString(seen) {
		t.Errorf("the watch saw %s, and ended with %v", seen, err)
	}
	w.awaitHeard(t, "hello from v2", 2)
	w.stop(t)
	s.run(t, "retry hello", 3, "no revision of hello has failed")
	s.run(t, "restart hello", 0, "restart of hello requested")

	for _, line := range []string{"get -A", "top -A", "describe -A", "get -n secret", "get -w -n secret", "plan -f - -n secret"} {
		if out := s.run(t, line, 1, "forbidden"); strings.Contains(out, other.Name) {
			t.Errorf("%s names another namespace's set:\n%s", line, out)
		}
	}
	for verb := range strings.FieldsSeq("get describe top recommend status pause resume approve promote retry restart history undo logs") {
		s.run(t, verb+" classified -n secret", 1, "forbidden")
	}
	if out := lab.Output(t, s.command("__complete", "polypod", "status", "-n", "secret", "")); strings.Contains(out, other.Name) {
		t.Errorf("completion names another namespace's set:\n%s", out)
	}
}

func (s *set) asAdmin() seat { return seat{s, s.Kubeconfig} }

// awaitAlert waits until an alert fires for the set, and checks that the metrics say what its status does.
func (s *set) awaitAlert(t *testing.T, alert string) {
	t.Helper()
	firing := fmt.Sprintf(`ALERTS{alertname=%q, alertstate="firing", namespace=%q, name=%q}`, alert, s.ns(), s.Name)
	kube.AwaitData(t, kube.PrometheusAddress, firing)
	s.await(t, "has a status", func(*v1alpha1.SetStatus) bool { return true })
	for _, c := range s.Status.Conditions {
		kube.AwaitData(t, kube.PrometheusAddress, fmt.Sprintf(`polypod_release_condition{namespace=%q, condition=%q, status=%q, reason=%q}`,
			s.ns(), c.Type, c.Status, c.Reason))
	}
	otherAlerts := fmt.Sprintf(`ALERTS{alertname!=%q, alertname=~"PolyPodRelease.*", alertstate="firing", namespace=%q}`, alert, s.ns())
	others, err := kube.Query(kube.PrometheusAddress, otherAlerts)
	if err != nil || len(others) > 0 {
		t.Errorf("these fire too: %v, %v", others, err)
	}
}

func (s *set) awaitNoAlert(t *testing.T) {
	t.Helper()
	kube.AwaitData(t, kube.PrometheusAddress, fmt.Sprintf(`absent(ALERTS{alertname=~"PolyPodRelease.*", namespace=%q})`, s.ns()))
}

func testInfeasibleAlert(t *testing.T, s *set) {
	admin := s.open(t).asAdmin()
	s.Spec.Versions[0].Users = 9
	foretold := admin.run(t, "plan -f - -n infeasible", 3, "Infeasible")
	s.Spec.Versions[0].Users = 4
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Versions[0].Users = 9 })
	admin.run(t, "status hello -w -n infeasible", 3, "has stalled, with the reason Infeasible")
	s.awaitAlert(t, "PolyPodReleaseRefused")
	if stalled := meta.FindStatusCondition(s.Status.Conditions, v1alpha1.ConditionStalled); !strings.Contains(foretold, stalled.Message) {
		t.Errorf("the controller says %q, and plan said:\n%s", stalled.Message, foretold)
	}
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Versions[0].Users = 4 })
	s.awaitNoAlert(t)
}

func testStuckAlert(t *testing.T, s *set) {
	s.open(t).retemplate(t, "hello:v1", "hello:absent")
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.ProgressDeadlineSeconds = 30 })
	s.asAdmin().run(t, "status hello -w -n stuck", 3, "has stalled, with the reason ProgressDeadlineExceeded", "Next: The image")
	s.awaitAlert(t, "PolyPodReleaseStuck")
}

// testRolledBackAlert has a good release first, so that every panel of the dashboard has something to show.
func testRolledBackAlert(t *testing.T, s *set) {
	admin := s.open(t).asAdmin()
	kube.AwaitData(t, kube.PrometheusAddress, `polypod_release_checks_total{namespace="rolled-back"}`)
	s.retemplate(t, "hello:v1", "hello:v2")
	admin.run(t, "status hello -w -n rolled-back", 0, `2/4 users .*step left, about \d`)
	s.awaitSettled(t)

	request := s.client(t)
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			_, _ = request() // some are meant to fail
		}
	}()
	s.retemplate(t, goodEnv, `"name":"FAULT","value":"crash"`)
	admin.run(t, "status hello -w -n rolled-back", 3, "CheckFailed", "polypodset/hello was rolled back",
		`Next: .*"kubectl polypod retry hello -n rolled-back"`)
	s.awaitAlert(t, "PolyPodReleaseRolledBack")

	for _, fact := range []string{
		`checks_total{%s, result="passed"} == 2`, `checks_total{%s, result="failed"} == 1`, `rollbacks_total{%s} == 1`,
		`step_duration_seconds_count{%s, outcome="committed"} == 2`, `step_duration_seconds_count{%s, outcome="undone"} == 1`,
		`updated_users{%s} == 0`, `desired_users{%s} == 4`, `available_replicas{%s} == 2`,
		`reserved_cpu_cores{%s} == 0.36`, `saved_cpu_cores{%s} == 0.04`,
	} {
		kube.AwaitData(t, kube.PrometheusAddress, "polypod_release_"+fmt.Sprintf(fact, `namespace="rolled-back"`))
	}
	queries := s.DashboardQueries(t, "polypod-releases.json", "$namespace", s.ns(), "$name", s.Name, "$__range", "6h")
	// An alert on a series that does not exist would never fire.
	alerts := kube.Source(t, "deploy/chart/files/release-alerts.yaml")
	queries = append(queries, regexp.MustCompile(`up\{.*\}|polypod_\w+`).FindAllString(alerts, -1)...)
	for _, query := range queries {
		kube.AwaitData(t, kube.PrometheusAddress, query)
	}
	t.Logf("%d queries of the dashboard and the alerts return data", len(queries))

	scrape, err := lab.Get("http://" + s.Leader(t).Status.PodIP + ":9472/metrics")
	lab.Check(t, err)
	lint := exec.Command(lab.Bin("promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?polypod_.*\n`).FindAllString(scrape, -1), ""))
	lab.Output(t, lint)

	admin.run(t, "retry hello -n rolled-back", 0, "will be tried again")
	admin.run(t, "status hello -w -n rolled-back", 3, "Growing|Routing|Draining|Pending", "was rolled back")
	kube.AwaitData(t, kube.PrometheusAddress, `polypod_release_rollbacks_total{namespace="rolled-back"} == 2`)
}
