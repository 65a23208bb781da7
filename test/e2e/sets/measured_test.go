//go:build e2e

package sets

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

const (
	burstable = `resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 512Mi}}`
	probed    = `readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2, timeoutSeconds: 10}`
	hello     = `image: "localhost/polypod-hello:v1", ` + probed
	// free is the peak of a release that reserves nothing more.
	free = 1.0
)

// using returns the fields of a container that takes some MiB of memory as it starts, and has others once it is Ready.
func using(atStart, whenReady int) string {
	return fmt.Sprintf(`image: %q, args: [":8080"],
      startupProbe: {httpGet: {path: "/anon?mib=%d", port: 8080}, periodSeconds: 2, timeoutSeconds: 10, failureThreshold: 30},
      readinessProbe: {httpGet: {path: "/anon?mib=%d", port: 8080}, periodSeconds: 2, timeoutSeconds: 10, initialDelaySeconds: 5}, `,
		lab.WorkloadImage, atStart, whenReady)
}

// testMeasured converts Deployments, and releases the sets on nodes that have room.
func testMeasured(t *testing.T, c *kube.Cluster) {
	scenarios := map[string]func(*testing.T, string){
		"fits": func(t *testing.T, name string) {
			a := deploy(t, c, name, ordinary{replicas: 2, container: hello + ", " + burstable}).adopt(t)
			a.wantCondition(t, v1alpha1.ConditionReleasable, true)
			a.wantRelease(t, free, free)
			a.wantRelease(t, free, free)
			a.wantShown(t, "status", "reserved 50m/256Mi", "memory needed")
			a.wantShown(t, "top", "reserved 50m/256Mi", "NEEDED")
			a.wantShown(t, "describe", "measured", "50m/256Mi")
			a.wantShown(t, "get", "50m/256Mi")
		},
		// Each revision has 70% and a margin of 15%.
		"grows": func(t *testing.T, name string) {
			a := deploy(t, c, name, ordinary{container: using(175, 175) + burstable}).adopt(t)
			a.wantCondition(t, v1alpha1.ConditionReleasable, false)
			a.wantRelease(t, 1.55, 1.7)
		},
		"sidecar-and-init": func(t *testing.T, name string) {
			deploy(t, c, name, ordinary{
				container: hello + ", " + burstable,
				others:    `{name: logs, image: "` + lab.WorkloadImage + `", resources: {requests: {cpu: 5m, memory: 16Mi}}}`,
				pod: `initContainers: [{name: prepare, image: "localhost/polypod:0.2.0", command: [polypod, --version],
      resources: {requests: {cpu: 100m, memory: 300Mi}}}]`,
			}).adopt(t).wantRelease(t, free, free)
		},
		"no-resources": func(t *testing.T, name string) {
			deploy(t, c, name, ordinary{container: hello}).adopt(t).wantRelease(t, 0, 0)
		},
		"quota-on-limits": func(t *testing.T, name string) {
			const limited = `, resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {cpu: 500m, memory: 400Mi}}`
			a := deploy(t, c, name, ordinary{container: hello + limited}, quota(`limits.cpu: 2, limits.memory: 2Gi`))
			a.adopt(t).wantRelease(t, free, free)
		},
		"new-resources": func(t *testing.T, name string) {
			testNewResources(t, deploy(t, c, name, ordinary{container: hello + ", " + burstable}))
		},
		"other-sizing": func(t *testing.T, name string) {
			testOtherSizing(t, deploy(t, c, name, ordinary{container: hello + ", " + burstable}))
		},
	}
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, name)
		})
	}
}

func (a *adopted) wantShown(t *testing.T, command string, phrases ...string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("%s shows %q", command, phrases), func() error {
		out := lab.Output(t, a.Command(lab.Bin("polypod"), command, a.Name, "--namespace", a.ns()))
		if slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(out, phrase) }) {
			return fmt.Errorf("it prints:\n%s", out)
		}
		return nil
	})
}

func quota(hard string) string {
	return `{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {` + hard + `}}}`
}

// testNewResources edits the requests, which the anchor follows in place.
func testNewResources(t *testing.T, a *adopted) {
	anchors := a.adopt(t).anchors(t)
	a.container = hello + `, resources: {requests: {cpu: 80m, memory: 250Mi}, limits: {memory: 512Mi}}`
	a.pod = lab.Size{MilliCPU: 80, MemoryBytes: 250 << 20}
	a.wantRelease(t, 1, 256.0/250)
	for uid := range a.anchors(t) {
		if anchors[uid] == "" {
			t.Errorf("it has a new anchor")
		}
	}
}

// testOtherSizing takes a running set to declared sizes, and back.
func testOtherSizing(t *testing.T, a *adopted) {
	a.adopt(t).apply(t, "--memory", "64Mi")
	a.awaitSettled(t)
	a.apply(t)
	a.awaitState(t, v1alpha1.ReasonRunning)
	a.awaitAtRest(t)
	a.traffic.Take().WantNoFailure(t, a.ns())
}
