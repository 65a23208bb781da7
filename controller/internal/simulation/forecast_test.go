package simulation

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/forecast"
	"github.com/polypod/polypod/internal/units"
)

// This file holds "polypod plan" against the controller. Some random edits are forecast, and are
// then carried out with no faults. The verdict, its message and the steps must be the same.

var forecasts = flag.Int("forecasts", 40, "how many random series of edits to forecast, of each kind")

func TestForecastsOfSets(t *testing.T) {
	runSchedules(t, (*world).playSetForecasts, *forecasts,
		"forecasts of steps", "forecasts from files", "forecasts in mid-release",
		"forecasts of "+v1alpha1.ReasonInfeasible, "forecasts of "+v1alpha1.ReasonInvalidSpec)
}

func TestForecastsOfPolyPods(t *testing.T) {
	runSchedules(t, (*world).playForecasts, *forecasts,
		"forecasts of steps", "forecasts from files", "forecasts in mid-release",
		"forecasts of "+v1alpha1.ReasonInfeasible, "forecasts of "+v1alpha1.ReasonInvalidSpec)
}

func (w *world) playSetForecasts() {
	spec := w.randomSetSpec()
	w.createSet(spec, nil)
	w.mendSet()
	w.wantForecast(forecast.OfSet(&w.set().PolyPodSet, nil, forecast.Surroundings{Now: time.Now()}), true)
	for range 4 {
		isReached, before := w.is(v1alpha1.ConditionReady), &w.set().DeepCopy().PolyPodSet
		if w.chance(0.7) {
			w.release(pick(w, "first", "second", "third"))
		}
		for range w.dice.IntN(3) {
			pick(w, w.setEdits()...)()
		}
		w.mendSet()
		isAtRest := w.chance(0.75)
		if !isAtRest {
			w.runFor(time.Duration(w.dice.IntN(40)) * time.Second)
			before = &w.set().DeepCopy().PolyPodSet
			w.release(pick(w, "first", "second", "third"))
		} else if isReached && desiredReplicas(w.set()) > 0 && w.chance(0.4) {
			w.tally["forecasts from files"]++
			before.Status = v1alpha1.SetStatus{Served: before.Status.Served} // no file could tell of those
		}
		w.wantForecast(forecast.OfSet(&w.set().PolyPodSet, before, forecast.Surroundings{Now: time.Now()}), isAtRest)
	}
}

// mendSet takes back what a forecast assumes away: Pods that fail, a lack of room, and waits for a person.
func (w *world) mendSet() {
	w.admit = nil
	for _, n := range w.nodes {
		n.full, n.resizesHang = false, false
	}
	w.editSet("mend all", func(spec *v1alpha1.SetSpec) {
		spec.Paused, spec.Replicas = false, new(int32(max(1, desiredReplicas(w.set()))))
		for i, v := range spec.Versions {
			if isBroken(v1alpha1.Version(v)) || hasImage(v.Template, answers500) {
				spec.Versions[i].Template = setTemplate("mended")
			}
		}
	})
}

func (w *world) playForecasts() {
	w.create(w.randomSpec(), nil)
	w.wantForecast(forecast.OfPolyPod(&w.polypod().PolyPod, nil), true)
	edit := func() {
		for range 1 + w.dice.IntN(3) {
			w.randomEdit()
		}
		w.edit("mend all", func(spec *v1alpha1.Spec) {
			spec.Paused = false
			for i, v := range spec.Versions {
				if isBroken(v) {
					spec.Versions[i].Template = template("mended")
				}
			}
		})
	}
	for range 4 {
		isReached, before := w.is(v1alpha1.ConditionReady), &w.polypod().DeepCopy().PolyPod
		edit()
		isAtRest := w.chance(0.75)
		if !isAtRest {
			for range w.dice.IntN(100) {
				w.step()
			}
			before = &w.polypod().DeepCopy().PolyPod
			edit()
		} else if isReached && w.chance(0.4) {
			w.tally["forecasts from files"]++
			before.Status = v1alpha1.Status{}
		}
		w.wantForecast(forecast.OfPolyPod(&w.polypod().PolyPod, before), isAtRest)
	}
	// The other edits seldom come near the budget.
	before := &w.polypod().DeepCopy().PolyPod
	w.edit("many more users", func(spec *v1alpha1.Spec) { spec.Versions[0].Users += 1 + w.dice.Int64N(10) })
	w.wantForecast(forecast.OfPolyPod(&w.polypod().PolyPod, before), true)
}

var committedStep = regexp.MustCompile(`(\d+) users? (from \S+ to [-\w]+)`)

// usersMoved adds up the users that steps move between each pair of revisions.
func usersMoved(steps []string) map[string]int {
	moved := map[string]int{}
	for _, step := range steps {
		parts := committedStep.FindStringSubmatch(step)
		users, _ := strconv.Atoi(parts[1]) // the pattern takes only digits
		moved[parts[2]] += users
	}
	return moved
}

// wantForecast lets the controller do all that it will. In mid-release the steps depend on how
// far the open one gets before the edit is seen, so only the verdict is compared.
func (w *world) wantForecast(f forecast.Forecast, isAtRest bool) {
	w.logf("the forecast is %+v", f)
	w.committed = nil
	warnings, usersSet := w.tally[f.Reason], w.tally[v1alpha1.EventUsersSet]
	var quietSince time.Time
	hasEnded := w.runUntil(3*time.Hour, func() bool {
		state := w.state()
		outcomes := []string{v1alpha1.ReasonRunning, v1alpha1.ReasonInfeasible, v1alpha1.ReasonInvalidSpec}
		if isOpen := w.answerIfManual(); isOpen || !slices.Contains(outcomes, state) {
			quietSince = time.Now()
		} else if quietSince.IsZero() {
			quietSince = time.Now()
		}
		return time.Since(quietSince) >= time.Minute
	})
	var reason, message string
	if stalled := w.condition(v1alpha1.ConditionStalled); w.is(v1alpha1.ConditionStalled) {
		reason, message = stalled.Reason, stalled.Message
	}
	var planned, taken []string
	var hasStopped, stepsAfterAStop bool
	for _, action := range f.Actions {
		if hasStopped = hasStopped || action.Kind == forecast.Stop; action.Kind == forecast.Step {
			stepsAfterAStop = hasStopped
			planned = append(planned, fmt.Sprintf("%s from %s to %s", units.Count(action.Users, "user"), action.From, action.Version))
		}
	}
	for _, message := range w.committed {
		taken = append(taken, committedStep.FindString(message))
	}
	hasWindows := w.set() != nil && slices.ContainsFunc(w.set().Spec.Tenants, func(t v1alpha1.Tenant) bool { return t.Window != nil })

	switch w.tally["forecasts of "+f.Reason]++; {
	case !hasEnded:
		w.fail("forecast", "it does not end: %+v", w.condition(v1alpha1.ConditionReady))
	case !isAtRest && f.Reason != "" && reason == "" && w.tally[f.Reason] > warnings:
		// The controller has said the same, and then learnt that the node had already carried the open order out.
	case !isAtRest && f.Reason == "" && strings.Contains(message, "is immutable") && w.tally[v1alpha1.EventUsersSet] > usersSet:
		// The node had already given users to the version whose template was edited.
	case reason != f.Reason || isAtRest && message != f.Message:
		w.fail("forecast", "it said %q %q, and the controller says %q %q", f.Reason, f.Message, reason, message)
	case !isAtRest:
		w.tally["forecasts in mid-release"]++
	case hasWindows: // a forecast does not know how long a step takes, and so which windows it will find open
	case stepsAfterAStop && len(taken) > len(planned) && maps.Equal(usersMoved(planned), usersMoved(taken)):
		// Until a revision's Pods have exited, the steps are smaller.
	case !slices.Equal(planned, taken):
		w.fail("forecast", "it had the steps %q, and the controller took %q", planned, taken)
	case len(taken) > 0:
		w.tally["forecasts of steps"]++
	}
}

// answerIfManual approves a handover that no webhook will, and reports whether an order is open.
func (w *world) answerIfManual() bool {
	if s := w.set(); s != nil {
		if s.Status.Handover.Manual {
			w.answerHandover(true)
		}
		return s.Status.Order != nil
	}
	if w.polypod().Spec.Handover.Manual {
		w.answerHandover(true)
	}
	return w.polypod().Status.Order != nil
}
