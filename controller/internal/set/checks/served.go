package checks

import (
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/plan"
)

// withServed returns a state with the record of the revisions that have served brought up to date. One that fails loses its place.
func (j Judge) withServed(state model.State) model.State {
	withUsers := state.RevisionsWithUsers(state.Counts())
	var serving []string
	for _, revision := range withUsers {
		sharesItsVersion := slices.ContainsFunc(withUsers, func(other v1alpha1.RevisionStatus) bool {
			return other.Name != revision.Name && plan.VersionOf(other.Name) == plan.VersionOf(revision.Name)
		})
		if revision.HasRun && j.Spec.HasRevision(revision.Name) && !sharesItsVersion {
			serving = append(serving, revision.Name)
		}
	}
	earlier := slices.DeleteFunc(slices.Clone(state.Served), func(revision string) bool { return slices.Contains(serving, revision) })
	served := slices.DeleteFunc(append(earlier, serving...), func(revision string) bool { return state.Failure(revision) != nil })
	most := (plan.HistoryLimit(j.Spec.Set) + 1) * len(j.Spec.Revisions)
	state.Served = served[max(0, len(served)-most):]
	return state
}
