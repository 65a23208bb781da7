package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/internal/oci"
	"github.com/polypod/polypod/test/lab"
)

const (
	rounds = 7
	// pause comes between passes, and so between the bare reads too: work that
	// follows a pause finds the processor's caches cold.
	pause = 50 * time.Millisecond
)

// startSampler starts an agent that does little else, with one PolyPod.
func startSampler(node *lab.Runtime, name, memory string) *lab.Agent {
	agent := node.StartAgent("--sample-interval", pause.String(), "--sample-cpu", "1", "--reconcile-interval", "1h")
	agent.Apply(run.Spec(name, memory, "32Mi", "blue", "green"))
	return agent
}

var sharesSome = regexp.MustCompile(`\npolypod_exact_shared_bytes\{.*\} [1-9]`)

// passCost returns the agent's whole processor time, garbage collection and a
// scrape included, for each pass that it makes in three seconds.
func passCost(t lab.T, agent *lab.Agent) time.Duration {
	const passes = "polypod_sampler_passes_total"
	before, start := run.Metric(t, agent.Metrics(), passes), run.CPUTime(t, agent.PID())
	time.Sleep(3 * time.Second)
	scrape, used := agent.Metrics(), run.CPUTime(t, agent.PID())-start
	if !sharesSome.MatchString(scrape) {
		t.Fatalf("the sampler finds nothing shared")
	}
	return time.Duration(float64(used) / max(1, run.Metric(t, scrape, passes)-before))
}

// bareRead returns the processor time of reading a file of each process, and
// parsing nothing.
func bareRead(t lab.T, name string, pids ...int) time.Duration {
	time.Sleep(pause)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	buf := make([]byte, 64<<10)
	start := run.Clock(t, unix.CLOCK_THREAD_CPUTIME_ID)
	for _, pid := range pids {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, name), unix.O_RDONLY, 0)
		for n := 1; err == nil && n > 0; {
			n, err = unix.Read(fd, buf)
		}
		lab.Check(t, err)
		unix.Close(fd)
	}
	return run.Clock(t, unix.CLOCK_THREAD_CPUTIME_ID) - start
}

func manyProcesses(t lab.T) {
	const each = 250
	files := lab.Libraries(t, "/bin/sh", "/bin/sleep")
	files["/bin/sh"], files["/bin/sleep"] = "/bin/sh", "/bin/sleep"
	script := fmt.Sprintf("n=1; while [ $n -lt %d ]; do /bin/sleep 1d & n=$((n+1)); done; wait", each)
	node := lab.StartRuntime(t, lab.RuntimeOptions{})
	image := oci.Image{Name: "localhost/sleepers:lab", Entrypoint: []string{"/bin/sh", "-c", script}, Layers: []oci.Layer{files}}
	node.Import(lab.Archive(t, image))
	agent := startSampler(node, "sampled", "256Mi")
	cgroups, err := cgroup.Open("/sys/fs/cgroup")
	lab.Check(t, err)
	var pids []int
	for _, version := range []string{"blue", "green"} {
		spec := lab.Member("sampled", version)
		spec.Image = "localhost/sleepers:lab"
		pod := node.Run(spec)
		var procs []int
		lab.Eventually(t, "its processes run", func() (err error) {
			if procs, err = cgroups.Procs(pod.Cgroup); err == nil && len(procs) != each {
				err = fmt.Errorf("%d do", len(procs))
			}
			return err
		})
		pids = append(pids, procs...)
	}
	agent.AwaitCondition("sampled", "Ready", true)

	var pass, bare, smem run.Times
	for range rounds {
		pass = append(pass, passCost(t, agent))
		bare = append(bare, bareRead(t, "smaps", pids...))
		cmd := exec.Command("smem")
		lab.Output(t, cmd)
		smem = append(smem, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	run.Heading(fmt.Sprint(len(pids), " small processes"), "processor time", "a pass, against it", "target")
	run.Row("a sampler pass", pass, "", "")
	run.Row("a bare read of their smaps", bare, fmt.Sprintf("%.2f×", pass.Over(bare)), run.Verdict("at most 1×", pass.Over(bare) <= 1))
	run.Row("smem", smem, fmt.Sprintf("%.2f×", pass.Over(smem)), run.Verdict("at most 0.2×", pass.Over(smem) <= 0.2))
}

func largeHeap(t lab.T) {
	node := lab.StartRuntime(t, lab.RuntimeOptions{})
	agent := startSampler(node, "sampled", "4Gi")
	blue := node.Run(lab.Member("sampled", "blue"))
	node.Run(lab.Member("sampled", "green"))
	blue.Tell("/anon?mib=4096")
	agent.AwaitCondition("sampled", "Ready", true)

	var pass, rollup run.Times
	for range rounds {
		pass = append(pass, passCost(t, agent))
		for range 3 {
			rollup = append(rollup, bareRead(t, "smaps_rollup", blue.PID))
		}
	}
	if run.Metric(t, agent.Metrics(), `polypod_exact_private_bytes{namespace="default",polypod="sampled",version="blue"}`) < 4<<30 {
		t.Fatalf("the sampler does not see the heap")
	}
	run.Heading("a process with a 4 GiB heap", "processor time", "against a pass", "target")
	run.Row("a sampler pass, over it and a small member", pass, "", "")
	run.Row("a bare read of its smaps_rollup", rollup, fmt.Sprintf("%.1f×", rollup.Over(pass)),
		run.Verdict("at least 16×", rollup.Over(pass) >= 16))
}

// sparseFile has two nodes take turns, as a mapping cannot be made and dropped between passes.
func sparseFile(t lab.T) {
	var agents [2]*lab.Agent
	for i, name := range []string{"with", "without"} {
		node := lab.StartRuntime(t, lab.RuntimeOptions{})
		agents[i] = startSampler(node, name, "256Mi")
		blue := node.Run(lab.Member(name, "blue"))
		node.Run(lab.Member(name, "green"))
		agents[i].AwaitCondition(name, "Ready", true)
		if name == "with" {
			blue.Tell("/sparse?gib=1024")
		}
	}
	var with, without run.Times
	for range rounds {
		with, without = append(with, passCost(t, agents[0])), append(without, passCost(t, agents[1]))
	}
	run.Heading("a member that maps a sparse 1 TiB file", "processor time", "against a pass without it", "target")
	run.Row("a sampler pass", with, fmt.Sprintf("%.2f×", with.Over(without)), run.Verdict("at most 2×", with.Over(without) <= 2))
	run.Row("the same members, with no such file", without, "", "")
}
