// Command cost measures what the agent costs, beside what it is compared with.
// The things compared take turns, so that a busy machine slows them alike. Its
// arguments name the parts to run; the default is all.
package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/lab"
)

var (
	names = []string{"sampler", "heap", "step", "kubernetes", "scale", "lending"}
	parts = map[string]func(lab.T){
		"sampler": manyProcesses, "heap": largeHeap, "step": step, "kubernetes": kubernetesResize, "scale": scale, "lending": lending,
	}
)

func main() {
	lab.Program("bench", func(t lab.T) {
		if len(os.Args) > 1 {
			for _, name := range os.Args[1:] {
				if parts[name] == nil {
					t.Fatalf("there is no part %q; choose from %v", name, names)
				}
			}
			names = os.Args[1:]
		}
		fmt.Printf("Measured on %s.\n", run.Machine(t))
		for _, name := range names {
			run.Part(t, name, parts[name])
		}
	})
}

// cpuTime returns the processor time of all threads of a process; see
// clock_getcpuclockid(3).
func cpuTime(t lab.T, pid int) time.Duration { return clock(t, int32(^pid<<3|2)) }

func clock(t lab.T, id int32) time.Duration {
	var now unix.Timespec
	lab.Check(t, unix.ClockGettime(id, &now))
	return time.Duration(now.Nano())
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// times are repeated measurements of one thing.
type times []time.Duration

func (s times) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s times) median() time.Duration { return s.quantile(0.5) }

// over returns the ratio of two medians.
func (s times) over(other times) float64 { return float64(s.median()) / float64(other.median()) }

// String gives the median and the quartiles.
func (s times) String() string {
	format := "%.1f ms (%.1f–%.1f)"
	if s.median() < 2*time.Millisecond {
		format = "%.2f ms (%.2f–%.2f)"
	} else if s.median() >= 100*time.Millisecond {
		format = "%.0f ms (%.0f–%.0f)"
	}
	return fmt.Sprintf(format, 1000*s.median().Seconds(), 1000*s.quantile(0.25).Seconds(), 1000*s.quantile(0.75).Seconds())
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}
