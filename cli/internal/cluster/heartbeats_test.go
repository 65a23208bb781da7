package cluster

import (
	"testing"
	"time"

	"github.com/polypod/polypod/cli/internal/release"
)

func TestOnlyARenewalIsASignOfLife(t *testing.T) {
	start := time.Now()
	renewedAt := func(at time.Time) map[string]release.Heartbeat {
		return map[string]release.Heartbeat{"shop": {Renewed: at, Lasts: time.Minute}}
	}
	seen := newSeenHeartbeats(renewedAt(start))
	for i, poll := range []struct {
		what   string
		leases map[string]release.Heartbeat
		want   time.Duration
	}{
		{"no renewal", renewedAt(start), 0},
		{"a list that fails", nil, 0},
		{"the same Lease again", renewedAt(start), 0},
		{"a renewal by a clock that is behind", renewedAt(start.Add(-time.Hour)), 3 * time.Second},
	} {
		if got := seen.update(poll.leases, start.Add(time.Duration(i)*time.Second))["shop"].Renewed.Sub(start); got != poll.want {
			t.Errorf("after %s the last renewal is at %v, want %v", poll.what, got, poll.want)
		}
	}
}
