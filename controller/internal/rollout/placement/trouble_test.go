package placement

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTroubleOf(t *testing.T) {
	const (
		initDone   = `initContainerStatuses: [{name: setup, ready: true, state: {terminated: {reason: Completed}}}], `
		backingOff = `state: {waiting: {reason: CrashLoopBackOff}}, `
		killed     = `{terminated: {reason: OOMKilled, exitCode: 137}}`
	)
	main := func(fields string) string { return "containerStatuses: [{name: app, " + fields + "}]" }
	for status, want := range map[string][2]string{
		initDone + main(`state: {waiting: {reason: PodInitializing}}`):                 {"", "PodInitializing"},
		initDone + main(`state: {running: {}}`):                                        {"", ""},
		main(`state: {running: {}}, lastState: {terminated: {reason: Unknown}}`):       {"", ""},
		main(backingOff + `lastState: ` + killed):                                      {"OOMKilled", "137 (OOMKilled), and is in"},
		main(`state: ` + killed):                                                       {"OOMKilled", "app last ended"},
		main(`state: {terminated: {reason: Completed}}`):                               {"Completed", "exit code 0"},
		main(`state: {waiting: {reason: ImagePullBackOff, message: no such tag}}`):     {"ImagePullBackOff", "no such tag"},
		`initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 2}}}]`:   {"Error", "setup last ended with exit code 2"},
		`conditions: [{type: PodScheduled, reason: Unschedulable, message: no nodes}]`: {"Unschedulable", "no nodes"},
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &pod.Status); err != nil {
			t.Fatal(err)
		}
		if got := troubleOf(&pod); got.Reason != want[0] || !strings.Contains(got.Message, want[1]) {
			t.Errorf("%s: got %+v, want %q", status, got, want)
		}
	}
}
