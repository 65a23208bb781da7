package release

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type change func(*v1alpha1.PolyPodSet)

func stalled(reason string) change {
	return func(s *v1alpha1.PolyPodSet) {
		s.Status.Conditions = []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason},
			{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: reason},
		}
	}
}

func inPhase(phase v1alpha1.Phase, age time.Duration) change {
	return func(s *v1alpha1.PolyPodSet) {
		s.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(phase)}}
		s.Status.Order = &v1alpha1.SetOrder{
			Order: v1alpha1.Order{ID: "s1", From: "old", To: "new", Users: 1, Phase: phase, Since: metav1.NewTime(now.Add(-age))},
			Check: &v1alpha1.StepCheck{},
		}
	}
}

func annotated(key, value string) change {
	return func(s *v1alpha1.PolyPodSet) { s.Annotations = map[string]string{key: value} }
}

func failed(s *v1alpha1.PolyPodSet) {
	s.Status.Failed = []v1alpha1.FailedRevision{{Name: "new", Retry: "first"}}
}
func undone(s *v1alpha1.PolyPodSet) { s.Status.Order.Undo = true }
func manual(s *v1alpha1.PolyPodSet) { s.Status.Handover.Manual = true }
func paused(s *v1alpha1.PolyPodSet) { s.Spec.Paused = true }
func edited(s *v1alpha1.PolyPodSet) { s.Generation++ }
func held(s *v1alpha1.PolyPodSet) {
	s.Spec.Checks = &v1alpha1.Checks{OnFailure: v1alpha1.OnFailureHold}
}

func ready(changes ...change) Resource {
	set := &v1alpha1.PolyPodSet{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "shop"}}
	set.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	for _, apply := range changes {
		apply(set)
	}
	return Resource{Set: set}
}

// A pipeline goes by the outcome, so none may come too early, and it must not wait for what needs a person.
func TestOutcomeAndNextAction(t *testing.T) {
	checkFailed, rolledBack := stalled(v1alpha1.ReasonCheckFailed), stalled(v1alpha1.ReasonRolledBack)
	draining, checking := inPhase(v1alpha1.PhaseDraining, 0), inPhase(v1alpha1.PhaseChecking, 0)
	handingOver := inPhase(v1alpha1.PhaseHandingOver, 0)
	const unseen = "whether PolyPod's controller runs"
	for name, c := range map[string]struct {
		r    Resource
		want Outcome
		next string
	}{
		"ready":                    {ready(), Released, ""},
		"just edited":              {ready(edited), Progressing, unseen},
		"just restarted":           {ready(annotated(v1alpha1.AnnotationRestartedAt, "x")), Progressing, unseen},
		"infeasible":               {ready(stalled(v1alpha1.ReasonInfeasible)), Stalled, "plan -f FILE"},
		"infeasible, just mended":  {ready(stalled(v1alpha1.ReasonInfeasible), edited), Progressing, unseen},
		"pausing":                  {ready(draining, paused), Progressing, "It pauses after this step"},
		"waits for a person":       {ready(handingOver, manual), Progressing, `"p approve shop -n prod --step s1"`},
		"refused":                  {ready(stalled(v1alpha1.ReasonHandoverRefused)), Stalled, `"p pause shop -n prod" and then`},
		"drained long ago":         {ready(inPhase(v1alpha1.PhaseDraining, time.Minute)), Progressing, "should have ended"},
		"slow to start":            {ready(inPhase(v1alpha1.PhaseGrowing, time.Minute)), Progressing, "once the wait"},
		"never marked as stalled":  {ready(inPhase(v1alpha1.PhaseGrowing, time.Hour)), Progressing, "should have ended"},
		"just approved":            {ready(handingOver, manual, annotated(v1alpha1.AnnotationApprove, "s1")), Progressing, unseen},
		"webhook is silent":        {ready(handingOver, stalled(v1alpha1.ReasonHandoverTimeout)), Stalled, "p approve"},
		"rolling back":             {ready(draining, undone, failed, checkFailed), Progressing, "goes on by itself"},
		"rolling back for an hour": {ready(inPhase(v1alpha1.PhaseRouting, time.Hour), undone, failed, checkFailed), Stalled, "p describe"},
		"rolling back by hand":     {ready(handingOver, manual, undone, failed, checkFailed), Stalled, "users are on old"},
		"rollback is paused":       {ready(failed, checkFailed, paused), Stalled, "p resume"},
		"held":                     {ready(checking, held, failed, checkFailed), Stalled, "p promote"},
		"held, just promoted": {
			ready(checking, held, failed, checkFailed, annotated(v1alpha1.AnnotationPromote, "s1")),
			Progressing, unseen,
		},
		"rolled back":       {ready(failed, rolledBack), RolledBack, "p retry"},
		"just retried":      {ready(failed, rolledBack, annotated(v1alpha1.AnnotationRetry, "second")), Progressing, unseen},
		"rolled back again": {ready(failed, rolledBack, annotated(v1alpha1.AnnotationRetry, "first")), RolledBack, "p retry"},
	} {
		status := c.r.Status(now)
		if next := c.r.Next(status, "p"); status.Outcome != c.want || !strings.Contains(next, c.next) || (next == "") != (c.next == "") {
			t.Errorf("%s: %s, with %q; want %s, with %q", name, status.Outcome, next, c.want, c.next)
		}
	}
}

func TestAWaitThatNeedsAPersonHasItsRemedy(t *testing.T) {
	r := ready(inPhase(v1alpha1.PhaseGrowing, time.Minute))
	r.Set.Spec.Versions = []v1alpha1.SetVersion{{Name: "stable"}}
	newest := r.Spec().Versions[0].Name
	failing := func(reason string) v1alpha1.ReplicaStatus {
		old := v1alpha1.ReplicaVersion{Name: "old", Reason: "StartError"}
		return v1alpha1.ReplicaStatus{Versions: []v1alpha1.ReplicaVersion{old, {Name: newest, Reason: reason}}}
	}
	for want, said := range map[string]v1alpha1.ReplicaStatus{
		"new is killed for lack of memory. Raise":         failing("OOMKilled"),
		"The image of new cannot be pulled":               failing("ImagePullBackOff"),
		`"p logs shop -n prod --revision new --previous"`: failing("Error"),
		"new cannot start (CreateContainerConfigError)":   failing("CreateContainerConfigError"),
		"The cluster says: 0/2 nodes":                     {NoRoom: "0/2 nodes are available"},
	} {
		want = strings.ReplaceAll(want, "new", newest)
		r.PolyPods = []*v1alpha1.PolyPod{{Spec: v1alpha1.Spec{Replica: &v1alpha1.Replica{}}, Status: v1alpha1.Status{Replica: &said}}}
		if next := r.Next(r.Status(now), "p"); !strings.Contains(next, want) || strings.HasPrefix(next, NothingToDo) {
			t.Errorf("got %q, want %q", next, want)
		}
	}
}

func TestStatusThatIsOutOfDateIsNotReleased(t *testing.T) {
	for name, c := range map[string]struct {
		silence   time.Duration
		isRunning bool
		want      Outcome
		message   string
	}{
		"all is well":                 {44 * time.Second, true, Released, ""},
		"the controller is away":      {45 * time.Second, true, Progressing, "controller is away"},
		"a member has gone":           {0, false, Progressing, "blue has no running Pod on node1"},
		"and nobody is to replace it": {time.Hour, false, Progressing, "11:00:00Z, and blue has no running Pod"},
	} {
		r, replica := ready(), &v1alpha1.PolyPod{Status: v1alpha1.Status{Node: "node1"}}
		replica.Status.Versions = []v1alpha1.VersionStatus{
			{Name: "blue", Users: 1, Instances: []v1alpha1.Instance{{Running: c.isRunning}}}, {Name: "idle"},
		}
		r.PolyPods, r.Heartbeat = []*v1alpha1.PolyPod{replica}, Heartbeat{Renewed: now.Add(-c.silence), Lasts: 45 * time.Second}
		s := r.Status(now)
		if s.Outcome != c.want || !strings.Contains(s.Message, c.message) || strings.Contains(r.Next(s, "polypod"), "by itself") {
			t.Errorf("%s: it is %s, with %q and %q", name, s.Outcome, s.Message, r.Next(s, "polypod"))
		}
	}
}

func TestNoRoomNamesEveryNodeAndGivesNoTime(t *testing.T) {
	const why = "replica a on node2: it is being replaced"
	r := ready()
	inPhase(v1alpha1.PhaseGrowing, 0)(r.Set)
	r.Set.Status.Conditions[0].Message = why
	if estimate := new(Estimator).Estimate(r, r.Status(now), now); estimate.SecondsLeft == nil {
		t.Fatal("even a step that has room gets no time")
	}
	r.Set.Status.Conditions = append(r.Set.Status.Conditions,
		metav1.Condition{Type: v1alpha1.ConditionReplacing, Reason: v1alpha1.ReasonNoRoomForSuccessor, Message: why})
	for node, lack := range map[string]string{"node1": "it needs 1Mi more", "node2": "it needs 1Mi more", "node3": ""} {
		status := v1alpha1.Status{Node: node, Replica: &v1alpha1.ReplicaStatus{CannotResize: lack}}
		r.PolyPods = append(r.PolyPods, &v1alpha1.PolyPod{Spec: v1alpha1.Spec{Replica: &v1alpha1.Replica{}}, Status: status})
	}
	if next := r.Next(r.Status(now), "p"); !strings.Contains(next, "on node1, node2, or") || strings.Contains(next, why) {
		t.Errorf("got %q", next)
	}
	if estimate := new(Estimator).Estimate(r, r.Status(now), now); estimate.SecondsLeft != nil {
		t.Errorf("it is to take %d s", *estimate.SecondsLeft)
	}
}
