package cluster

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

func TestHandoverWaitsForTheServiceToReachTheDestination(t *testing.T) {
	// A time to come keeps the first case from depending on the test's speed.
	for readyFor, want := range map[time.Duration]v1alpha1.Phase{-time.Hour: v1alpha1.PhaseGrowing, settle: v1alpha1.PhaseCommitting} {
		green := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "green", Labels: map[string]string{v1alpha1.LabelVersion: "green"}}}
		green.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-readyFor))}}
		p := &v1alpha1.PolyPod{Status: v1alpha1.Status{
			Report:   v1alpha1.Report{Begun: "step", Conditions: make([]metav1.Condition, 1)},
			Versions: []v1alpha1.VersionStatus{{Name: "green", Instances: []v1alpha1.Instance{{PodUID: "green", Running: true}}}},
		}}
		s := &pass{p: p, status: &p.Status, owned: owned{anchor: &corev1.Pod{}, members: map[string][]*corev1.Pod{"green": {green}}}}
		p.Status.Order = &v1alpha1.Order{ID: "step", From: "blue", To: "green", Phase: v1alpha1.PhaseGrowing, Target: s.target("green")}

		s.advance(t.Context(), p.Status.Order)
		if got := p.Status.Order.Phase; got != want || (s.requeue > 0) != (want == v1alpha1.PhaseGrowing) {
			t.Errorf("Ready for %v: the step is %s, with the next pass in %v; want %s", readyFor, got, s.requeue, want)
		}
	}
}
