package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	agentclient "github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/validation"
)

// This file has what the agent and a measured replica tell each other besides.

// describeMembers fills in a measured replica's spec for the agent: what has been reserved, what each
// revision would have had as an ordinary container, and what the other replicas have measured.
func (r *Reconciler) describeMembers(spec *pb.Spec, p *v1alpha1.PolyPod) error {
	reservation, least := objects.ReservationOf(p), cmp.Or(p.Spec.Replica.LeastSizes, &v1alpha1.MeasuredSizes{})
	spec.Budget, spec.SharedMemoryBytes = &pb.Resources{MemoryBytes: reservation.BudgetBytes}, least.SharedBytes
	for _, version := range spec.GetVersions() {
		footprint, size := reservation.Revision(version.GetName()), least.Revision(version.GetName())
		if footprint == nil {
			return errors.New("waiting for the cluster role to size " + version.GetName())
		}
		version.Base, version.PerUser = &pb.Resources{MemoryBytes: size.BaseBytes}, &pb.Resources{MemoryBytes: size.PerUserBytes}
		version.MemoryRequestBytes, version.OomScoreAdj = footprint.RequestBytes, new(oomScore(footprint, r.MemoryBytes))
		version.Limits = &pb.Resources{MemoryBytes: footprint.Limits.Memory.Value()}
		if cpu := footprint.Limits.CPU.MilliValue(); cpu > 0 {
			version.Limits.MilliCpu = max(cpu, validation.MinMilliCPU) // as the kubelet rounds it
		}
	}
	return nil
}

// startWithoutIdleVersions applies the first spec of a placement with only the versions that have users, as its
// anchor may have room for no others yet. It returns the agent's state, or nil if that fails too.
func (r *Reconciler) startWithoutIdleVersions(ctx context.Context, whole *pb.ApplyRequest) *pb.PolyPod {
	request := proto.CloneOf(whole)
	request.Spec.Versions = slices.DeleteFunc(request.GetSpec().GetVersions(), func(version *pb.VersionSpec) bool {
		users, isCounted := request.GetInitialUsers()[version.GetName()]
		return isCounted && users == 0 || !isCounted && version.GetUsers() == 0
	})
	maps.DeleteFunc(request.InitialUsers, func(_ string, users int64) bool { return users == 0 })
	applied, _ := r.Agent.Apply(ctx, request) // the caller reports why the whole spec was refused
	return applied.GetPolypod()
}

// oomScore returns the oom_score_adj that the kubelet gives an ordinary container, on a node with some memory.
func oomScore(footprint *v1alpha1.Footprint, nodeBytes int64) int32 {
	const guaranteed, bestEffort = -997, 1000
	switch footprint.QOSClass {
	case corev1.PodQOSGuaranteed:
		return guaranteed
	case corev1.PodQOSBestEffort:
		return bestEffort
	default:
		share := 1000 * min(footprint.RequestBytes, nodeBytes) / max(1, nodeBytes)
		return int32(min(max(bestEffort-share, bestEffort+guaranteed), bestEffort-1))
	}
}

// tellReady ends the start-up of each member whose Pod the cluster role has seen to be ready.
func (r *Reconciler) tellReady(ctx context.Context, state *pb.PolyPod, seen *v1alpha1.ReplicaStatus) error {
	for _, version := range state.GetStatus().GetVersions() {
		pod := seen.Version(version.GetName()).Pod
		for _, instance := range version.GetInstances() {
			if !instance.GetStarting() || !instance.GetRunning() || instance.GetPodUid() != pod.UID || pod.ReadySince.IsZero() {
				continue
			}
			_, err := r.Agent.SetReady(ctx, &pb.SetReadyRequest{Ref: refTo(state), ContainerId: instance.GetContainerId()})
			if err != nil && grpcstatus.Code(err) != codes.NotFound { // it may just have exited
				return err
			}
		}
	}
	return nil
}

// neededBytes returns the budget with which the agent would have taken a call that it has refused, or 0.
func neededBytes(refusal error, budget *pb.Resources) int64 {
	if lacking := agentclient.Refusal(refusal).GetLackingBytes(); lacking > 0 {
		return budget.GetMemoryBytes() + lacking
	}
	return 0
}

// mayGrowFor reports whether the anchor is to grow for an order that the agent refuses. It is not
// for a step that the set may yet make smaller, or has withdrawn.
func mayGrowFor(order *v1alpha1.Order, replica *v1alpha1.Replica) bool {
	if order == nil || order.Phase != v1alpha1.PhaseGrowing {
		return true
	}
	if objects.IsOrderFor(order, replica.Step) {
		return !replica.Step.MayShrink
	}
	return replica.State == v1alpha1.ReplicaJoining // which takes steps of its own
}

// measuredSizes returns the sizes that the agent has worked out, or nil for a declared PolyPod.
func measuredSizes(state *pb.PolyPod) *v1alpha1.MeasuredSizes {
	sized := state.GetMeasuredSpec()
	if sized == nil {
		return nil
	}
	sizes := &v1alpha1.MeasuredSizes{SharedBytes: sized.GetSharedMemoryBytes()}
	for i, version := range sized.GetVersions() {
		if state.GetStatus().GetVersions()[i].PeakBytes != nil {
			sizes.Revisions = append(sizes.Revisions, v1alpha1.MeasuredSize{
				Name: version.GetName(), BaseBytes: version.GetBase().GetMemoryBytes(), PerUserBytes: version.GetPerUser().GetMemoryBytes(),
			})
		}
	}
	return sizes
}
