package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestHeartbeatsGoByTheControllersClock(t *testing.T) {
	for _, skew := range []time.Duration{-30 * time.Minute, 0, 30 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			var h Heartbeats
			h.Observe("node", time.Now().Add(skew))
			if want := time.Now().Add(min(skew, 0)); !h.Last("node").Equal(want) {
				t.Errorf("with a skew of %v, a first Lease counts from %v, want %v", skew, h.Last("node"), want)
			}
			time.Sleep(10 * time.Second)
			renewed, seen := time.Now().Add(skew), time.Now()
			if wasSilent := h.Observe("node", renewed); wasSilent != (skew < 0) {
				t.Errorf("with a skew of %v, whether it had been silent is %v", skew, wasSilent)
			}
			time.Sleep(time.Minute)
			if h.Observe("node", renewed); !h.Last("node").Equal(seen) {
				t.Errorf("with a skew of %v, it was last heard at %v, want %v", skew, h.Last("node"), seen)
			}
		})
	}
}
