package lab

import (
	"cmp"
	"sync"
	"time"
)

// Load is a client that sends one request after another.
type Load struct {
	stop chan struct{}
	once sync.Once
	done sync.WaitGroup

	// These may be read after Stop.
	Sent, Failed int
	FirstError   error
}

// Repeat sends requests in the background, numbered from 0, with a pause after each.
func Repeat(t T, pause time.Duration, request func(n int) error) *Load {
	l := &Load{stop: make(chan struct{})}
	l.done.Go(func() {
		for {
			if err := request(l.Sent); err != nil {
				l.Failed, l.FirstError = l.Failed+1, cmp.Or(l.FirstError, err)
			}
			l.Sent++
			select {
			case <-l.stop:
				return
			case <-time.After(emulated(pause)):
			}
		}
	})
	t.Cleanup(l.Stop)
	return l
}

// Stop waits for the request under way.
func (l *Load) Stop() {
	l.once.Do(func() { close(l.stop) })
	l.done.Wait()
}
