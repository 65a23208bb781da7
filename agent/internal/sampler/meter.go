// Package sampler measures PolyPods' memory, on request and in the background,
// and proposes sizes from what it has seen.
package sampler

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/internal/measure"
	"github.com/polypod/polypod/smaps"
)

// Meter reads the node.
type Meter struct {
	Cgroups  *cgroup.FS
	ProcRoot string
}

// running returns a PolyPod's members.
func running(p *pb.PolyPod) []*pb.Instance {
	var all []*pb.Instance
	for _, v := range p.GetStatus().GetVersions() {
		for _, instance := range v.GetInstances() {
			if instance.GetRunning() {
				all = append(all, instance)
			}
		}
	}
	return all
}

// Charged returns a measurement that has only the charged view.
func (m Meter) Charged(p *pb.PolyPod) *pb.Measurement {
	out := &pb.Measurement{Time: timestamppb.Now()}
	read := func(group string) *pb.Charged {
		usage, err := m.Cgroups.Usage(group)
		if err != nil {
			out.Missing = append(out.Missing, fmt.Sprintf("charged view: %v", err))
			return nil
		}
		charged := &pb.Charged{UsageBytes: &usage.Bytes, UnreclaimableBytes: &usage.UnreclaimableBytes}
		if kills, err := m.Cgroups.OOMKills(group); err == nil {
			charged.OomKills = &kills
		}
		return charged
	}
	if tree := (cgroup.Tree{Parent: p.GetStatus().GetCgroup()}); tree.Parent != "" {
		out.Parent, out.Shared, out.Private = read(tree.Parent), read(tree.Shared()), read(tree.Private())
	}
	for _, instance := range running(p) {
		out.Members = append(out.Members, &pb.MemberMeasurement{
			Version: instance.GetVersion(), PodName: instance.GetPodName(), ContainerId: instance.GetContainerId(),
			Charged: read(instance.GetCgroup()),
		})
	}
	return out
}

// Measure returns all three views.
func (m Meter) Measure(ctx context.Context, p *pb.PolyPod, opts smaps.Options) (*pb.Measurement, error) {
	out := m.Charged(p)
	var pids [][]int
	for _, instance := range running(p) {
		procs, err := m.Cgroups.Procs(instance.GetCgroup())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			// Measuring the others alone would call shared pages private.
			out.Missing = append(out.Missing, fmt.Sprintf("exact and smaps views: %v", err))
			return out, nil
		}
		pids = append(pids, procs)
	}
	if parent := p.GetStatus().GetCgroup(); parent != "" {
		// Without it the figure is absent, and Charged has said why.
		opts.SharedCgroup, _ = m.Cgroups.Inode(cgroup.Tree{Parent: parent}.Shared())
	}
	return out, measure.Processes(ctx, out, m.ProcRoot, pids, opts)
}
