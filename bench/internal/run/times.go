package run

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/polypod/polypod/test/lab"
)

// CPUTime returns the processor time of all threads of a process; see
// clock_getcpuclockid(3).
func CPUTime(t lab.T, pid int) time.Duration { return Clock(t, int32(^pid<<3|2)) }

// Clock reads one of the kernel's clocks.
func Clock(t lab.T, id int32) time.Duration {
	var now unix.Timespec
	lab.Check(t, unix.ClockGettime(id, &now))
	return time.Duration(now.Nano())
}

// Timed returns how long some work takes.
func Timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// Times are repeated measurements of one thing.
type Times []time.Duration

func (s Times) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

// Median returns the middle one.
func (s Times) Median() time.Duration { return s.quantile(0.5) }

// Over returns the ratio of two medians.
func (s Times) Over(other Times) float64 { return float64(s.Median()) / float64(other.Median()) }

// String gives the median and the quartiles.
func (s Times) String() string {
	format := "%.1f ms (%.1f–%.1f)"
	if s.Median() < 2*time.Millisecond {
		format = "%.2f ms (%.2f–%.2f)"
	} else if s.Median() >= 100*time.Millisecond {
		format = "%.0f ms (%.0f–%.0f)"
	}
	return fmt.Sprintf(format, 1000*s.Median().Seconds(), 1000*s.quantile(0.25).Seconds(), 1000*s.quantile(0.75).Seconds())
}

// Verdict says whether a target was met.
func Verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}
