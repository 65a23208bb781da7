package lab

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Traffic is clients that send requests at a steady rate, however long the answers take.
type Traffic struct {
	interval atomic.Int64
	stop     func()

	mu   sync.Mutex
	sent Exchanges
}

// Exchange is a request that has ended.
type Exchange struct {
	Start time.Time
	Took  time.Duration
	Err   error
}

// Exchanges are in the order of their ends.
type Exchanges []Exchange

// StartTraffic sends so many requests a second, numbered from 0.
func StartTraffic(t T, perSecond float64, request func(n int) error) *Traffic {
	traffic, stopping := &Traffic{}, make(chan struct{})
	traffic.SetRate(perSecond)
	var all sync.WaitGroup
	all.Go(func() {
		for n, due := 0, time.Now(); ; n++ {
			select {
			case <-stopping:
				return
			case <-time.After(time.Until(due)):
			}
			due = due.Add(time.Duration(traffic.interval.Load()))
			all.Go(func() {
				start := time.Now()
				err := request(n)
				traffic.mu.Lock()
				defer traffic.mu.Unlock()
				traffic.sent = append(traffic.sent, Exchange{start, time.Since(start), err})
			})
		}
	})
	traffic.stop = sync.OnceFunc(func() { close(stopping); all.Wait() })
	t.Cleanup(traffic.stop)
	return traffic
}

// SetRate sets how many requests are sent a second.
func (t *Traffic) SetRate(perSecond float64) {
	t.interval.Store(int64(float64(time.Second) / perSecond))
}

// Take returns the requests that have ended since it was last called.
func (t *Traffic) Take() (sent Exchanges) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sent, t.sent = t.sent, nil
	return sent
}

// Stop waits for the requests under way, and then is Take.
func (t *Traffic) Stop() Exchanges {
	t.stop()
	return t.Take()
}

// Failed returns those that did.
func (all Exchanges) Failed() Exchanges {
	return slices.DeleteFunc(slices.Clone(all), func(r Exchange) bool { return r.Err == nil })
}

// WantNoFailure fails a test unless there are some, and all were answered.
func (all Exchanges) WantNoFailure(t T, what string) {
	t.Helper()
	failed := all.Failed()
	t.Logf("%s: %d of %d requests failed", what, len(failed), len(all))
	if len(failed) > 0 {
		t.Fatalf("the first was sent at %s: %v", failed[0].Start.Format("15:04:05.000"), failed[0].Err)
	} else if len(all) == 0 {
		t.Fatalf("none was sent")
	}
}

// GetAs sends one request, for a host and with some headers. Any status but 200 is an error.
func GetAs(client *http.Client, url, host string, headers map[string]string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	req.Host = host
	for name, value := range headers {
		req.Header.Set(name, value)
	}
	return send(client, req)
}
