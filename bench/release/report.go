package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/lab"
)

// comparison is a service, and its results in each way.
type comparison struct {
	service
	results []results
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func failures(requests lab.Exchanges) string {
	return fmt.Sprintf("%d of %d", len(requests.Failed()), len(requests))
}

// reportReleases prints the highest peaks, the medians of the times, and the sums of the requests.
func (c comparison) reportReleases() {
	run.Heading(c.title, "memory at rest", "peak memory", "peak CPU", "done", "old Pods gone", "failed requests", "p99 of each run")
	for _, all := range c.results {
		var peak lab.Size
		var done, gone run.Times
		var requests lab.Exchanges
		var p99 []string
		for _, r := range all.releases {
			for _, s := range r.samples {
				peak.MilliCPU, peak.MemoryBytes = max(peak.MilliCPU, s.reserved.MilliCPU), max(peak.MemoryBytes, s.reserved.MemoryBytes)
			}
			done, gone, requests = append(done, r.done), append(gone, r.gone), append(requests, r.requests...)
			p99 = append(p99, fmt.Sprintf("%.1f", r.latency(0.99).Seconds()*1000))
		}
		_, atRest := c.times(all.releases[0].samples[0].reserved)
		cpu, memory := c.times(peak)
		run.Row(all.title, fmt.Sprintf("%.2f×", atRest), fmt.Sprintf("%.2f×", memory), fmt.Sprintf("%.2f×", cpu),
			seconds(done.Median()), seconds(gone.Median()), failures(requests), strings.Join(p99, ", ")+" ms")
	}
}

func (c comparison) reportFullNodes() {
	run.Heading(c.title+", on full nodes", "done", "fewest Ready Pods", "time with too few", "failed requests")
	for _, all := range c.results {
		r, done := all.onFullNodes, "not in "+seconds(fullPatience)
		if r.isFinished {
			done = seconds(r.done)
		}
		fewest, short := c.replicas, time.Duration(0)
		for i, until := len(r.samples)-1, r.gone; i >= 0; i, until = i-1, r.samples[i].at {
			if fewest = min(fewest, r.samples[i].ready); r.samples[i].ready < c.replicas {
				short += until - r.samples[i].at
			}
		}
		run.Row(all.title, done, fmt.Sprintf("%d of %d", fewest, c.replicas), seconds(short), failures(r.requests))
	}
}

func (c comparison) reportUndo() {
	run.Heading("going back", "its Pods are Ready", "they get every request")
	for _, all := range c.results {
		if all.undo != nil {
			run.Row("`"+strings.Join(all.way.undo, " ")+"`", seconds(all.undo.ready), seconds(all.undo.back))
		}
	}
}
