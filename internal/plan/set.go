package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/units"
)

// A set is planned as one PolyPod whose versions are the set's revisions.

// SetState is where a set is.
type SetState struct {
	Budget   v1alpha1.Resources
	Accepted *v1alpha1.Accepted
	Counts   convert.Counts
	// Down are the revisions that no replica can run at present.
	Down []string
	// OneStep is set if all users must move at once, as behind a plain Service.
	OneStep bool
}

// SetAction is an Action, or else with NewBudget, to take up the spec's budget.
type SetAction struct {
	Action
	NewBudget bool
}

// StartSet is Start for a set. Its remedies also leave room for a release, which with
// oneStep is of all users at once.
func StartSet(set *v1alpha1.PolyPodSet, oneStep bool) (*v1alpha1.Accepted, error) {
	spec, restarted := AsPolyPod(set), set.DeepCopy()
	restarted.Annotations = map[string]string{v1alpha1.AnnotationRestartedAt: set.Annotations[v1alpha1.AnnotationRestartedAt] + " again"}
	accepted, err := start(withRevisions(set, spec))
	return accepted, withRemedies(err, spec, withBudgetOf, func(other v1alpha1.Spec) error {
		first := withRevisions(set, other)
		running, err := start(first)
		if err != nil {
			return err
		}
		other.Steps = nil // they need not be for that release
		_, err = SetState{Budget: other.Budget, Accepted: running, Counts: desiredCounts(first), OneStep: oneStep}.next(withRevisions(restarted, other))
		return err
	})
}

// NextOfSet is Next for a set. Users stay within their version where they can.
func NextOfSet(set *v1alpha1.PolyPodSet, at SetState) (SetAction, error) {
	spec := AsPolyPod(set)
	action, err := at.next(withRevisions(set, spec))
	if !errors.Is(err, ErrInfeasible) {
		return action, err
	}
	var others []string
	if stepwise := at; at.OneStep {
		stepwise.OneStep = false
		if _, err := stepwise.next(withRevisions(set, spec)); err == nil {
			others = []string{"in smaller steps, with spec.handover.route"}
		}
	}
	return action, withRemedies(err, spec, withBudgetOf, func(other v1alpha1.Spec) error {
		_, err := at.next(withRevisions(set, other))
		return err
	}, others...)
}

func withBudgetOf(budget, _ v1alpha1.Resources) string {
	return "with spec.budget {cpu: " + units.CPU(budget.CPU.MilliValue()) + ", memory: " + units.Mebibytes(budget.Memory.Value()) + "}"
}

// next takes up a new budget first, unless the users must move before they fit in it.
func (at SetState) next(spec v1alpha1.Spec) (SetAction, error) {
	if _, err := start(spec); err != nil {
		return SetAction{}, err
	}
	action, err := at.withinBudget(spec)
	if semantic.Equal(spec.Budget, at.Budget) {
		return SetAction{Action: action}, err
	}
	if _, unfit := start(document.Unaccept(spec.Budget, at.Accepted, at.Counts)); unfit != nil {
		err = cmp.Or(err, unfit)
	} else if err == nil {
		return SetAction{NewBudget: true}, nil
	}
	spec.Budget = at.Budget
	if action, errBefore := at.withinBudget(spec); errBefore == nil {
		return SetAction{Action: action}, nil
	}
	return SetAction{}, err
}

// withinBudget goes straight for the spec if it can. After an edit in mid-release,
// there may be room for a third revision only once one of the two has gone.
func (at SetState) withinBudget(spec v1alpha1.Spec) (Action, error) {
	action, err := at.straight(spec)
	if err == nil {
		return action, nil
	}
	newestFirst := slices.Clone(at.Accepted.Versions)
	slices.Reverse(newestFirst)
	for _, revisions := range [][]v1alpha1.Version{at.Accepted.Versions, newestFirst} {
		via := at.gathered(spec, revisions)
		first, err := at.straight(via)
		if err != nil || first == (Action{}) {
			continue
		}
		then := SetState{Accepted: document.Accept(via, via.Versions), Counts: desiredCounts(via), OneStep: at.OneStep}
		if _, err := then.straight(spec); err == nil {
			first.Unaccepted = true
			return first, nil
		}
	}
	return Action{}, err
}

// gathered returns a spec in which each version's users are all on the first of
// some revisions that has users and is not down.
func (at SetState) gathered(spec v1alpha1.Spec, revisions []v1alpha1.Version) v1alpha1.Spec {
	counts := convert.Counts{}
	for _, r := range revisions {
		i := slices.IndexFunc(revisions, func(other v1alpha1.Version) bool {
			return versionOf(other.Name) == versionOf(r.Name) && at.Counts[other.Name] > 0 && !slices.Contains(at.Down, other.Name)
		})
		if i < 0 {
			counts[r.Name] += at.Counts[r.Name]
		} else {
			counts[revisions[i].Name] += at.Counts[r.Name]
		}
	}
	via := document.Unaccept(spec.Budget, at.Accepted, counts)
	via.Versions = slices.DeleteFunc(via.Versions, func(r v1alpha1.Version) bool { return r.Users == 0 })
	via.Steps = spec.Steps
	return via
}

func (at SetState) straight(spec v1alpha1.Spec) (Action, error) {
	if at.OneStep {
		spec.Steps = []int64{min(total(at.Counts), total(desiredCounts(spec)))}
	}
	return next(spec, at.Accepted, at.Counts, versionOf)
}
