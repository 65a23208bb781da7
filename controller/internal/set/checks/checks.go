// Package checks is the part of a set that judges its revisions. It watches a step's destination,
// reads its metrics, and keeps the record of the revisions that have failed. The planner takes the
// users off such a revision, and goes for the one before it instead.
//
// A fault counts from when users may move to the destination. The check ends, and any metrics
// are read, once the destination has been Ready on every replica for the time of the check.
package checks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/plan"
)

// Judge is all that a verdict depends on, besides the state that each method is given.
type Judge struct {
	Spec     *model.Spec
	Replicas fleet.Replicas
	Traffic  Traffic
	Metrics  Metrics
	// WatchingSince is when this controller first looked at the set.
	WatchingSince time.Time
	Clock         *decision.Clock
}

// Traffic is all that a judge knows of how requests reach the revisions.
type Traffic interface {
	// CheckSteady fails unless the open step's destination has been getting its requests.
	CheckSteady() error
	// BackendOf returns the Service through which a gateway reaches a revision.
	BackendOf(revision string) string
}

// isPromoted reports whether a person has passed the open step's check by hand.
func (j Judge) isPromoted(state model.State) bool {
	isOnTheWay := !j.Spec.CallsOffStep(state) || j.Spec.HasHotfixFor(state)
	return j.Spec.Set.Annotations[v1alpha1.AnnotationPromote] == state.Order.ID || j.Spec.Trust.IsPromoted && isOnTheWay
}

// Watch returns a state with its check brought up to date. With afresh, all that has happened so far is let go.
func (j Judge) Watch(state model.State, afresh bool) model.State {
	if !state.HasPendingCheck() {
		return state
	}
	order := *state.Order
	was, check := *order.Check, v1alpha1.StepCheck{}
	if !afresh {
		check.UndoRefused = was.UndoRefused
	}
	// Faults has those from before users could reach a replica, which do not count.
	for _, r := range j.Replicas.Active() {
		faults := r.Revision(order.To).Faults
		if isWatched := order.Phase != v1alpha1.PhaseGrowing && r.Is(v1alpha1.ReplicaServing); isWatched && !afresh {
			faults = min(faults, was.Faults[r.Name])
		}
		if faults > 0 && check.Faults == nil {
			check.Faults = map[string]int32{}
		}
		if faults > 0 {
			check.Faults[r.Name] = faults
		}
	}
	isWatching := order.Phase == v1alpha1.PhaseChecking || order.Phase == v1alpha1.PhaseDraining && plan.WatchesWhileDraining(j.Spec.Checks)
	if isWatching && j.checkReady(order.To) == nil && j.Traffic.CheckSteady() == nil {
		if check.Since = was.Since; afresh || check.Since == nil || j.becameReadyAfter(order.To, check.Since) {
			check.Since = new(j.Clock.Timestamp())
		}
	}
	order.Check, state.Order = &check, &order
	return state
}

// checkReady fails unless a revision was Ready on every replica that serves, when that last spoke.
func (j Judge) checkReady(revision string) error {
	serving := j.Replicas.Serving()
	if len(serving) == 0 {
		return errors.New("no replica serves")
	}
	for _, r := range serving {
		last := cmp.Or(r.Status.Replica, &v1alpha1.ReplicaStatus{})
		if err := r.Problem(cmp.Or(r.Revision(revision).Problem, last.Behind)); err != nil {
			return err
		}
	}
	return nil
}

// becameReadyAfter reports whether a revision has become Ready on some replica after a time, and so was
// not for a moment that nobody saw. A time to come is that of a node whose clock is wrong.
func (j Judge) becameReadyAfter(revision string, since *metav1.Time) bool {
	return j.Replicas.Serving().Any(func(r fleet.Replica) bool {
		readySince := r.Revision(revision).Pod.ReadySince
		return since.Before(&readySince) && j.Clock.Reached(readySince.Time)
	})
}

// watchEnd returns when the watch of the open step's destination has ended, if it has. A watch that
// an earlier controller began is run again, as that one may have missed something.
func (j Judge) watchEnd(state model.State) (_ time.Time, hasEnded bool) {
	if !state.HasPendingCheck() || state.Order.Check.Since == nil {
		return time.Time{}, false
	}
	since, routedAt := state.Order.Check.Since, state.Order.RoutedAt
	start := since.Add(time.Second) // it is rounded down
	if routedAt != nil && !since.After(routedAt.Time) && plan.WatchesWhileDraining(j.Spec.Checks) {
		start = routedAt.Time
	}
	if start.Before(j.WatchingSince) {
		start = j.WatchingSince
	}
	end := start.Add(j.Spec.CheckTime())
	return end, j.Clock.Reached(end)
}

// findFault says why the open step's destination has failed its check, if it has.
func (j Judge) findFault(state model.State) error {
	order := state.Order
	for _, r := range j.Replicas.Serving() {
		if revision := r.Revision(order.To); revision.Faults > order.Check.Faults[r.Name] {
			return r.Problem(revision.LastFault)
		}
	}
	return j.judgeMetrics(state).bad
}

// IsWaived reports whether the open step goes on whatever its check shows. A step that has been
// called off and cannot be undone does, so that the edit can go on from there.
func (j Judge) IsWaived(state model.State) bool {
	mayYetPass := j.Spec.HasHotfixFor(state) && j.checkUndoable(state) == nil
	return j.isPromoted(state) || j.Spec.CallsOffStep(state) && !mayYetPass
}

// CheckPassed fails until the open step's destination has passed its check.
func (j Judge) CheckPassed(state model.State) error {
	destination := state.Order.To
	if state.Failure(destination) != nil {
		return errors.New("its check has failed")
	}
	if err := j.checkReady(destination); err != nil {
		return fmt.Errorf("its check starts again when %s is Ready on every replica: %w", destination, err)
	}
	if err := j.Traffic.CheckSteady(); err != nil {
		return fmt.Errorf("its check starts again when %s gets its requests: %w", destination, err)
	}
	if _, hasEnded := j.watchEnd(state); !hasEnded {
		return fmt.Errorf("%s is watched for %d s", destination, j.Spec.Checks.Seconds)
	}
	return j.judgeMetrics(state).unknown
}

// Pass returns a state in which the open step's check has passed, so that the next step may be twice as large.
func (j Judge) Pass(state model.State) (_ model.State, events []decision.Event) {
	order := state.Order
	if !state.HasPendingCheck() || j.Spec.CallsOffStep(state) {
		return state, nil
	}
	if j.isPromoted(state) {
		events = append(events, decision.Normal(v1alpha1.EventCheckPassed, "%s: it was promoted by hand", model.Summary(order)))
	} else if values := j.judgeMetrics(state).values; len(values) > 0 {
		events = append(events, decision.Normal(v1alpha1.EventCheckPassed, "%s: %s", model.Summary(order), strings.Join(values, ", ")))
	}
	return state.WithEachRevision(func(revision *v1alpha1.RevisionStatus) {
		if revision.Name == order.To {
			revision.LastStep = order.Users
		}
	}), events
}

// MustUndo reports whether the open step's users should move back, as its destination has failed
// or the spec has called it off. That takes no resize, as the source has not shrunk.
func (j Judge) MustUndo(state model.State) bool {
	if !state.HasPendingCheck() || j.checkUndoable(state) != nil {
		return false
	}
	return j.Spec.CallsOffStep(state) || state.Failure(state.Order.To) != nil && !j.holdsOnFailure()
}

// A hotfix waits for a check that lasts up to longestCheck beyond the drain, and then up to verdictWait for its verdict.
const longestCheck, verdictWait = time.Minute, 15 * time.Second

// MayPassSoon reports whether the open step's destination has shown no fault, and its check is promoted or about to end.
func (j Judge) MayPassSoon(state model.State) bool {
	if to := state.Order.To; state.Failure(to) != nil || j.findFault(state) != nil || j.checkReady(to) != nil {
		return false
	}
	checkTime := time.Duration(plan.SecondsAfterDrain(j.Spec.Checks, j.Spec.DrainSeconds)) * time.Second
	return j.isPromoted(state) || checkTime <= longestCheck && !j.Clock.Reached(j.Spec.DrainedAt(state).Add(checkTime+verdictWait))
}

func (j Judge) holdsOnFailure() bool { return j.Spec.Checks.OnFailure == v1alpha1.OnFailureHold }

func (j Judge) checkUndoable(state model.State) error {
	switch order := state.Order; {
	case order.Check.UndoRefused:
		return errors.New("the handover has refused to move its users back")
	case !j.Replicas.IsServed(order.From):
		return fmt.Errorf("no replica serves %s, to which its users would move back", order.From)
	}
	return nil
}
