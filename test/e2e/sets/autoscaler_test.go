//go:build e2e && long

package sets

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

const autoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: hello}
spec:
  scaleTargetRef: {apiVersion: polypod.io/v1alpha1, kind: PolyPodSet, name: hello}
  minReplicas: %d
  maxReplicas: %d
  metrics: [{type: Resource, resource: {name: cpu, target: {%s}}}]
`

// scalesDownAtOnce may follow autoscaler. One low sample is then enough to take a replica away.
const scalesDownAtOnce = "  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}\n"

// testAutoscaler raises the load in one step of a release, and lowers it in the next.
func testAutoscaler(t *testing.T, s *set) {
	const quiet, busy = 2, 300
	s.Spec.Replicas, s.Spec.Handover.Manual = new(int32(1)), true
	traffic := s.open(t).traffic(t, quiet)

	s.retemplate(t, "hello:v1", "hello:v2")
	s.Apply(t, s.ns(), fmt.Sprintf(autoscaler, 1, 3, "type: AverageValue, averageValue: 10m")+scalesDownAtOnce)
	step := ""
	for _, phase := range []struct {
		perSecond float64
		replicas  int32
	}{{busy, 3}, {quiet, 1}} {
		step = s.awaitHandover(t, step)
		traffic.SetRate(phase.perSecond)
		s.await(t, fmt.Sprintf("has %d replicas", phase.replicas), func(status *v1alpha1.SetStatus) bool {
			return status.Replicas == phase.replicas && status.AvailableReplicas == phase.replicas
		})
		t.Logf("at %.0f requests a second:\n%s", phase.perSecond, s.kubectl(t, "get", "hpa"))
		s.polypod(t, "approve", "--step", step)
	}
	s.awaitState(t, v1alpha1.ReasonRunning)
	s.awaitAnswer(t, s.client(t), "hello from v2")
	traffic.Stop().WantNoFailure(t, s.ns())
}

var equalTarget = regexp.MustCompile(`\{(type: AverageValue, averageValue: \w+)\}`)

// testScalesAsItsDeployment gives both the same load, at rest and while a new revision never becomes Ready.
// The set's autoscaler has the target that the refusal of the Deployment's has named.
func testScalesAsItsDeployment(t *testing.T, c *kube.Cluster) {
	app := ordinary{container: fmt.Sprintf(`image: %q, args: [":8080"], %s, resources: {requests: {cpu: 100m}}`, lab.WorkloadImage, probed)}
	deployment, measured := inNamespace(t, c, "scaled-deployment"), inNamespace(t, c, "scaled-set")
	t.Cleanup(func() {
		lab.Check(t, c.Command("kubectl", "delete", "deployment/hello", "--namespace", deployment.ns()).Run())
	})
	apply := func(app ordinary) {
		manifests := strings.Replace(app.manifest(0), "  replicas: 1\n", "", 1)
		lab.Check(t, deployment.serverSide("apply", manifests))
		lab.Check(t, measured.serverSide("apply", strings.Replace(manifests, asDeployment, asSet, 1)))
	}
	apply(app)
	deployment.kubectl(t, "rollout", "status", "deployment/hello", "--timeout", lab.Patience.String())
	measured.awaitState(t, v1alpha1.ReasonRunning)

	halfUsed := fmt.Sprintf(autoscaler, 1, 8, "type: Utilization, averageUtilization: 50")
	deployment.Apply(t, deployment.ns(), strings.Replace(halfUsed, "polypod.io/v1alpha1, kind: PolyPodSet", "apps/v1, kind: Deployment", 1))
	refusal := fmt.Sprint(measured.serverSide("apply", halfUsed))
	target := equalTarget.FindStringSubmatch(refusal)
	if target == nil {
		t.Fatalf("a Utilization target gives %s", refusal)
	}
	measured.Apply(t, measured.ns(), fmt.Sprintf(autoscaler, 1, 8, target[1]))

	// A request takes 5 ms of CPU, so ten a second are what one replica should do.
	var loads []*lab.Traffic
	for _, s := range []*set{deployment, measured} {
		caller := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
		url := "http://" + s.ServiceAddress(t, s.ns(), "hello") + "/work?cpu=5ms"
		loads = append(loads, lab.StartTraffic(t, 13, func(int) error { _, err := lab.GetAs(caller, url, "hello", nil); return err }))
	}
	wantSize := func(replicas int32) {
		t.Helper()
		what := fmt.Sprintf("has, and asks for, %d replicas", replicas)
		for _, s := range []*set{deployment, measured} {
			kube.Await(t, c, s.ns(), "hello", what, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
				return hpa.Status.CurrentReplicas == replicas && hpa.Status.DesiredReplicas == replicas
			})
			t.Logf("%s:\n%s", s.ns(), s.kubectl(t, "get", "hpa"))
		}
	}
	wantSize(2)

	app.container = strings.Replace(app.container, "/healthz", "/never", 1)
	apply(app)
	measured.awaitState(t, string(v1alpha1.PhaseGrowing), "is not Ready")
	for _, load := range loads {
		load.SetRate(32)
	}
	wantSize(4)
	loads[1].Stop().WantNoFailure(t, measured.ns())
}
