package document

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// Accept returns the part of spec that the node is to run, with versions in
// place of its own. It has no revision yet.
func Accept(spec v1alpha1.Spec, versions []v1alpha1.Version) *v1alpha1.Accepted {
	return &v1alpha1.Accepted{
		SharedMemory: spec.SharedMemory, SharedFiles: spec.SharedFiles, Resize: spec.Resize, ReserveStep: spec.ReserveStep,
		CPULending: spec.CPULending, Versions: versions,
	}
}

// Unaccept is the reverse of Accept, with counts as the versions' users.
func Unaccept(budget v1alpha1.Resources, a *v1alpha1.Accepted, counts map[string]int64) v1alpha1.Spec {
	spec := specOf(budget, a)
	spec.Versions = slices.Clone(spec.Versions)
	for i, v := range spec.Versions {
		spec.Versions[i].Users = counts[v.Name]
		spec.Versions[i].PerUser.CPU.Format = cmp.Or(v.PerUser.CPU.Format, resource.DecimalSI) // it was given, but JSON leaves out a zero
	}
	return spec
}

func specOf(budget v1alpha1.Resources, a *v1alpha1.Accepted) v1alpha1.Spec {
	return v1alpha1.Spec{
		Budget: budget, SharedMemory: a.SharedMemory, SharedFiles: a.SharedFiles, Resize: a.Resize, ReserveStep: a.ReserveStep,
		CPULending: a.CPULending, Versions: a.Versions,
	}
}

// AcceptedSpec is AgentSpec for what the controller has accepted.
func AcceptedSpec(budget v1alpha1.Resources, a *v1alpha1.Accepted) *pb.Spec {
	spec := AgentSpec(specOf(budget, a))
	for _, v := range spec.GetVersions() {
		v.PerUser = cmp.Or(v.GetPerUser(), &pb.Resources{}) // JSON leaves out a zero
	}
	return spec
}
