// Package background makes slow calls for a reconciler, so that a router or a Prometheus that
// hangs holds up no other resource. It also repeats the work that no event prompts.
package background

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Runner makes one call at a time for each resource, and keeps the latest Result of each.
type Runner[Result any] struct {
	// Go runs a call in the background.
	Go func(call func(context.Context))
	// Wake is told when a resource has a new result.
	Wake func(types.NamespacedName)

	mu   sync.Mutex
	runs map[types.NamespacedName]*run[Result]
}

type run[Result any] struct {
	latest   Result
	inFlight bool
}

// Latest returns a resource's latest result, or the zero value, and whether another call is under way.
func (r *Runner[Result]) Latest(resource types.NamespacedName) (latest Result, inFlight bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if run := r.runs[resource]; run != nil {
		return run.latest, run.inFlight
	}
	return latest, false
}

// Forget drops all that is known of a resource.
func (r *Runner[Result]) Forget(resource types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.runs, resource)
}

// Start makes a call for a resource, and does not wait for it. The caller must have seen that
// none is under way, and must not start calls for one resource from several goroutines.
func (r *Runner[Result]) Start(resource types.NamespacedName, call func(context.Context) Result) {
	r.mu.Lock()
	if r.runs == nil {
		r.runs = map[types.NamespacedName]*run[Result]{}
	}
	current := cmp.Or(r.runs[resource], &run[Result]{})
	r.runs[resource], current.inFlight = current, true
	r.mu.Unlock()

	r.Go(func(ctx context.Context) {
		result := call(ctx)
		r.mu.Lock()
		*current = run[Result]{latest: result}
		r.mu.Unlock()
		r.Wake(resource)
	})
}
