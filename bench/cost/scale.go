package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/lab"
)

// idlePeriod is a multiple of the default cycles of the reconciler and the sampler.
const idlePeriod = 2 * time.Minute

// footprint is an agent with default flags, and what it costs.
type footprint struct {
	*lab.Agent
	members             int
	idle                time.Duration
	scrapes, scrapeCPU  run.Times
	series              int
	resident, anonymous int64 // kB
}

func startMembers(t lab.T, members int, cpuLending string) *footprint {
	node := lab.StartRuntime(t, lab.RuntimeOptions{})
	f := &footprint{Agent: node.StartAgent(), members: members}
	for i := range members / 2 {
		name := fmt.Sprintf("%s%d-%d", strings.ToLower(cpuLending), members, i)
		f.Apply(run.Spec(name, "16Mi", "16Mi", "blue", "green") + "\n  cpuLending: " + cpuLending)
		node.Run(lab.Member(name, "blue"))
		node.Run(lab.Member(name, "green"))
		f.AwaitCondition(name, "Ready", true)
	}
	return f
}

// scale runs three nodes at once, with two members in each PolyPod.
func scale(t lab.T) {
	small, large, lenders := startMembers(t, 10, "Never"), startMembers(t, 100, "Never"), startMembers(t, 100, "Idle")
	both := []*footprint{small, large}
	all := []*footprint{small, large, lenders}

	for _, f := range all {
		f.idle = -run.CPUTime(t, f.PID())
	}
	time.Sleep(idlePeriod)
	for _, f := range all {
		f.idle += run.CPUTime(t, f.PID())
		if sampled := strings.Count(f.Metrics(), "\npolypod_exact_private_bytes{"); sampled != f.members {
			t.Fatalf("%d of %d members have been sampled", sampled, f.members)
		}
	}

	for range 40 {
		for _, f := range both {
			time.Sleep(pause)
			var scrape string
			before := run.CPUTime(t, f.PID())
			f.scrapes = append(f.scrapes, run.Timed(func() { scrape = f.Metrics() }))
			f.scrapeCPU = append(f.scrapeCPU, run.CPUTime(t, f.PID())-before)
			f.series = strings.Count(scrape, "\n") - strings.Count(scrape, "\n#") - 1
			status := strings.ReplaceAll(run.Read(t, fmt.Sprintf("/proc/%d/status", f.PID())), "\t", " ")
			if resident := int64(run.Metric(t, status, "VmRSS:")); resident > f.resident {
				f.resident, f.anonymous = resident, int64(run.Metric(t, status, "RssAnon:"))
			}
		}
	}

	mib := func(kB int64) string { return fmt.Sprintf("%.1f MiB", float64(kB)/1024) }
	share := func(f *footprint) float64 { return 100 * float64(f.idle) / float64(idlePeriod) }
	run.Heading("the agent", fmt.Sprint(small.members, " members"), fmt.Sprint(large.members, " members"), "target")
	run.Row("resident, the most after any scrape", mib(small.resident), mib(large.resident),
		run.Verdict("at most 28 MiB", large.resident <= 28<<10))
	run.Row("of that, anonymous", mib(small.anonymous), mib(large.anonymous), "")
	run.Row("idle, of one core", fmt.Sprintf("%.2f%%", share(small)), fmt.Sprintf("%.2f%%", share(large)),
		run.Verdict("at most 0.4%", share(large) <= 0.4))
	run.Row("idle, with `cpuLending: Idle`", "", fmt.Sprintf("%.2f%%", share(lenders)), run.Verdict("under 0.5%", share(lenders) < 0.5))
	run.Row("a scrape, elapsed time", small.scrapes, large.scrapes,
		run.Verdict("under 20 ms", large.scrapes.Median() < 20*time.Millisecond))
	run.Row("a scrape, the agent's processor time", small.scrapeCPU, large.scrapeCPU, "")
	run.Row("series in a scrape", small.series, large.series, "")
}
