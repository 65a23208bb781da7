package release

import (
	"fmt"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/forecast"
	"github.com/polypod/polypod/internal/plan"
)

// assumedOverhead is what a step is taken to need beyond its drain and its check, until one has been timed.
const assumedOverhead = 5 * time.Second

// Estimate is what is left of a release.
type Estimate struct {
	// StepsLeft includes the open one.
	StepsLeft int `json:"stepsLeft"`
	// SecondsLeft is absent if that is up to a person or a window, or if something has gone wrong.
	SecondsLeft *int64 `json:"secondsLeft,omitempty"`
}

// Estimator learns how long a step takes from the ones that it is shown.
type Estimator struct {
	// future is what follows the open step. It holds while state does.
	future forecast.Forecast
	state  string

	// step is the id of the last that was seen, and began is when. That is zero if it was open already.
	step  string
	began time.Time
	// hasLooked is set from the second call on.
	hasLooked bool
	// overhead is the sum of that of the steps that were timed.
	timed    int
	overhead time.Duration
}

// Estimate returns nil unless some step is open or to come.
func (e *Estimator) Estimate(r Resource, s Status, now time.Time) *Estimate {
	defer func() { e.hasLooked = true }()
	if s.Outcome != Progressing || r.ReplicaOf() != "" {
		return nil
	}
	if s.State == v1alpha1.ReasonPaused || s.State == v1alpha1.ReasonWaitingForWindow || s.State == v1alpha1.ReasonCheckFailed {
		defer func() { e.began = time.Time{} }() // the time until the next step says nothing of others
	}
	e.foresee(r, s, now)
	spec := r.Spec()
	drain := time.Duration(spec.Handover.DrainSeconds) * time.Second
	if s.Step != nil {
		e.time(s.Step, drain, now)
	}
	overhead := assumedOverhead
	if e.timed > 0 {
		overhead = e.overhead / time.Duration(e.timed)
	}
	steps, left := e.future.Steps, time.Duration(e.future.WaitSeconds)*time.Second+time.Duration(e.future.Steps)*overhead
	if s.Step != nil {
		steps, left = steps+1, left+restOf(s.Step, drain, overhead, now)
	}
	if steps == 0 {
		return nil
	}
	estimate := &Estimate{StepsLeft: steps}
	isLate := s.State == v1alpha1.ReasonCheckFailed || s.Step != nil && s.Step.Overdue
	waitsForPerson := spec.Paused || spec.Handover.Manual || r.remedy() != nil
	setWaits := r.Set != nil && (len(r.Set.Status.Waiting) > 0 || plan.Replicas(r.Set) <= 0)
	if !isLate && !waitsForPerson && !setWaits && !e.future.CutShort {
		estimate.SecondsLeft = new(int64(left.Seconds()))
	}
	return estimate
}

func (e *Estimator) foresee(r Resource, s Status, now time.Time) {
	state := fmt.Sprint(r.Meta().Generation, r.counts(), s.State, r.unseen())
	switch {
	case state == e.state:
	case r.Set != nil:
		e.future = forecast.OfSet(r.Set, r.Set, forecast.Surroundings{Now: now})
	default:
		e.future = forecast.OfPolyPod(r.PolyPods[0], r.PolyPods[0])
	}
	e.state = state
}

// time takes the time from one step's start to the next's.
func (e *Estimator) time(step *Step, drain time.Duration, now time.Time) {
	if step.ID == e.step {
		return
	}
	if !e.began.IsZero() {
		e.timed, e.overhead = e.timed+1, e.overhead+max(0, now.Sub(e.began)-drain-checkTime(step, drain))
	}
	if e.step = step.ID; e.hasLooked {
		e.began = now
	}
}

// checkTime returns how long a step is in the phase Checking, if all is well.
func checkTime(step *Step, drain time.Duration) time.Duration {
	if step.Check == nil {
		return 0
	}
	return time.Duration(plan.SecondsAfterDrain(*step.Check, int32(drain/time.Second))) * time.Second
}

// restOf returns what is left of the open step.
func restOf(step *Step, drain, overhead time.Duration, now time.Time) time.Duration {
	spent := max(0, now.Sub(step.Since.Time))
	switch step.Phase {
	case v1alpha1.PhaseGrowing:
		return max(0, overhead-spent) + drain + checkTime(step, drain)
	case v1alpha1.PhaseHandingOver, v1alpha1.PhaseRouting:
		return drain + checkTime(step, drain)
	case v1alpha1.PhaseDraining:
		return max(0, drain-spent) + checkTime(step, drain)
	case v1alpha1.PhaseChecking:
		return max(0, checkTime(step, drain)-spent)
	}
	return 0
}
