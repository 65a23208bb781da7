package release

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/set/checks"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/model"
	. "github.com/polypod/polypod/controller/internal/set/settest"
)

// stubTraffic follows every order at once, but for the faults that a test gives it.
type stubTraffic struct {
	isAbsent, isExternal, isOneStep, hasMoved bool
	err                                       error
}

func (t stubTraffic) IsOneStep() bool                   { return t.isOneStep }
func (t stubTraffic) IsExternal() bool                  { return t.isExternal }
func (t stubTraffic) Follows(*v1alpha1.SetOrder) bool   { return !t.isAbsent }
func (t stubTraffic) CheckMayMove() error               { return t.err }
func (t stubTraffic) CheckRouted() error                { return t.err }
func (t stubTraffic) IsKnownToProxies(string) bool      { return true }
func (t stubTraffic) HasWeights() bool                  { return !t.isAbsent }
func (t stubTraffic) Weighs(string, string, int64) bool { return t.hasMoved }

// situation is a scene, and what else a release depends on.
type situation struct {
	*Scene
	traffic      stubTraffic
	sync         fleet.Sync
	replicas     string
	isUnrecorded bool
}

// changes are what a test can say of a situation, by name.
var changes = map[string]func(*situation){
	"checked":    func(s *situation) { s.State.Order.Check = &v1alpha1.StepCheck{Since: new(s.State.Order.Since)} },
	"undo":       func(s *situation) { s.State.Order.Check, s.State.Order.Undo = &v1alpha1.StepCheck{}, true },
	"long-ago":   func(s *situation) { s.State.Order.Since = Ago(time.Minute) },
	"failed":     func(s *situation) { s.State.Failed = []v1alpha1.FailedRevision{{Name: s.New, RollbackTo: Old}} },
	"half-moved": func(s *situation) { s.State.Revisions[0].Users, s.State.Revisions[1].Users = 2, 2 },
	"never-ran": func(s *situation) {
		s.State.Revisions[0].HasRun, s.State.Revisions[1].HasRun, s.replicas = false, false, ""
	},
	"was-refused": func(s *situation) { s.State.Refusal = &v1alpha1.Refusal{Message: "no"} },

	"manual":      func(s *situation) { s.traffic.isExternal, s.State.Handover.Manual = true, true },
	"one-step":    func(s *situation) { s.traffic.isOneStep = true },
	"approved":    func(s *situation) { s.Set.Annotations[v1alpha1.AnnotationApprove] = s.State.Order.Handover().ID },
	"refused":     func(s *situation) { s.Set.Annotations[v1alpha1.AnnotationRefuse] = s.State.Order.Handover().ID },
	"promoted":    func(s *situation) { s.Set.Annotations[v1alpha1.AnnotationPromote] = s.State.Order.ID },
	"edited":      func(s *situation) { s.Set.Annotations[v1alpha1.AnnotationRestartedAt] = "now" },
	"crowded":     func(s *situation) { s.Set.Spec.Versions[0].Users = 1000 },
	"paused":      func(s *situation) { s.Set.Spec.Paused = true },
	"no-drain":    func(s *situation) { s.Set.Spec.Handover.DrainSeconds = new(int32(0)) },
	"fewer-users": func(s *situation) { s.Set.Spec.Versions[0].Users = 3 },
	"new-budget":  func(s *situation) { s.Set.Spec.Budget.CPU = resource.MustParse("2") },
	"unrecorded":  func(s *situation) { s.isUnrecorded = true },

	"no-traffic":   func(s *situation) { s.traffic.isAbsent = true },
	"route-behind": func(s *situation) { s.traffic.err = errors.New("the route is behind") },
	"route-moved":  func(s *situation) { s.traffic.hasMoved = true },

	"growing":    func(s *situation) { s.replicas = "a b+growing" },
	"behind":     func(s *situation) { s.replicas = "a b+behind" },
	"unknown":    func(s *situation) { s.replicas = "a b+new-unknown" },
	"old-down":   func(s *situation) { s.replicas = "a+old-down b+old-down" },
	"old-budget": func(s *situation) { s.replicas = "a b+old-budget" },
	"no-replica": func(s *situation) { s.replicas = "" },
	"joining":    func(s *situation) { s.sync.ChangesMembership = true },
	"restarting": func(s *situation) { s.sync.Restarts = true },
}

// newSituation returns one with a step in some phase, or with none no order, after some changes.
func newSituation(t *testing.T, phase v1alpha1.Phase, with string) *situation {
	s := &situation{Scene: New(t), replicas: "a b"}
	if phase != "" {
		s.Apply(Step(phase)).State.Order.Target = target(s.Spec(), s.New)
	}
	for name := range strings.FieldsSeq(with) {
		changes[name](s)
	}
	if s.Apply(Replicas(s.replicas)); !s.isUnrecorded {
		s.Set.Annotations[v1alpha1.AnnotationCheckpoint] = s.release().NewCheckpoint()
	}
	return s
}

func (s *situation) release() Release {
	replicas := s.Fleet()
	judge := checks.Judge{Spec: replicas.Spec, Replicas: replicas.Replicas, Traffic: SteadyTraffic{}, Clock: s.Clock}
	return Release{Inputs{
		Spec: replicas.Spec, State: s.State, Fleet: replicas, Traffic: s.traffic, Judge: judge, Clock: s.Clock, NewID: "next",
	}}
}

// move makes one, and sums up the order that it leads to and its Events.
func (s *situation) move() (model.State, string) {
	r := s.release()
	state, events := r.Advance(r.Plan(), s.sync)
	words := []string{"none"}
	if order := state.Order; order != nil {
		if words[0] = string(order.Phase); order.Undo {
			words = append(words, "back")
		}
		if order.Since.Time.Before(Now) {
			words = append(words, "still")
		}
	}
	for _, event := range events {
		words = append(words, event.Reason)
	}
	return state, strings.Join(words, " ")
}

func TestTransitions(t *testing.T) {
	taken := map[int]bool{}
	for _, c := range []struct {
		from       v1alpha1.Phase
		with, want string
	}{
		{"", "", "Growing StepBegun"},
		{"", "fewer-users", "Routing"},
		{"", "fewer-users no-traffic", "Committing"},

		{"Growing", "", "Routing"},
		{"Growing", "paused", "Routing"},
		{"Growing", "manual", "HandingOver"},
		{"Growing", "no-traffic", "Draining"},
		{"Growing", "no-traffic no-drain checked", "Checking"},
		{"Growing", "no-traffic no-drain", "Committing"},
		{"Growing", "growing", "Growing still"},
		{"Growing", "unknown", "Growing still"},
		{"Growing", "route-behind", "Growing still"},
		{"Growing", "unrecorded", "Growing still"},
		{"Growing", "joining", "Growing still"},
		{"Growing", "growing restarting", "Growing"},
		{"Growing", "one-step", "none StepAborted"}, // it would split the users
		{"Growing", "edited", "none StepAborted"},
		{"Growing", "checked failed", "none StepAborted"},

		{"HandingOver", "manual", "HandingOver still"},
		{"HandingOver", "manual edited", "HandingOver still"},
		{"HandingOver", "manual approved", "Routing"},
		{"HandingOver", "manual refused", "none StepAborted"},
		{"Routing", "", "Draining"},
		{"Routing", "route-behind checked failed", "Routing still"},
		{"Draining", "", "Draining still"},
		{"Draining", "long-ago", "Committing"},
		{"Draining", "long-ago checked", "Checking"},
		{"Draining", "checked edited", "Draining still"}, // its users wait there for the hotfix
		{"Draining", "checked edited failed", "Checking back"},
		{"Draining", "checked edited crowded", "Checking back"},
		{"Checking", "checked", "Checking still"},
		{"Checking", "long-ago checked", "Committing"},
		{"Checking", "checked promoted", "Committing CheckPassed"},
		{"Checking", "checked failed", "Checking back"},
		{"Checking", "checked failed old-down", "Checking still"},
		{"Committing", "behind", "Committing still"},
		{"Committing", "", "none StepCommitted"},

		{"Checking", "undo unrecorded", "Checking back still"},
		{"Checking", "undo old-down", "Draining"},
		{"Checking", "undo manual", "HandingOver back"},
		{"Checking", "undo no-traffic no-drain", "none StepUndone"},
		{"HandingOver", "undo manual refused", "Draining"},
		{"HandingOver", "undo manual approved", "Routing back"},
		{"Routing", "undo", "Draining back"},
		{"Draining", "undo long-ago", "none StepUndone"},

		{"Unheard-of", "", "Unheard-of still"},
	} {
		s := newSituation(t, c.from, c.with)
		restore := watchTransitions(taken)
		if _, got := s.move(); got != c.want {
			t.Errorf("%q with %q becomes %q, want %q", c.from, c.with, got, c.want)
		}
		restore()
	}
	for i, row := range transitions {
		if !taken[i] {
			t.Errorf("no case takes the transition from %v to %v", row.from, row.to)
		}
	}
}

// watchTransitions notes which rows of the table are taken, until the function that it returns is called.
func watchTransitions(taken map[int]bool) (restore func()) {
	original := slices.Clone(transitions)
	for i, row := range original {
		transitions[i].when = func(o order) bool {
			holds := row.when(o)
			taken[i] = taken[i] || holds
			return holds
		}
	}
	return func() { transitions = original }
}

func TestEffects(t *testing.T) {
	for _, c := range []struct {
		from  v1alpha1.Phase
		with  string
		holds func(model.State) bool
	}{
		{"HandingOver", "manual refused", func(s model.State) bool { return s.Refusal != nil && s.Counts()[Old] == 4 }},
		{"HandingOver", "manual refused edited", func(s model.State) bool { return s.Refusal == nil }},
		{"HandingOver", "undo manual refused", func(s model.State) bool { return s.Order.Check.UndoRefused && s.Refusal == nil }},
		{"Checking", "long-ago checked", func(s model.State) bool { return s.Revisions[1].LastStep == 2 }},
		{"Committing", "", func(s model.State) bool { return s.Revisions[0].Users == 2 && s.Revisions[1].Users == 2 }},
		{"Draining", "undo long-ago", func(s model.State) bool { return s.Counts()[Old] == 4 }},
		{"", "new-budget", func(s model.State) bool { return s.Budget.CPU.Value() == 2 && s.Order == nil }},
		{"", "half-moved failed paused", func(s model.State) bool { return s.Order == nil }},
		{"", "half-moved failed", func(s model.State) bool { return s.Order.To == Old && s.Order.Check == nil }},
		{"", "never-ran", func(s model.State) bool {
			return len(s.Revisions) == 1 && s.Revisions[0].Users == 4 && s.IsResettingRoute()
		}},
	} {
		if state, _ := newSituation(t, c.from, c.with).move(); !c.holds(state) {
			t.Errorf("%q with %q leads to %+v and the order %+v", c.from, c.with, state.Revisions, state.Order)
		}
	}
}

func TestNoStepBegins(t *testing.T) {
	for with, want := range map[string]string{
		"paused":      v1alpha1.ReasonPaused,
		"was-refused": v1alpha1.ReasonBetweenSteps,
		"behind":      v1alpha1.ReasonBetweenSteps,
		"no-replica":  v1alpha1.ReasonBetweenSteps,
		"old-budget":  "", // the replicas tell of it
	} {
		s := newSituation(t, "", with)
		report := s.release().Report(s.release().Plan())
		if _, got := s.move(); got != "none" || report.Progress.Reason != want || report.IsHeld != (with == "paused") {
			t.Errorf("%s: the order is %q, and the report %+v", with, got, report)
		}
	}
}

func TestRestoreFromTheCheckpoint(t *testing.T) {
	for _, c := range []struct {
		from       v1alpha1.Phase
		with, want string
	}{
		{"", "no-traffic", "none Restored"},
		{"", "", "Routing Restored"}, // the route may have other weights
		{"Draining", "", "Growing Restored"},
		{"Draining", "route-moved", "Routing Restored"},
		{"Draining", "no-traffic", "Routing Restored"},
		{"Draining", "manual", "HandingOver Restored"},
		{"Checking", "undo", "Routing back Restored"},
		{"Checking", "undo manual route-moved", "HandingOver back Restored"},
		{"HandingOver", "undo manual", "HandingOver back Restored"},
		{"Draining", "undo manual", "Routing back Restored"},
	} {
		s := newSituation(t, c.from, c.with)
		s.State, s.PolyPods = model.State{}, nil
		if state, got := s.move(); got != c.want || state.Counts()[Old] != 4 {
			t.Errorf("%q with %q starts as %q at %v, want %q", c.from, c.with, got, state.Counts(), c.want)
		}
	}
}
