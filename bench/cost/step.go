package main

import (
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/cri"
	"github.com/polypod/polypod/test/lab"
)

// size is that of a version of run.Spec with 16Mi.
func size(users int64) lab.Size {
	return lab.Size{MilliCPU: 800 + 100*users, MemoryBytes: (16 + 128*users) << 20}
}

func resources(s lab.Size) *runtimeapi.LinuxContainerResources {
	return &runtimeapi.LinuxContainerResources{
		CpuPeriod: 100_000, CpuQuota: 100 * s.MilliCPU, MemoryLimitInBytes: s.MemoryBytes, MemorySwapLimitInBytes: s.MemoryBytes,
	}
}

// step moves a user back and forth between two members, and makes the same
// changes to two other containers through CRI alone.
func step(t lab.T) {
	node := lab.StartRuntime(t, lab.RuntimeOptions{})
	agent := node.StartAgent()
	versions := []string{"blue", "green"}
	agent.Apply(run.Spec("stepped", "16Mi", "0", versions...))
	var members, others []*lab.Pod
	for _, version := range versions {
		members = append(members, node.Run(lab.Member("stepped", version)))
		others = append(others, node.Run(lab.PodSpec{Name: "bare-" + version, Resources: resources(size(2))}))
	}
	agent.AwaitCondition("stepped", "Ready", true)

	write, list := durableWrite(t), listing(t, node, "stepped")
	var stepped, bare, writes, listings, calls run.Times
	ref, users := &pb.Ref{Name: "stepped"}, []int64{2, 2}
	for i := range 100 {
		ctx, id, from, to := lab.Context(t), fmt.Sprint(i), i%2, 1-i%2
		users[from], users[to] = users[from]-1, users[to]+1
		stepped = append(stepped, run.Timed(func() {
			_, err := agent.API.BeginStep(ctx, &pb.BeginStepRequest{Ref: ref, Id: id, From: versions[from], To: versions[to], Users: 1})
			lab.Check(t, err)
			_, err = agent.API.CommitStep(ctx, &pb.CommitStepRequest{Ref: ref, Id: id})
			lab.Check(t, err)
		}))
		bare = append(bare, run.Timed(func() {
			for _, n := range []int{to, from} {
				_, err := node.CRI.UpdateContainerResources(ctx, &runtimeapi.UpdateContainerResourcesRequest{
					ContainerId: others[n].ContainerID, Linux: resources(size(users[n])),
				})
				lab.Check(t, err)
			}
		}))
		twice := func(work func()) time.Duration { return run.Timed(func() { work(); work() }) }
		writes, listings = append(writes, twice(write)), append(listings, twice(list))
		calls = append(calls, twice(func() { agent.Get("stepped") }))
		for n := range versions {
			if a, b := lab.SizeOf(t, members[n].Cgroup), lab.SizeOf(t, others[n].Cgroup); a != size(users[n]) || b != a {
				t.Fatalf("the cgroups have %v and %v, want %v", a, b, size(users[n]))
			}
		}
	}
	run.Heading("resizing two containers", "elapsed time", "a step, against it", "target")
	run.Row("`BeginStep` and `CommitStep`", stepped, "", "")
	run.Row("two bare CRI updates", bare, fmt.Sprintf("%.2f×", stepped.Over(bare)),
		run.Verdict("at most 1.4×", stepped.Over(bare) <= 1.4))
	run.Row("what a step needs besides: two writes to disk", writes, "", "")
	run.Row("two listings of its containers", listings, "", "")
	run.Row("two calls to the agent", calls, "", "")
}

// durableWrite returns the least write to a file like the agent's.
func durableWrite(t lab.T) func() {
	db, err := bolt.Open(lab.TempDir(t)+"/state.db", 0o600, nil)
	lab.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return func() { lab.Check(t, db.Update(func(*bolt.Tx) error { return nil })) }
}

// listing returns the agent's listing of a PolyPod's containers, on its own.
func listing(t lab.T, node *lab.Runtime, polypod string) func() {
	client, err := cri.NewClient(node.Socket)
	lab.Check(t, err)
	t.Cleanup(func() { client.Close() })
	return func() {
		_, err := client.List(lab.Context(t), polypod)
		lab.Check(t, err)
	}
}
