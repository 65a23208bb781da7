package checks_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/controller/internal/set/checks"
	. "github.com/polypod/polypod/controller/internal/set/settest"
)

func judge(s *Scene) checks.Judge {
	return checks.Judge{
		Spec: s.Spec(), Replicas: s.Fleet().Replicas, Traffic: SteadyTraffic{}, Metrics: checks.Metrics{IsInstalled: true}, Clock: s.Clock,
	}
}

// checked gives a scene a step with a check, whose destination has been watched for some time.
func checked(phase v1alpha1.Phase, watched time.Duration) Edit {
	return func(s *Scene) {
		s.Apply(Step(phase)).State.Order.Check = &v1alpha1.StepCheck{Since: new(Ago(watched))}
	}
}

func annotated(key, value string) Edit { return func(s *Scene) { s.Set.Annotations[key] = value } }

func failed(s *Scene) { s.State.Failed = []v1alpha1.FailedRevision{{Name: s.New, RollbackTo: Old}} }

func holds(s *Scene) { s.Set.Spec.Checks = &v1alpha1.Checks{OnFailure: v1alpha1.OnFailureHold} }

// halfMoved puts half the users on the new revision, and has the set wait since some time ago.
func halfMoved(waited time.Duration) Edit {
	return func(s *Scene) {
		s.State.Revisions[0].Users, s.State.Revisions[1].Users, s.State.WaitingSince = 2, 2, new(Ago(waited))
	}
}

func TestUpdate(t *testing.T) {
	const down = "a+new-down+new-faulty b+new-down"
	draining, growing := checked(v1alpha1.PhaseDraining, 0), checked(v1alpha1.PhaseGrowing, 0)
	knownFault := func(s *Scene) { s.State.Order.Check.Faults = map[string]int32{Name("b"): 1} }
	staleCondition := func(s *Scene) {
		s.State.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionStalled, Reason: v1alpha1.ReasonProgressDeadlineExceeded}}
	}
	for name, c := range map[string]struct {
		edits     []Edit
		replicas  string
		hasFailed bool
	}{
		"all is well":                      {[]Edit{draining}, "a b", false},
		"a fault while users are there":    {[]Edit{draining}, "a b+new-faulty", true},
		"a fault before they may move":     {[]Edit{growing}, "a b+new-faulty", false},
		"a fault that was known then":      {[]Edit{draining, knownFault}, "a b+new-faulty", false},
		"a fault on a replica that joins":  {[]Edit{draining}, "a b+joining+new-faulty", false},
		"a step that is promoted":          {[]Edit{draining, annotated(v1alpha1.AnnotationPromote, "step")}, "a b+new-faulty", false},
		"a failure stands":                 {[]Edit{failed}, "a b", true},
		"until it is retried":              {[]Edit{failed, annotated(v1alpha1.AnnotationRetry, "1")}, "a b", false},
		"or the spec drops the revision":   {[]Edit{failed, annotated(v1alpha1.AnnotationRestartedAt, "now")}, "a b", false},
		"down past the deadline":           {[]Edit{halfMoved(time.Hour)}, down, true},
		"down, but not for that long":      {[]Edit{halfMoved(time.Minute)}, down, false},
		"whatever an old condition says":   {[]Edit{halfMoved(time.Minute), staleCondition}, down, false},
		"down on one replica only":         {[]Edit{halfMoved(time.Hour)}, "a+new-down+new-faulty b", false},
		"down with no fault of its own":    {[]Edit{halfMoved(time.Hour)}, "a+new-down b+new-down", false},
		"down with nowhere to go back to":  {[]Edit{halfMoved(time.Hour)}, "a+old-down+new-down+new-faulty", false},
		"down in a set that holds failure": {[]Edit{halfMoved(time.Hour), holds}, down, false},
	} {
		s := New(t).Apply(c.edits...).Apply(Replicas(c.replicas))
		state, _ := judge(s).Update(s.State)
		if failure := state.Failure(s.New); failure != nil != c.hasFailed || failure != nil && failure.RollbackTo != Old {
			t.Errorf("%s: got %+v", name, state.Failed)
		}
	}
}

func TestCheckPassed(t *testing.T) {
	for name, c := range map[string]struct {
		watched, controllerAge time.Duration
		replicas, want         string
	}{
		"it has been watched":             {time.Hour, time.Hour, "a b", ""},
		"not for long enough":             {time.Second, time.Hour, "a b", "is watched for"},
		"partly by an earlier controller": {time.Hour, time.Second, "a b", "is watched for"},
		"it is down on a replica":         {time.Hour, time.Hour, "a b+new-down", "Ready on every replica"},
	} {
		s := New(t).Apply(checked(v1alpha1.PhaseChecking, c.watched), Replicas(c.replicas))
		j := judge(s)
		j.WatchingSince = Now.Add(-c.controllerAge)
		if err := j.CheckPassed(s.State); !Says(err, c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOnlyACheckWithoutMetricsRunsDuringTheDrain(t *testing.T) {
	for hasMetrics, wantsWatch := range map[bool]bool{false: true, true: false} {
		s := New(t).Apply(Step(v1alpha1.PhaseDraining), Replicas("a b"))
		if s.State.Order.Check = new(v1alpha1.StepCheck); hasMetrics {
			s.Set.Spec.Checks = &v1alpha1.Checks{Metrics: []v1alpha1.Metric{{Name: "errors", Query: "up", Max: new(1.0)}}}
		}
		if since := judge(s).Watch(s.State, false).Order.Check.Since; since != nil != wantsWatch {
			t.Errorf("with metrics %v, the watch is from %v", hasMetrics, since)
		}
	}
}

func TestServed(t *testing.T) {
	served := func(names ...string) Edit { return func(s *Scene) { s.State.Served = names } }
	allMoved := func(s *Scene) {
		s.State.Revisions[0].Users, s.State.Revisions[1].Users, s.State.Revisions[1].HasRun = 0, 4, true
	}
	keepsOne := func(s *Scene) { s.Set.Spec.RevisionHistoryLimit = new(int32(1)) }
	for name, c := range map[string]struct {
		edits []Edit
		want  string
	}{
		"in mid-release":      {[]Edit{served("a"), halfMoved(0)}, "a"},
		"at its end":          {[]Edit{served("a"), allMoved}, "a NEW"},
		"once more":           {[]Edit{allMoved, func(s *Scene) { s.State.Served = []string{s.New, "a"} }}, "a NEW"},
		"beyond the limit":    {[]Edit{served("a", "b"), allMoved, keepsOne}, "b NEW"},
		"after a failure":     {[]Edit{served("a"), allMoved, failed}, "a"},
		"no longer asked for": {[]Edit{served("a"), allMoved, annotated(v1alpha1.AnnotationRestartedAt, "now")}, "a"},
	} {
		s := New(t).Apply(c.edits...).Apply(Replicas("a b"))
		state, _ := judge(s).Update(s.State)
		if got := strings.ReplaceAll(strings.Join(state.Served, " "), s.New, "NEW"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWatchStartsAgainAfterAnUnseenLossOfReadiness(t *testing.T) {
	for readyFor, startsAgain := range map[time.Duration]bool{time.Hour: false, time.Second: true, -time.Hour: false} {
		s := New(t).Apply(checked(v1alpha1.PhaseChecking, time.Minute), Replicas("a b"))
		s.PolyPods[1].Status.Replica.Versions[1].Pod.ReadySince = Ago(readyFor)
		if since := judge(s).Watch(s.State, false).Order.Check.Since; since.Time.Equal(Now) != startsAgain {
			t.Errorf("with a Pod that has been Ready for %v, the watch is from %v", readyFor, since)
		}
	}
}

func TestMetrics(t *testing.T) {
	for name, c := range map[string]struct {
		readings           []prometheus.Reading
		want               string
		hasFailed, isAsked bool
	}{
		"unread":  {nil, "waiting for Prometheus", false, true},
		"good":    {[]prometheus.Reading{{Value: 0.5}}, "", false, false},
		"high":    {[]prometheus.Reading{{Value: 2}}, "its check has failed", true, false},
		"low":     {[]prometheus.Reading{{Value: -1}}, "its check has failed", true, false},
		"unknown": {[]prometheus.Reading{{Err: errors.New("no data")}}, "is unknown: no data", false, true},
	} {
		s := New(t).Apply(checked(v1alpha1.PhaseChecking, time.Hour), Replicas("a b"))
		s.Set.Spec.Checks = &v1alpha1.Checks{Metrics: []v1alpha1.Metric{{Name: "errors", Query: "up", Min: new(0.0), Max: new(1.0)}}}
		j := judge(s)
		j.Metrics.Scope.IsUnknown = true
		j.Metrics.Status = prometheus.Status{Request: *j.DueQueries(s.State), Readings: c.readings}
		state, _ := j.Update(s.State)
		err := j.CheckPassed(state)
		if !Says(err, c.want) || len(state.Failed) > 0 != c.hasFailed || j.DueQueries(state) != nil != c.isAsked {
			t.Errorf("%s: got %v, the failures %v and the queries %v", name, err, state.Failed, j.DueQueries(state))
		}
	}
}

func TestMustUndo(t *testing.T) {
	refused := func(s *Scene) { s.State.Order.Check.UndoRefused = true }
	for name, c := range map[string]struct {
		edits               []Edit
		replicas            string
		mustUndo, holdsStep bool
	}{
		"all is well":              {nil, "a b", false, false},
		"it has failed":            {[]Edit{failed}, "a b", true, false},
		"it is called off":         {[]Edit{annotated(v1alpha1.AnnotationRestartedAt, "now")}, "a b", true, false},
		"the spec holds a failure": {[]Edit{failed, holds}, "a b", false, true},
		"the handover has refused": {[]Edit{failed, refused}, "a b", false, true},
		"the source is down":       {[]Edit{failed}, "a+old-down b+old-down", false, true},
	} {
		s := New(t).Apply(checked(v1alpha1.PhaseChecking, 0)).Apply(c.edits...).Apply(Replicas(c.replicas))
		if why, holdsStep := judge(s).Report(s.State); judge(s).MustUndo(s.State) != c.mustUndo || holdsStep != c.holdsStep {
			t.Errorf("%s: it says %v, and %q", name, judge(s).MustUndo(s.State), why)
		}
	}
}
