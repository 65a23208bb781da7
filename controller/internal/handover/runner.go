package handover

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polypod/polypod/controller/internal/decision"
)

// Runner makes a Handover's calls in the background, one at a time for each
// PolyPod, so that a slow router holds up nobody else.
type Runner struct {
	Handover Handover
	// Go runs a call in the background.
	Go func(call func(context.Context))
	// Wake is told when a PolyPod's Status has changed.
	Wake func(types.NamespacedName)

	mu   sync.Mutex
	runs map[types.NamespacedName]*run
}

type run struct {
	Status
	delay time.Duration
}

// Status returns how far a PolyPod's handover has come.
func (r *Runner) Status(polypod types.NamespacedName) Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	if run := r.runs[polypod]; run != nil {
		return run.Status
	}
	return Status{}
}

// Forget drops all that is known of a PolyPod.
func (r *Runner) Forget(polypod types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.runs, polypod)
}

// Submit starts a call, unless one is under way, the request has been answered
// for good, or it is too soon to try again. It does not wait.
func (r *Runner) Submit(request Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.runs[request.PolyPod]
	if last == nil {
		if r.runs == nil {
			r.runs = map[types.NamespacedName]*run{}
		}
		last = &run{}
		r.runs[request.PolyPod] = last
	}
	repeated := reflect.DeepEqual(last.Request, request)
	sameStep := request.Step.ID != "" && request.Step.ID == last.Request.Step.ID
	switch {
	case last.InFlight:
		return
	case last.Outcome != Pending && (repeated || sameStep):
		return
	case repeated && time.Now().Before(last.RetryAt):
		return
	case !repeated:
		last.delay = 0
	}

	last.InFlight = true
	r.Go(func(ctx context.Context) {
		answer := r.Handover.Sync(ctx, request)
		r.mu.Lock()
		last.Status = Status{Answer: answer, Request: request}
		if answer.Outcome == Pending {
			last.delay = decision.NextRetryDelay(last.delay)
			last.RetryAt = time.Now().Add(last.delay)
		}
		r.mu.Unlock()
		r.Wake(request.PolyPod)
	})
}
