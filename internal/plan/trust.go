package plan

import (
	"slices"
	"strings"

	"github.com/polypod/polypod/api/v1alpha1"
)

// Trust says which moves take as few steps as fit, with no check and no window.
type Trust struct {
	// IsPromoted is set if a person has asked that of every move on the way to the spec.
	IsPromoted bool
	// Served are those of the spec's revisions that have served before.
	Served []string
}

// Covers reports whether a move is such a one.
func (t Trust) Covers(from, to string) bool {
	return t.IsPromoted || VersionOf(from) == VersionOf(to) && slices.Contains(t.Served, to)
}

// CoversDetour is Covers for a move that only makes room. It is trusted if the move that it makes room for will be.
func (t Trust) CoversDetour(from string) bool {
	return t.IsPromoted || slices.ContainsFunc(t.Served, func(to string) bool { return t.Covers(from, to) })
}

// TrustOf returns the trust that a set with some annotations and a status has in its spec.
func (s Set) TrustOf(annotations map[string]string, status *v1alpha1.SetStatus) Trust {
	promotion := annotations[v1alpha1.AnnotationPromoteFull]
	served := slices.DeleteFunc(slices.Clone(s.newest), func(revision string) bool { return !slices.Contains(status.Served, revision) })
	return Trust{IsPromoted: promotion != status.SpentPromotion && strings.HasPrefix(promotion, s.Promotion("")), Served: served}
}

// Promotion returns a value of v1alpha1.AnnotationPromoteFull: a hash of the spec's revisions, and the id of the request.
func (s Set) Promotion(id string) string {
	return digest(hashDigits, slices.Sorted(slices.Values(s.newest))...) + "/" + id
}

// StepsAt returns the sizes that the spec lists for the steps from some counts on, unless it is trusted with those.
func (s Set) StepsAt(counts map[string]int64, trust Trust) []int64 {
	for from, users := range counts {
		isTrusted := func(to string) bool { return from != to && trust.Covers(from, to) }
		if trust.IsPromoted || users > 0 && slices.ContainsFunc(s.newest, isTrusted) {
			return nil
		}
	}
	return s.Steps
}
