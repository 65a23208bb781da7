package objects

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// sizedMember returns a member whose largest size is 1500m and 200Mi.
func sizedMember(t *testing.T, spec string, replica *v1alpha1.Replica, around Surroundings) *corev1.Pod {
	t.Helper()
	p := &v1alpha1.PolyPod{Spec: parse[v1alpha1.Spec](t, `{budget: {cpu: 1600m, memory: 1Gi},
  versions: [{name: blue, base: {cpu: 500m, memory: 100Mi}, perUser: {cpu: 1, memory: 100Mi}, template: {spec: {`+spec+`}}}]}`)}
	p.Spec.Replica = replica
	pod, err := Member(p, &p.Spec.Versions[0], "anchor", around)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestTokens(t *testing.T) {
	const (
		plain    = `containers: [{name: app}]`
		onLimits = `hard: {limits.cpu: 4, limits.memory: 4Gi}`
		defaults = `type: Container, default: {cpu: 1, memory: 1Gi}`
	)
	for name, test := range map[string]struct {
		spec, quota, limitRange string
		want                    string
	}{
		"no policy":           {plain, ``, ``, "1m/4Mi 0/0"},
		"a quota on requests": {plain, `hard: {requests.cpu: 4}`, ``, "1m/4Mi 0/0"},
		"a quota on limits":   {plain, onLimits, ``, "1m/4Mi 20m/24Mi"},
		"on one of them":      {plain, `hard: {limits.memory: 4Gi}`, ``, "1m/4Mi 0/24Mi"},
		"of jobs":             {plain, onLimits + `, scopes: [Terminating]`, ``, "1m/4Mi 0/0"},
		"of another class": {
			plain + `, priorityClassName: low`,
			onLimits + `, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}`,
			``, "1m/4Mi 0/0",
		},
		"of its class": {
			plain + `, priorityClassName: low`,
			onLimits + `, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [low]}]}`,
			``, "1m/4Mi 20m/24Mi",
		},
		"a default would count": {plain, onLimits, defaults, "1m/4Mi 20m/24Mi"},
		"a minimum":             {plain, onLimits, `type: Container, min: {cpu: 50m, memory: 8Mi}`, "50m/8Mi 50m/24Mi"},
		"a maximum for Pods":    {plain, ``, `type: Pod, max: {cpu: 2}`, "1m/4Mi 20m/0"},
		"a ratio":               {plain, ``, defaults + `, maxLimitRequestRatio: {cpu: 3, memory: 2}`, "7m/12Mi 20m/24Mi"},
		"a range for claims":    {plain, ``, `type: PersistentVolumeClaim, min: {memory: 1Gi}`, "1m/4Mi 0/0"},
		"amounts of its own": {
			`containers: [{name: app, resources: {requests: {memory: 64Mi}, limits: {cpu: 1}}}]`, onLimits, ``, "1m/64Mi 1/64Mi",
		},
		"a volume in memory": {
			plain + `, volumes: [{name: a, emptyDir: {medium: Memory, sizeLimit: 40Mi}}]`, onLimits, ``, "1m/4Mi 20m/64Mi",
		},
		"one with no size": {plain + `, volumes: [{name: a, emptyDir: {medium: Memory}}]`, onLimits, ``, "1m/4Mi 20m/224Mi"},
	} {
		around, replica := Surroundings{
			Quotas:      []corev1.ResourceQuota{parse[corev1.ResourceQuota](t, `spec: {`+test.quota+`}`)},
			LimitRanges: []corev1.LimitRange{parse[corev1.LimitRange](t, `spec: {limits: [{`+test.limitRange+`}]}`)},
		}, &v1alpha1.Replica{}
		r := sizedMember(t, test.spec, replica, around).Spec.Containers[0].Resources
		if got := fmt.Sprintf("%v/%v %v/%v", r.Requests.Cpu(), r.Requests.Memory(), r.Limits.Cpu(), r.Limits.Memory()); got != test.want {
			t.Errorf("%s: its requests and limits are %s, want %s", name, got, test.want)
		}
	}
}

func TestAnchorRequestsStorageIfAMemberDoes(t *testing.T) {
	const requested = `requests: {ephemeral-storage: 1Gi}`
	for name, test := range map[string]struct{ resources, limitRange, want string }{
		"no request":   {``, ``, "0"},
		"a request":    {requested, ``, "1Mi"},
		"only a limit": {`limits: {ephemeral-storage: 1Gi}`, ``, "1Mi"},
		"a minimum":    {requested, `type: Container, min: {ephemeral-storage: 8Mi}`, "8Mi"},
		"a default":    {requested, `type: Container, default: {ephemeral-storage: 1Gi}`, "0"},
	} {
		p := &v1alpha1.PolyPod{}
		p.Status.Accepted = new(parse[v1alpha1.Accepted](t,
			`{versions: [{name: blue, template: {spec: {containers: [{name: app, resources: {`+test.resources+`}}]}}}]}`))
		around := Surroundings{LimitRanges: []corev1.LimitRange{parse[corev1.LimitRange](t, `spec: {limits: [{`+test.limitRange+`}]}`)}}
		own := Anchor(p, "anchor", Installation{}, around).Spec.Containers[0].Resources
		if got := own.Requests.StorageEphemeral().String(); got != test.want || !own.Limits.StorageEphemeral().IsZero() {
			t.Errorf("%s: it has %v, want a request of %s", name, own, test.want)
		}
	}
}

func TestDownwardAPIGivesTheLargestSize(t *testing.T) {
	ref := func(name, fields string) string {
		return `{name: ` + name + `, valueFrom: {resourceFieldRef: {` + fields + `}}}`
	}
	pod := sizedMember(t, `containers: [{name: app, resources: {requests: {memory: 5Mi}}, env: [`+strings.Join([]string{
		ref("GOMAXPROCS", "resource: limits.cpu"), ref("MILLI", "resource: requests.cpu, divisor: 1m"),
		ref("GOMEMLIMIT", "resource: limits.memory"),
		ref("GIVEN", "resource: requests.memory"), ref("DISK", "resource: limits.ephemeral-storage"),
	}, ", ")+`]}],
  initContainers: [{name: init, env: [`+ref("OWN", "resource: limits.memory")+`,
    `+ref("HEAP", "containerName: app, resource: limits.memory, divisor: 1Mi")+`]}],
  volumes: [{name: a, projected: {sources: [{downwardAPI: {items: [
    {path: cpus, resourceFieldRef: {containerName: app, resource: limits.cpu}}]}}]}}]`, nil, Surroundings{})

	var got []string
	for _, e := range append(pod.Spec.Containers[0].Env, pod.Spec.InitContainers[0].Env...) {
		if !strings.HasPrefix(e.Name, "POLYPOD") {
			got = append(got, e.Name+"="+e.Value)
		}
	}
	if got, want := strings.Join(got, " "), "GOMAXPROCS=2 MILLI=1500 GOMEMLIMIT=209715200 GIVEN= DISK= OWN= HEAP=200"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	file := pod.Spec.Volumes[0].Projected.Sources[0].DownwardAPI.Items[0]
	if file.ResourceFieldRef != nil || file.FieldRef.FieldPath != "metadata.annotations['polypod.io/size-0']" ||
		pod.Annotations["polypod.io/size-0"] != "2" {
		t.Errorf("the file is %v, and the annotations are %v", file, pod.Annotations)
	}
}

func TestPortsOfEveryShape(t *testing.T) {
	pod := sizedMember(t, `initContainers: [{name: once, ports: [{containerPort: 1}]},
    {name: sidecar, restartPolicy: Always, ports: [{name: http, containerPort: 90}]}],
  containers: [{name: app, ports: [{name: http, containerPort: 80}, {name: stats, containerPort: 80},
    {containerPort: 80, protocol: UDP}, {name: tcp-90, containerPort: 81}]}]`, nil, Surroundings{})
	var got []string
	for _, port := range Service(&v1alpha1.PolyPod{}, pod).Spec.Ports {
		got = append(got, fmt.Sprint(port.Name, ":", port.Port))
	}
	if got, want := strings.Join(got, " "), "http:80 udp-80:80 tcp-90:81 tcp-x-90:90"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
