package charge

import "sync"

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
