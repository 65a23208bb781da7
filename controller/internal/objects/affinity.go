package objects

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
)

// maxTermBytes is about the most that the API server would store in one object.
const maxTermBytes = 1 << 20

// tooManyTerms takes the place of a node affinity that is larger. No node has its label.
var tooManyTerms = corev1.NodeSelectorRequirement{Key: "polypod.io/too-many-terms", Operator: corev1.NodeSelectorOpExists}

func nodeAffinity(affinity **corev1.Affinity) *corev1.NodeAffinity {
	return ensure(&ensure(affinity).NodeAffinity)
}

// require adds to what a Pod requires of its node: that it meets any one of some terms. That takes
// a term for each pair of an earlier one and a new one, so a few versions could make billions.
func require(affinity **corev1.Affinity, anyOf ...corev1.NodeSelectorTerm) {
	required := ensure(&nodeAffinity(affinity).RequiredDuringSchedulingIgnoredDuringExecution)
	earlier := required.NodeSelectorTerms
	if len(earlier) == 0 {
		earlier = make([]corev1.NodeSelectorTerm, 1)
	}
	if len(anyOf)*bytesOf(earlier)+len(earlier)*bytesOf(anyOf) > maxTermBytes {
		required.NodeSelectorTerms = []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{tooManyTerms}}}
		return
	}
	required.NodeSelectorTerms = nil
	for _, term := range earlier {
		for _, more := range anyOf {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(term.MatchExpressions, more.MatchExpressions),
				MatchFields:      slices.Concat(term.MatchFields, more.MatchFields),
			})
		}
	}
}

func bytesOf(terms []corev1.NodeSelectorTerm) int {
	return (&corev1.NodeSelector{NodeSelectorTerms: terms}).Size()
}

// HasTooManyTerms reports whether an anchor's node affinity was too large to be written, and so admits no node.
func HasTooManyTerms(anchor v1alpha1.Anchor) bool {
	affinity := anchor.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return len(terms) > 0 && contains(terms[0].MatchExpressions, tooManyTerms)
}
