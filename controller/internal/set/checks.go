package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/internal/plan"
)

// This file judges a step's destination. A fault counts from when users may move to it.
// The metrics are read once it has been watched, whole, for the time of the check.

func (v *view) checks() v1alpha1.Checks { return plan.Checks(v.Set) }

func (v *view) checkTime() time.Duration { return time.Duration(v.checks().Seconds) * time.Second }

// isOnTrial reports whether the open step has a check that is yet to be settled.
func (v *view) isOnTrial() bool {
	order := v.status.Order
	return order != nil && order.Check != nil && !order.Undo && order.Phase != v1alpha1.PhaseCommitting
}

func (v *view) isPromoted() bool {
	return v.Set.Annotations[v1alpha1.AnnotationPromote] == v.status.Order.ID
}

// checkPrometheus fails if there are metrics, and nobody to ask for them.
func (v *view) checkPrometheus() error {
	if len(v.checks().Metrics) == 0 || v.HasPrometheus {
		return nil
	}
	return errors.New("spec.checks.metrics needs a Prometheus; have PolyPod's chart installed with the value prometheus.url, or remove the metrics")
}

// queries returns those of the metrics, about a revision, as they are to be sent.
func (v *view) queries(revision v1alpha1.RevisionStatus) (queries []string, _ error) {
	variables := prometheus.Variables{
		Namespace: v.Set.Namespace, Set: v.Set.Name, Revision: revision.Name, Service: revision.Service, WindowSeconds: v.checks().Seconds,
	}
	for _, metric := range v.checks().Metrics {
		query, err := variables.Expand(metric.Query)
		if err == nil {
			query, err = v.MetricsScope.Confine(query, v.Set.Namespace)
		}
		if err != nil {
			return nil, fmt.Errorf("the query of the metric %s: %w", metric.Name, err)
		}
		queries = append(queries, query)
	}
	return queries, nil
}

// withWatch returns the status with its check brought up to date. With afresh, all that
// has happened so far is let go.
func (v *view) withWatch(afresh bool) v1alpha1.SetStatus {
	if !v.isOnTrial() {
		return v.status
	}
	status, order := v.status, *v.status.Order
	check := v1alpha1.StepCheck{UndoRefused: order.Check.UndoRefused && !afresh}
	for _, r := range v.activeReplicas() {
		faults := r.revision(order.To).Faults
		if !afresh && order.Phase != v1alpha1.PhaseGrowing && r.is(v1alpha1.ReplicaServing) {
			faults = min(faults, order.Check.Faults[r.Name])
		}
		if faults > 0 && check.Faults == nil {
			check.Faults = map[string]int32{}
		}
		if faults > 0 {
			check.Faults[r.Name] = faults
		}
	}
	if order.Phase == v1alpha1.PhaseChecking && v.checkWhole() == nil {
		if check.Since = order.Check.Since; afresh || check.Since == nil {
			check.Since = new(decision.Timestamp(v.Now))
		}
	}
	order.Check, status.Order = &check, &order
	return status
}

// checkWhole fails if the destination was down on a replica, when that last spoke.
func (v *view) checkWhole() error {
	if len(v.serving()) == 0 {
		return v.checkAnyServing()
	}
	for _, r := range v.serving() {
		last := cmp.Or(r.Status.Replica, &v1alpha1.ReplicaStatus{})
		if err := r.problem(cmp.Or(r.revision(v.status.Order.To).Problem, last.Behind)); err != nil {
			return err
		}
	}
	return nil
}

// watchedAt returns when the watch ends, or zero if none is under way. One that an earlier
// controller began is run again, as that may have missed something. Since is rounded down.
func (v *view) watchedAt() time.Time {
	if !v.isOnTrial() || v.status.Order.Check.Since == nil {
		return time.Time{}
	}
	start := v.status.Order.Check.Since.Add(time.Second)
	if start.Before(v.ObservingSince) {
		start = v.ObservingSince
	}
	return start.Add(v.checkTime())
}

func (v *view) hasWatched() bool { return !v.watchedAt().IsZero() && v.reached(v.watchedAt()) }

// metricsRequest returns the queries of the open step, if they are due and can be made.
func (v *view) metricsRequest() (*prometheus.Request, error) {
	if !v.hasWatched() || len(v.checks().Metrics) == 0 {
		return nil, nil
	}
	queries, err := v.queries(v.revision(v.status.Order.To))
	if err = cmp.Or(err, v.checkPrometheus()); err != nil {
		return nil, err
	}
	check := fmt.Sprint(v.status.Order.ID, " ", v.watchedAt().Unix())
	return &prometheus.Request{Set: client.ObjectKeyFromObject(v.Set), Check: check, Queries: queries}, nil
}

// verdict is what the metrics say. They are good if it has neither bad nor unknown.
type verdict struct {
	bad, unknown error
	// values words the good ones.
	values []string
}

func (v *view) judgeMetrics() (all verdict) {
	request, err := v.metricsRequest()
	if request == nil {
		return verdict{unknown: err}
	}
	readings := v.Metrics.Of(*request)
	if readings == nil {
		return verdict{unknown: errors.New("waiting for Prometheus")}
	}
	number := func(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }
	for i, metric := range v.checks().Metrics {
		switch value, err := readings[i].Value, readings[i].Err; {
		case err != nil:
			all.unknown = cmp.Or(all.unknown, fmt.Errorf(`the metric %s is unknown: %w. It is read again until it is known, or you run "%s"; its query is %s`,
				metric.Name, err, v.command("promote"), request.Queries[i]))
		case metric.Max != nil && value > *metric.Max:
			all.bad = cmp.Or(all.bad, fmt.Errorf("the metric %s is %s, above its max of %s", metric.Name, number(value), number(*metric.Max)))
		case metric.Min != nil && value < *metric.Min:
			all.bad = cmp.Or(all.bad, fmt.Errorf("the metric %s is %s, below its min of %s", metric.Name, number(value), number(*metric.Min)))
		default:
			all.values = append(all.values, metric.Name+" is "+number(value))
		}
	}
	return all
}

// command returns one of the CLI's, for this set.
func (v *view) command(verb string) string {
	return fmt.Sprintf("polypod %s %s --namespace %s", verb, v.Set.Name, v.Set.Namespace)
}

// dueQueries returns what to ask of Prometheus now, if anything.
func (v *view) dueQueries() *prometheus.Request {
	request, _ := v.metricsRequest() // the conditions tell of an error
	if request == nil || v.failure(v.status.Order.To) != nil || v.judgeMetrics().unknown == nil {
		return nil
	}
	return request
}

// findFault says why the destination has failed its check, if it has.
func (v *view) findFault() error {
	order := v.status.Order
	if i := slices.IndexFunc(v.serving(), func(r replica) bool { return r.revision(order.To).Faults > order.Check.Faults[r.Name] }); i >= 0 {
		r := v.serving()[i]
		return r.problem(r.revision(order.To).LastFault)
	}
	return v.judgeMetrics().bad
}

// checkPassed fails until the open step may be committed. One that has been called off and
// cannot be undone is, so that the edit can go on from there.
func (v *view) checkPassed() error {
	order := v.status.Order
	switch {
	case v.isPromoted(), v.isCalledOff():
		return nil
	case v.failure(order.To) != nil:
		return errors.New("its check has failed")
	case v.checkWhole() != nil:
		return fmt.Errorf("its check starts again when %s is whole: %w", order.To, v.checkWhole())
	case !v.hasWatched():
		return fmt.Errorf("%s is watched for %d s", order.To, v.checks().Seconds)
	}
	return cmp.Or(v.judgeMetrics().unknown, v.checkAtCounts())
}

// withPassedCheck returns the status with the next step allowed to be twice as large.
func (v *view) withPassedCheck() (status v1alpha1.SetStatus, events []decision.Event) {
	status, order := v.status, v.status.Order
	if v.isCalledOff() {
		return status, nil
	}
	status.Revisions = slices.Clone(status.Revisions)
	status.Revisions[slices.IndexFunc(status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Name == order.To })].LastStep = order.Users
	if v.isPromoted() {
		events = append(events, decision.Normal(v1alpha1.EventCheckPassed, "%s: it was promoted by hand", summary(order)))
	} else if values := v.judgeMetrics().values; len(values) > 0 {
		events = append(events, decision.Normal(v1alpha1.EventCheckPassed, "%s: %s", summary(order), strings.Join(values, ", ")))
	}
	return status, events
}
