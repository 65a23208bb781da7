//go:build e2e

package sets

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/sizing"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// policies count limits as well as requests, and give a container that has none some large ones.
const policies = `
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {requests.cpu: 1, requests.memory: 1Gi, limits.cpu: 3, limits.memory: 2Gi}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits:
  - {type: Container, min: {cpu: 2m, memory: 2Mi}, defaultRequest: {cpu: 5m, memory: 8Mi}, default: {cpu: 50m, memory: 32Mi}}
`

// confined passes the restricted Pod Security level.
const confined = `securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, ` +
	`capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`

// testSwitchOver follows docs/adopting.md: from a Deployment with a sidecar to a declared set, through a
// release, and back. One client goes through the Gateway, and one straight to the ClusterIP.
func testSwitchOver(t *testing.T, c *kube.Cluster) {
	s := inNamespace(t, c, "switch")
	s.Kubectl(t, "label", "namespace", s.ns(), "pod-security.kubernetes.io/enforce=restricted")
	s.Apply(t, s.ns(), policies)
	s.StartInjector(t, s.ns())
	original := kube.Source(t, "examples/hello/deployment.yaml", "128Mi", "64Mi", "64Mi", "32Mi", "      - name: hello\n", `
      - {name: logs, image: `+lab.WorkloadImage+`,
        resources: {requests: {cpu: 5m, memory: 8Mi}, limits: {cpu: 50m, memory: 32Mi}}, `+confined+`}
      - name: hello
        `+confined+"\n") + "---\n" + kube.Source(t, "examples/hello/httproute.yaml", "hello.example", "switch.example")
	runDeployment := func() {
		s.Apply(t, s.ns(), original)
		s.kubectl(t, "rollout", "status", "deployment/hello", "--timeout", lab.Patience.String())
	}
	runDeployment()
	service := kube.Get[corev1.Service](t, c, s.ns(), "hello")

	clients := map[string]*listener{
		"through the Gateway": s.listen(t, httpClient(kube.GatewayAddress, "switch.example", nil)),
		"to the ClusterIP":    s.listen(t, httpClient(s.ServiceAddress(t, s.ns(), "hello"), "hello", nil)),
	}
	await := func(what, text string, ofSet bool) {
		t.Helper()
		for name, client := range clients {
			client.awaitOnly(t, text, ofSet)
			client.Take().WantNoFailure(t, what+", "+name)
		}
	}

	convert := s.Command(lab.Bin("polypod"), "convert", "-f", "-", "--memory", "64Mi")
	convert.Stdin = strings.NewReader(original)
	converted := lab.Output(t, convert)
	s.wantSameFromCluster(t, converted)
	s.Apply(t, s.ns(), converted)
	s.awaitState(t, v1alpha1.ReasonRunning)
	s.kubectl(t, "delete", "deployment/hello", "httproute/hello", "--cascade=foreground")
	await("the switch", "hello from v1", true)
	s.wantAboutOneBudgetCounted(t)

	// While the new revision has no users, the application's Service must not lead to it.
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Paused = true })
	s.retemplate(t, "hello:v1", "hello:v2")
	s.await(t, "runs both revisions", func(status *v1alpha1.SetStatus) bool {
		return len(status.Revisions) == 2 && status.Revisions[1].HasRun
	})
	s.awaitAnswer(t, httpClient(s.ServiceAddress(t, s.ns(), s.Status.Revisions[1].Service), "hello", nil), "hello from v2")
	await("the pause", "hello from v1", true)
	for name, client := range clients {
		if client.hasHeardV2() {
			t.Errorf("a request %s reached a revision with no users", name)
		}
	}
	if testing.Short() {
		s.setDrain(t, shortDrain)
	}
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Paused = false })
	s.awaitState(t, v1alpha1.ReasonRunning)
	await("the release", "hello from v2", true)
	s.wantAboutOneBudgetCounted(t)
	if events := s.kubectl(t, "events", "--for", "polypodset/hello", "--types=Warning"); events != "" {
		t.Errorf("it has been warned:\n%s", events)
	}

	runDeployment()
	s.edit(t, func(spec *v1alpha1.SetSpec) { spec.Handover.Route = nil })
	s.awaitOutput(t, "hello", "httproutes", "{.items[*].metadata.name}")
	s.leave(t)
	s.awaitOutput(t, "Deployment", "deployments,polypods", "{.items[*].kind}")
	await("the way back", "hello from v1", false)
	now := kube.Get[corev1.Service](t, c, s.ns(), "hello")
	if now.UID != service.UID || len(now.Labels) > 0 || now.Spec.String() != service.Spec.String() {
		t.Errorf("the Service was %v, and is %v", service, now)
	}
}

// wantSameFromCluster checks that what the API server has added to the objects changes nothing.
func (s *set) wantSameFromCluster(t *testing.T, fromFile string) {
	t.Helper()
	want, _, _ := strings.Cut(fromFile, "---\n")
	got := lab.Output(t, s.Command(lab.Bin("polypod"), "convert", "deployment/hello", "--memory", "64Mi", "--namespace", s.ns()))
	if got = strings.Replace(got, "  namespace: "+s.ns()+"\n", "", 1); got != want {
		t.Errorf("from the cluster it is\n%s\nand from the file\n%s", got, want)
	}
}

// wantAboutOneBudgetCounted waits until the quota has just the anchors, the sidecars and the tokens.
func (s *set) wantAboutOneBudgetCounted(t *testing.T) {
	t.Helper()
	anchor := sizing.OfSet(&s.Spec).Anchor().Requests
	want := 2 * (anchor.Cpu().MilliValue() + 5 + 5 + 2)
	quota := kube.Await(t, s.Cluster, s.ns(), "quota", fmt.Sprintf("counts requests of %dm", want), func(q *corev1.ResourceQuota) bool {
		used := q.Status.Used[corev1.ResourceRequestsCPU]
		return used.MilliValue() == want
	})
	used := s.kubectl(t, "get", "quota", "quota", "-o", "jsonpath={.status.used}")
	t.Logf("for two budgets of %v and %v, the quota counts %s", &s.Spec.Budget.CPU, &s.Spec.Budget.Memory, used)
	// The kubelet may report the limits that the agent has set, in place of the tokens.
	if used := quota.Status.Used[corev1.ResourceLimitsCPU]; used.MilliValue() > 2*(2*anchor.Cpu().MilliValue()+50+50) {
		t.Errorf("it counts limits of %v", &used)
	}
}

// listener is a client under constant load, which remembers who has answered.
type listener struct {
	*lab.Traffic
	ask func() (answer, error)

	mu    sync.Mutex
	heard map[string]bool
}

// listen waits for a first answer, after which no request may fail.
func (s *set) listen(t *testing.T, ask func() (answer, error)) *listener {
	t.Helper()
	s.awaitAnswer(t, ask, "hello from v1")
	l := &listener{ask: ask, heard: map[string]bool{}}
	l.Traffic = lab.StartTraffic(t, 20, func(int) error {
		a, err := ask()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.heard[a.text] = true
		return err
	})
	return l
}

func (l *listener) hasHeardV2() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard["hello from v2"]
}

// awaitOnly waits until many requests in a row get one answer, all from a set's Pods or none.
func (l *listener) awaitOnly(t *testing.T, text string, ofSet bool) {
	t.Helper()
	lab.Eventually(t, "all answer "+text, func() error {
		for range 40 {
			if a, err := l.ask(); err != nil || a.text != text || strings.Contains(a.pod, "-stable-") != ofSet {
				return fmt.Errorf("a request got %v, %v", a, err)
			}
		}
		return nil
	})
}
