package prometheus

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// retryInterval is the least time between two readings of the same Request.
const retryInterval = 5 * time.Second

// Request asks for the metrics of one check.
type Request struct {
	Set types.NamespacedName
	// Check tells one watch of a step from any other.
	Check   string
	Queries []string
}

func (r Request) equal(other Request) bool {
	return r.Check == other.Check && slices.Equal(r.Queries, other.Queries)
}

// Reading is the answer to one query: a number, or why there is none.
type Reading struct {
	Value float64
	Err   error
}

// Status is a set's latest readings.
type Status struct {
	Request  Request
	Readings []Reading
	// RetryAt is when the request may be sent again.
	RetryAt time.Time
}

// Of returns a reading for each query of a request, or none if it has not been answered.
func (s Status) Of(request Request) []Reading {
	if !s.Request.equal(request) {
		return nil
	}
	return s.Readings
}

// Runner makes queries in the background, one at a time for each set, so that a slow
// Prometheus holds up no reconcile.
type Runner struct {
	// Source is nil if the installation has no Prometheus.
	Source Source
	// Go runs a call in the background.
	Go func(call func(context.Context))
	// Wake is told when a set's Status has changed.
	Wake func(types.NamespacedName)

	// runs has a *run for each set.
	runs sync.Map
}

type run struct {
	sync.Mutex
	Status
	inFlight bool
}

func (r *Runner) run(set types.NamespacedName) *run {
	found, _ := r.runs.LoadOrStore(set, &run{})
	return found.(*run)
}

// Status returns a set's latest readings.
func (r *Runner) Status(set types.NamespacedName) Status {
	run := r.run(set)
	run.Lock()
	defer run.Unlock()
	return run.Status
}

// Forget drops all that is known of a set.
func (r *Runner) Forget(set types.NamespacedName) { r.runs.Delete(set) }

// Submit starts a reading, unless one is under way or it is too soon for another. It does not wait.
func (r *Runner) Submit(request Request) {
	run := r.run(request.Set)
	run.Lock()
	defer run.Unlock()
	if run.inFlight || run.Request.equal(request) && time.Now().Before(run.RetryAt) {
		return
	}
	run.inFlight = true
	r.Go(func(ctx context.Context) {
		readings := make([]Reading, len(request.Queries))
		for i, query := range request.Queries {
			readings[i].Value, readings[i].Err = r.Source.Query(ctx, query)
		}
		run.Lock()
		run.Status, run.inFlight = Status{request, readings, time.Now().Add(retryInterval)}, false
		run.Unlock()
		r.Wake(request.Set)
	})
}
