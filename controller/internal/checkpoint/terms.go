package checkpoint

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
)

// terms are what a step was admitted under, besides the versions. An edit of one waits for the step
// to end, so the spec in a backup may have others.
type terms struct {
	Budget            size  `json:"budget"`
	SharedMemoryBytes int64 `json:"sharedMemoryBytes,omitempty"`
	Restart           bool  `json:"restart,omitempty"`
}

func termsOf(spec v1alpha1.Spec) *terms {
	return &terms{sizeOf(spec.Budget), spec.SharedMemory.Value(), spec.Resize == v1alpha1.Restart}
}

func (t *terms) in(spec v1alpha1.Spec) v1alpha1.Spec {
	spec.Budget, spec.SharedMemory = t.Budget.resources(), *resource.NewQuantity(t.SharedMemoryBytes, resource.BinarySI)
	if spec.Resize = v1alpha1.InPlace; t.Restart {
		spec.Resize = v1alpha1.Restart
	}
	return spec
}

// SpecFor returns what to start from: the spec, but with the step's own terms if it needs those. A
// step whose users may have moved has to be finished, and no edit takes effect before that.
func (r *Restored) SpecFor(spec v1alpha1.Spec) (_ v1alpha1.Spec, hasOwnTerms bool) {
	if r.terms == nil || r.admitsStep(spec) {
		return spec, false
	}
	earlier := r.terms.in(spec)
	if _, err := r.Start(earlier); err != nil || !r.admitsStep(earlier) {
		return spec, false
	}
	return earlier, true
}

func (r *Restored) admitsStep(spec v1alpha1.Spec) bool {
	spec.Versions = r.Versions
	step := costmodel.Step{From: r.Step.From, To: r.Step.To, Users: r.Step.Users, Leave: r.Step.Leave}
	verdict, err := costmodel.Admit(convert.ToCostModel(document.AgentSpec(spec), r.Counts()), step)
	return err == nil && verdict.Admitted
}
