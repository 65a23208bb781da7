package cluster

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const maxRetryDelay = 30 * time.Second

// retries spaces out work that keeps failing. The work queue's backoff cannot,
// since the work itself causes events that bring the PolyPod straight back.
type retries struct {
	mu       sync.Mutex
	failures map[client.ObjectKey]map[string]failure
}

type failure struct {
	err        error
	generation int64
	delay      time.Duration
	next       time.Time
}

func (r *retries) get(polypod client.ObjectKey, work string) failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[polypod][work]
}

func (r *retries) set(polypod client.ObjectKey, work string, f failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.err == nil {
		delete(r.failures[polypod], work)
		return
	}
	if r.failures == nil {
		r.failures = map[client.ObjectKey]map[string]failure{}
	}
	if r.failures[polypod] == nil {
		r.failures[polypod] = map[string]failure{}
	}
	r.failures[polypod][work] = f
}

func (r *retries) forget(polypod client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failures, polypod)
}

// try does the named work, or repeats its last error if it is too soon. An
// edit of the spec ends the wait.
func (s *pass) try(name string, work func() error) error {
	key := client.ObjectKeyFromObject(s.p)
	f := s.retries.get(key, name)
	if f.generation != s.p.Generation {
		f = failure{generation: s.p.Generation}
	}
	if !s.passed(f.next) {
		return f.err
	}
	if f.err = work(); f.err != nil {
		f.delay = min(max(2*f.delay, time.Second), maxRetryDelay)
		f.next = time.Now().Add(f.delay)
		s.passed(f.next)
	}
	s.retries.set(key, name, f)
	return f.err
}
