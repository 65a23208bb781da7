package objects

import (
	"cmp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
)

func member(t *testing.T, template string) (*v1alpha1.PolyPod, *corev1.Pod, error) {
	p := &v1alpha1.PolyPod{}
	err := yaml.UnmarshalStrict([]byte(`{metadata: {name: shop}, spec: {budget: {cpu: 990m, memory: 1Gi},
  anchor: {tolerations: [{key: spot}], labels: {polypod.io/version: blue}}, versions: [{name: blue, template: `+template+`}]}}`), p)
	if err != nil {
		t.Fatal(err)
	}
	pod, err := Member(p, &p.Spec.Versions[0], "anchor", Surroundings{})
	return p, pod, err
}

func TestBadTemplates(t *testing.T) {
	for template, want := range map[string]string{
		`null`: "is missing",
		`{}`:   "spec.containers is empty",
		`{spec: {containers: [{name: a, imag: b}]}}`: `unknown field "spec.containers[0].imag"`,
		`{spec: {containers: [{name: a, resources: {limits: {memory: 1GB}}}]}}`: "spec.containers[0].resources.limits.memory: " +
			"1GB has no Kubernetes unit; write 1Gi",
		`{spec: {containers: [{name: a}], nodeName: x}}`:                                        "spec.nodeSelector",
		`{spec: {containers: [{name: a}]}, metadata: {annotations: {polypod.io/container: b}}}`: v1alpha1.AnnotationContainer,
	} {
		if _, _, err := member(t, template); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", template, err, want)
		}
	}
}

func TestOnlyAMeasuredTemplateHasItsMainContainerGuessed(t *testing.T) {
	p, pod, err := member(t, `{spec: {containers: [{name: a}, {name: b, resources: {requests: {memory: 1Gi}}}]}}`)
	version := &p.Spec.Versions[0]
	if err = cmp.Or(err, CheckTemplate(version)); err != nil || pod.Annotations[v1alpha1.AnnotationContainer] != "b" {
		t.Errorf("with no sizes it gives %v, and the Pod %v", err, pod)
	}
	version.Base = p.Spec.Budget
	if err := CheckTemplate(version); err == nil || !strings.Contains(err.Error(), v1alpha1.AnnotationContainer) {
		t.Errorf("with sizes it gives %v", err)
	}
}

func TestMemberKeepsWhatItsTemplateSays(t *testing.T) {
	p, pod, err := member(t, `{
  metadata: {labels: {app: shop, polypod.io/role: anchor, polypod.io/name: other}, annotations: {polypod.io/container: app}},
  spec: {terminationGracePeriodSeconds: 900,
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}, {}]}}},
    containers: [
      {name: proxy, ports: [{containerPort: 53, protocol: UDP}], lifecycle: {preStop: {exec: {command: [drain]}}}},
      {name: app, ports: [{name: web, containerPort: 80}], resources: {requests: {memory: 5Mi}}}]}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := func(what string, ok bool) {
		t.Helper()
		if !ok {
			t.Errorf("not so: %s", what)
		}
	}
	proxy, app := pod.Spec.Containers[0], pod.Spec.Containers[1]
	want("its labels make it a member of its own PolyPod",
		pod.Labels["app"] == "shop" && pod.Labels[v1alpha1.LabelName] == "shop" && pod.Labels[v1alpha1.LabelRole] == "")
	want("only the managed container has a token",
		proxy.Resources.Requests == nil && app.Resources.Requests.Cpu().MilliValue() == 1 &&
			app.Resources.Requests.Memory().Value() == 5<<20)
	want("a hook stays", proxy.Lifecycle.PreStop.Sleep == nil)
	want("the delay adds to the grace period", app.Lifecycle.PreStop.Sleep.Seconds == 15 && *pod.Spec.TerminationGracePeriodSeconds == 915)
	want("it tolerates what the anchor does", pod.Spec.Tolerations[0].Key == "spot")

	want("it starts gated", Gated(pod))
	Ungate(pod, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node1", Tolerations: []corev1.Toleration{{Key: "spot"}, {Key: "gpu"}}}})
	want("it tolerates a cordon, and what the running anchor does", len(pod.Spec.Tolerations) == 3)
	terms := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	want("every term names the node",
		!Gated(pod) && terms[0].MatchFields[0].Values[0] == "node1" && terms[1].MatchFields[0].Values[0] == "node1")

	ports := Service(p, pod).Spec.Ports
	want("the Service has every port", len(ports) == 2 && ports[0].Name == "udp-53" && ports[1].Name == "web" && ports[1].Port == 80)

	p.Status.Accepted = &v1alpha1.Accepted{Versions: p.Spec.Versions}
	anchor := Anchor(p, "anchor", Installation{}, Surroundings{})
	want("the anchor outlasts it", *anchor.Spec.TerminationGracePeriodSeconds == 920)
	want("the anchor's CPU is fractional", anchor.Spec.Containers[0].Resources.Limits.Cpu().MilliValue() == 1001)
	want("the anchor is no member", anchor.Labels[v1alpha1.LabelVersion] == "")
}

func TestMemberIsToldItsLargestSize(t *testing.T) {
	// CPU has room for 9 users, and memory for 39.
	_, pod, err := member(t, `{spec: {containers: [{name: app, env: [{name: HEAP, value: $(POLYPOD_MAX_MEMORY_MIB)},
  {name: POLYPOD_MAX_CPUS, value: "4"}]}]}},
  base: {cpu: 10m, memory: 64Mi}, perUser: {cpu: 98m, memory: 24Mi}`)
	if err != nil {
		t.Fatal(err)
	}
	var env []string
	for _, e := range pod.Spec.Containers[0].Env {
		env = append(env, e.Name+"="+e.Value)
	}
	const want = "POLYPOD_MAX_MEMORY_BYTES=293601280 POLYPOD_MAX_MEMORY_MIB=280 POLYPOD_MAX_MILLICPUS=892 " +
		"HEAP=$(POLYPOD_MAX_MEMORY_MIB) POLYPOD_MAX_CPUS=4"
	if got := strings.Join(env, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMemberWaitsForTheAgentBesideOtherPlugins(t *testing.T) {
	const key = "required-plugins.noderesource.dev"
	for annotations, want := range map[string]map[string]string{
		``:                           {key: "[polypod]"},
		key + `: "[other]"`:          {key: "[other, polypod]"},
		key + `: "- polypod"`:        {key: "- polypod"},
		key + `/container.a: "[b]"`:  {key: "[polypod]", key + "/container.a": "[b, polypod]"},
		key + `/container.ab: "[b]"`: {key: "[polypod]", key + "/container.ab": "[b]"},
	} {
		_, pod, err := member(t, `{spec: {containers: [{name: a}]}, metadata: {annotations: {`+annotations+`}}}`)
		if err != nil {
			t.Fatal(err)
		}
		for key, list := range want {
			if pod.Annotations[key] != list {
				t.Errorf("with {%s}, the Pod has %v", annotations, pod.Annotations)
			}
		}
	}
}

func TestOnlyASetsNodesMayBeScaledDown(t *testing.T) {
	const containers = `spec: {containers: [{name: a}]}`
	for _, test := range []struct {
		template           string
		replica            *v1alpha1.Replica
		member, wantAnchor string
	}{
		{`{` + containers + `}`, nil, "/", ""},
		{`{` + containers + `}`, &v1alpha1.Replica{}, "true/true", "true"},
		{`{metadata: {annotations: {` + annotationSafeToEvict + `: "false"}}, ` + containers + `}`, &v1alpha1.Replica{}, "false/", "true"},
	} {
		p, _, _ := member(t, test.template)
		p.Spec.Replica = test.replica
		pod, err := Member(p, &p.Spec.Versions[0], "anchor", Surroundings{})
		anchor := Anchor(p, "anchor", Installation{}, Surroundings{})
		if err != nil || pod.Annotations[annotationSafeToEvict]+"/"+pod.Annotations[annotationDaemonSetPod] != test.member ||
			anchor.Annotations[annotationSafeToEvict] != test.wantAnchor {
			t.Errorf("%s: got %v and %v, %v", test.template, pod.Annotations, anchor.Annotations, err)
		}
	}
}
