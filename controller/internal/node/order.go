package node

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// stage is what there is to report of an order.
type stage int

const (
	nothing stage = iota
	begun
	done
)

// carryOut takes the agent to the order's present phase. Every call is
// idempotent, so it does not matter how far an earlier try got, or on what node.
func (r *Reconciler) carryOut(ctx context.Context, ref *pb.Ref, p *v1alpha1.PolyPod) (stage, error) {
	order := p.Status.Order
	if order == nil || order.ID == p.Status.Report.Done {
		return nothing, nil
	}
	// An agent remembers the ids of a PolyPod's earlier lives.
	id := order.ID + "." + p.Status.Anchor

	var err error
	switch order.Phase {
	case v1alpha1.PhaseSetting:
		_, err = r.Agent.SetUsers(ctx, &pb.SetUsersRequest{Ref: ref, Version: order.To, Users: order.Users})
	case v1alpha1.PhaseAborting:
		_, err = r.Agent.AbortStep(ctx, &pb.AbortStepRequest{Ref: ref, Id: id})
		if status.Code(err) == codes.NotFound || refused(err) { // it never began here, or was committed by hand
			err = nil
		}
	default:
		var resp *pb.BeginStepResponse
		resp, err = r.Agent.BeginStep(ctx, &pb.BeginStepRequest{Ref: ref, Id: id, From: order.From, To: order.To, Users: order.Users, Leave: order.Leave})
		if resp.GetStep().GetState() != pb.StepState_STEP_STATE_OPEN {
			break
		}
		if order.Phase != v1alpha1.PhaseCommitting {
			return begun, nil
		}
		_, err = r.Agent.CommitStep(ctx, &pb.CommitStepRequest{Ref: ref, Id: id})
	}
	if err != nil {
		return nothing, err
	}
	return done, nil
}
