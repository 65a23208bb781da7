package placement

import (
	"testing"
	"time"
)

func TestProbation(t *testing.T) {
	for _, c := range []struct {
		failures      int32
		lastRun, want time.Duration
	}{
		{0, 0, 0},
		{1, 20 * time.Second, 30 * time.Second},
		{1, 8 * time.Minute, time.Minute},
		{2, 8 * time.Minute, 605 * time.Second},
		{9, longRun, 0},
	} {
		if got := probation(c.failures, c.lastRun); got != c.want {
			t.Errorf("after %d runs, the last of %v: got %v, want %v", c.failures, c.lastRun, got, c.want)
		}
	}
}

func TestReplaceDelay(t *testing.T) {
	for _, c := range []struct {
		isAnchor bool
		failures int32
		want     time.Duration
	}{
		{false, 1, 10 * time.Second},
		{false, 3, 40 * time.Second},
		{false, 100, 5 * time.Minute},
		{true, 1, time.Second},
		{true, 15, time.Second},
		{true, 16, 10 * time.Second},
		{true, 100, 5 * time.Minute},
	} {
		if got := replaceDelay(c.isAnchor, c.failures); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
