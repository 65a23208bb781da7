package document

import (
	"cmp"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// AcceptedSpec is AgentSpec for what the controller has accepted.
func AcceptedSpec(budget v1alpha1.Resources, a *v1alpha1.Accepted) *pb.Spec {
	spec := AgentSpec(v1alpha1.Spec{
		Budget: budget, SharedMemory: a.SharedMemory, SharedFiles: a.SharedFiles, Resize: a.Resize, ReserveStep: a.ReserveStep,
		CPULending: a.CPULending, Versions: a.Versions,
	})
	for _, v := range spec.GetVersions() {
		v.PerUser = cmp.Or(v.GetPerUser(), &pb.Resources{}) // JSON leaves out a zero
	}
	return spec
}
