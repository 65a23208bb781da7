package document

import (
	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// AcceptedSpec is AgentSpec for what the controller has accepted.
func AcceptedSpec(budget v1alpha1.Resources, a *v1alpha1.Accepted) *pb.Spec {
	return AgentSpec(v1alpha1.Spec{
		Budget: budget, SharedMemory: a.SharedMemory, SharedFiles: a.SharedFiles, Resize: a.Resize, ReserveStep: a.ReserveStep, Versions: a.Versions,
	})
}
