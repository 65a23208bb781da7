package replica_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/rollout/replica"
	. "github.com/polypod/polypod/controller/internal/rollout/rollouttest"
)

// newReplica returns one that serves 4 users on blue, and has been given a step of 2 to green.
func newReplica() *Scene {
	s := New()
	spec := &s.PolyPod.Spec
	spec.Handover, spec.Versions[0].Users, spec.Versions[1].Users = v1alpha1.Handover{}, 4, 0
	step := &v1alpha1.ReplicaStep{ID: "sets", From: "blue", To: "green", Users: 2}
	spec.Replica = &v1alpha1.Replica{Set: "shop", State: v1alpha1.ReplicaServing, Step: step}
	for _, name := range []string{"blue", "green"} {
		s.Pod(name).Labels[v1alpha1.LabelServing] = "true"
	}
	s.Accept()
	return s
}

// changes are what a test can say of a replica, by name.
var changes = map[string]func(*Scene){
	"not-begun":  func(s *Scene) { s.PolyPod.Status.Report.Begun = "" },
	"unready":    func(s *Scene) { s.Pod("green").Status.Conditions = nil },
	"no-step":    func(s *Scene) { s.PolyPod.Spec.Replica.Step = nil },
	"other-step": func(s *Scene) { s.PolyPod.Spec.Replica.Step.ID = "next" },
	"taken":      func(s *Scene) { s.PolyPod.Spec.Versions[0].Users, s.PolyPod.Spec.Versions[1].Users = 2, 2 },
	"joining":    func(s *Scene) { s.PolyPod.Spec.Replica.State = v1alpha1.ReplicaJoining },
	"leaving":    func(s *Scene) { s.PolyPod.Spec.Replica.State = v1alpha1.ReplicaLeaving },
	"unlabelled": func(s *Scene) { delete(s.Pod("green").Labels, v1alpha1.LabelServing) },
	"unplaced":   func(s *Scene) { s.PolyPod.Status.Versions[0].Instances[0].Placeable = true },
	"restart": func(s *Scene) {
		s.PolyPod.Spec.Replica.Restart = &v1alpha1.ReplicaRestart{Revision: "green", PodUID: "uid-green"}
	},
	"drained": func(s *Scene) {
		delete(s.EndpointsSince, "uid-green")
		draining := &v1alpha1.DrainingPod{UID: "uid-green", Since: metav1.NewTime(Now.Add(-time.Minute))}
		s.PolyPod.Status.Replica = &v1alpha1.ReplicaStatus{Draining: draining}
	},
}

func with(s *Scene, names string) *replica.Replica {
	for name := range strings.FieldsSeq(names) {
		changes[name](s)
	}
	return replica.New(s.Inputs())
}

func TestTheSetsStep(t *testing.T) {
	const growing, handingOver = v1alpha1.PhaseGrowing, v1alpha1.PhaseHandingOver
	for _, c := range []struct {
		from v1alpha1.Phase
		with string
		want v1alpha1.Phase
	}{
		{growing, "", handingOver},
		{growing, "not-begun", growing},
		{growing, "unready", growing},
		{growing, "no-step", v1alpha1.PhaseAborting},
		{growing, "other-step", v1alpha1.PhaseAborting},
		{handingOver, "", handingOver},
		{handingOver, "unready", handingOver},
		{handingOver, "no-step", v1alpha1.PhaseAborting},
		{handingOver, "other-step", v1alpha1.PhaseAborting},
		{handingOver, "no-step taken", v1alpha1.PhaseCommitting},
		{handingOver, "other-step taken", v1alpha1.PhaseCommitting},
	} {
		r := with(newReplica().InPhase(c.from), c.with)
		if status, _ := r.Advance(r.Plan()); status.Order.Phase != c.want {
			t.Errorf("%s with %q becomes %s, want %s", c.from, c.with, status.Order.Phase, c.want)
		}
	}
}

func TestAStepOfItsOwnWaitsForNobody(t *testing.T) {
	s := newReplica()
	with(s, "joining no-step taken")
	s.Accept()
	r := with(s.InPhase(v1alpha1.PhaseGrowing), "")
	if status, _ := r.Advance(r.Plan()); status.Order.Phase != v1alpha1.PhaseCommitting {
		t.Errorf("it becomes %s", status.Order.Phase)
	}
}

func TestSync(t *testing.T) {
	for names, want := range map[string]string{
		"":                           "",
		"leaving":                    "update blue, update green",
		"unlabelled":                 "update green",
		"unlabelled not-begun":       "", // after a rebuild it has yet to grow again
		"unplaced":                   "",
		"unplaced joining":           "delete blue, update blue, update green",
		"restart":                    "update green",
		"restart unlabelled":         "",
		"restart unlabelled drained": "delete green",
	} {
		if got, _ := with(newReplica().InPhase(v1alpha1.PhaseHandingOver), names).Sync(); Describe(got) != want {
			t.Errorf("with %q it does %q, want %q", names, Describe(got), want)
		}
	}
}

func TestStatus(t *testing.T) {
	for _, c := range []struct {
		phase               v1alpha1.Phase
		with                string
		isBehind, isGrowing bool
	}{
		{v1alpha1.PhaseHandingOver, "", false, false},
		{v1alpha1.PhaseHandingOver, "not-begun", false, true},
		{v1alpha1.PhaseGrowing, "unready", false, true},
		{v1alpha1.PhaseCommitting, "no-step taken", true, false},
		{v1alpha1.PhaseAborting, "other-step", true, true},
	} {
		status := with(newReplica().InPhase(c.phase), c.with).Status(replica.Obstacles{})
		if status.Behind != "" != c.isBehind || status.Growing != "" != c.isGrowing {
			t.Errorf("%s with %q: it says %q and %q", c.phase, c.with, status.Behind, status.Growing)
		}
	}
}

func TestStatusSaysWhenNoPlanCatchesUp(t *testing.T) {
	for users, want := range map[int64]bool{4: false, 40: true} {
		s := newReplica()
		s.PolyPod.Spec.Versions[0].Users = users
		if got := s.Decide(t).Status.Replica.Infeasible; got != want {
			t.Errorf("with %d users it says %v", users, got)
		}
	}
}

func TestFaults(t *testing.T) {
	losesReadiness := func(names ...string) func(*Scene) {
		return func(s *Scene) {
			for _, name := range names {
				s.Pod(name).Status.Conditions = nil
			}
		}
	}
	for name, c := range map[string]struct {
		change func(*Scene)
		want   int32
	}{
		"nothing happens": {func(*Scene) {}, 0},
		"a restart": {
			func(s *Scene) { s.Pod("green").Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1}} }, 1,
		},
		"one after a reboot": {func(s *Scene) {
			lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 255, Reason: "Unknown"}}
			s.Pod("green").Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1, LastTerminationState: lost}}
		}, 0},
		"an eviction for its own limits": {func(s *Scene) { s.Pod("green").Status.Phase = corev1.PodFailed }, 1},
		"one under pressure": {func(s *Scene) {
			disrupted := corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}
			s.Pod("green").Status = corev1.PodStatus{Phase: corev1.PodFailed, Conditions: []corev1.PodCondition{disrupted}}
		}, 0},
		"an OOM kill":                {func(s *Scene) { s.PolyPod.Status.Versions[1].OOMKills++ }, 1},
		"a loss of readiness":        {losesReadiness("green"), 1},
		"one that all versions have": {losesReadiness("blue", "green"), 0},
		"one that the anchor has":    {losesReadiness("anchor", "green"), 0},
	} {
		s := newReplica()
		look := func() { s.PolyPod.Status.Replica = with(s, "").Status(replica.Obstacles{}) }
		look()
		c.change(s)
		look()
		s.Now = Now.Add(time.Minute)
		if look(); s.PolyPod.Status.Replica.Version("green").Faults != c.want {
			t.Errorf("%s: got %+v, want %d faults", name, s.PolyPod.Status.Replica.Version("green"), c.want)
		}
	}
}
