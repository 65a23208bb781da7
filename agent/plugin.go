package agent

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/polypod/polypod/agent/internal/charge"
	"github.com/polypod/polypod/agent/internal/engine"
	"github.com/polypod/polypod/agent/internal/sampler"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/cri"
)

// plugin is the agent as an NRI plugin: the engine's hooks, and the charging
// of libraries.
type plugin struct {
	*engine.Engine
	meter   sampler.Meter
	samples *sampler.Sampler
	charges *prometheus.CounterVec
	log     *slog.Logger

	// tried is set once the first attempt to connect has had an answer, and
	// seen once one has succeeded.
	connected, tried, seen atomic.Bool
}

// run keeps the plugin registered until ctx ends.
func (p *plugin) run(ctx context.Context, socket string) {
	var wait backoff
	for {
		err := cri.ServeNRI(ctx, socket, p, p.log, func() {
			p.connected.Store(true)
			p.seen.Store(true)
			p.log.Info("registered with NRI")
		})
		p.tried.Store(true)
		if p.connected.Swap(false) {
			wait = backoff{}
		}
		if wait.first() && ctx.Err() == nil {
			p.log.Warn("members start unplaced until NRI is connected; retrying", "error", err)
		}
		if wait.sleep(ctx) != nil {
			return
		}
	}
}

// ready fails while a runtime that has NRI is not calling the hooks. One that
// has never offered it is served without.
func (p *plugin) ready() error {
	if !p.connected.Load() && (p.seen.Load() || !p.tried.Load()) {
		return errors.New("not connected to NRI")
	}
	return nil
}

// Starting charges the libraries of a placed member to its shared cgroup. It
// never fails the start, and delays it by charge.Timeout at most.
func (p *plugin) Starting(ctx context.Context, c cri.Container) {
	s, err := p.Snapshot(&pb.Ref{Namespace: c.Namespace, Name: c.PolyPod})
	if err != nil || c.PID == 0 || len(c.Args) == 0 {
		return
	}
	spec, tree := s.PolyPod.GetSpec(), cgroup.Tree{Parent: s.PolyPod.GetStatus().GetCgroup()}
	if spec.GetSharedMemoryBytes() == 0 || !tree.Holds(cgroup.Locate(c.CgroupsPath)) {
		return
	}

	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, charge.Timeout)
	defer cancel()
	process := filepath.Join(p.meter.ProcRoot, strconv.Itoa(c.PID))
	dir, _ := os.Readlink(filepath.Join(process, "cwd")) // only a relative command needs it
	result, err := charge.Run(ctx, filepath.Join(process, "root"), charge.Job{
		Files: p.samples.SharedFiles(s.PolyPod.GetUid()), Globs: spec.GetSharedFiles(),
		Command: c.Args[0], Env: c.Env, Dir: dir, Bytes: spec.GetSharedMemoryBytes(),
	}, sharedCgroup{p.meter.Cgroups, tree.Shared()})

	outcome, level := "complete", slog.LevelInfo
	if err != nil {
		outcome, level = "failed", slog.LevelWarn
	} else if !result.Finished || result.Skipped > 0 {
		outcome, level = "partial", slog.LevelWarn
	}
	p.charges.WithLabelValues(outcome).Inc()
	p.log.Log(ctx, level, "charged libraries to shared", "polypod", c.Namespace+"/"+c.PolyPod, "pod", c.PodName, "result", outcome,
		"files", result.Files, "bytes", result.Bytes, "skipped", result.Skipped, "took", time.Since(start).Round(time.Millisecond), "error", err)
}

// sharedCgroup is a charge.Cgroup.
type sharedCgroup struct {
	fs    *cgroup.FS
	group string
}

func (s sharedCgroup) Enter(pid int) error { return s.fs.Enter(s.group, pid) }

func (s sharedCgroup) CacheBytes() (int64, error) {
	usage, err := s.fs.Usage(s.group)
	return usage.Bytes - usage.UnreclaimableBytes, err
}
