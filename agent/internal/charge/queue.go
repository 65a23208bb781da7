package charge

import (
	"context"
	"sync"
	"time"
)

// Queue runs the work for each cgroup in turn. Two helpers at once would drop
// each other's pages, and count the same room twice. The zero value is ready.
type Queue struct {
	mu   sync.Mutex
	last map[string]chan struct{}
}

// Go runs work in the background, after all earlier work for the same cgroup.
// The channel closes when it is done.
func (q *Queue) Go(cgroup string, work func()) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last == nil {
		q.last = map[string]chan struct{}{}
	}
	earlier, done := q.last[cgroup], make(chan struct{})
	q.last[cgroup] = done
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		work()
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.last[cgroup] == done {
			delete(q.last, cgroup)
		}
	}()
	return done
}

// Wait returns how long a hook may wait for its work: most, or less if the
// hook's deadline is near. A runtime drops a plugin that answers at the
// deadline, and members then start unplaced.
func Wait(hook context.Context, most time.Duration) time.Duration {
	if deadline, ok := hook.Deadline(); ok {
		return min(most, time.Until(deadline)/4*3)
	}
	return most
}
