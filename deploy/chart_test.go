package deploy

import (
	"os/exec"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/test/lab"
)

// render returns the chart's manifests, as "helm template" prints them with these flags.
func render(t *testing.T, flags ...string) string {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		lab.Skip(t, "it needs helm, which make test fetches with micromamba")
	}
	return lab.Output(t, exec.Command("helm", append([]string{"template", "polypod", "chart", "--kube-version", "1.34.0"}, flags...)...))
}

func TestExtraEnvIsAddedToTheAgents(t *testing.T) {
	env := func(flags ...string) []corev1.EnvVar {
		var agent appsv1.DaemonSet
		lab.Check(t, yaml.UnmarshalStrict([]byte(render(t, append(flags, "--show-only", "templates/daemonset.yaml")...)), &agent))
		return agent.Spec.Template.Spec.Containers[0].Env
	}
	want := append(env(), corev1.EnvVar{Name: "GOMAXPROCS", Value: "2"})
	if got := env("--set-json", `agent.extraEnv=[{"name": "GOMAXPROCS", "value": "2"}]`); !slices.Equal(got, want) {
		t.Errorf("the agent has %v, want %v", got, want)
	}
}

// The webhooks fail open, so a controller that is starved or throttled holds no eviction.
func TestControllerHasCPUForItsWebhooksOnABusyNode(t *testing.T) {
	var controller appsv1.Deployment
	lab.Check(t, yaml.UnmarshalStrict([]byte(render(t, "--show-only", "templates/controller.yaml")), &controller))
	resources := controller.Spec.Template.Spec.Containers[0].Resources
	if request, limit := resources.Requests.Cpu(), resources.Limits.Cpu(); request.MilliValue() < 100 || !limit.IsZero() {
		t.Errorf("the controller requests %v of CPU and is limited to %v, want at least 100m and no limit", request, limit)
	}
}
