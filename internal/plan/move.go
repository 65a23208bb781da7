package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/explain"
	"github.com/polypod/polypod/internal/units"
)

// move pairs versions that have too many users with those that have too few,
// within each family and then between them.
func (w *way) move() error {
	if err := w.pair(func(from, to string) bool { return w.family(from) == w.family(to) }); err != nil {
		return err
	}
	return w.pair(func(_, _ string) bool { return true })
}

// pair takes the oldest versions first, on both sides.
func (w *way) pair(allowed func(from, to string) bool) error {
	for i, from := range w.accepted.Versions {
		for j, to := range w.accepted.Versions {
			n := min(w.counts[from.Name]-w.desired[from.Name], w.desired[to.Name]-w.counts[to.Name])
			if n <= 0 || !allowed(from.Name, to.Name) {
				continue
			}
			if err := w.migrate(costmodel.Migration{From: from.Name, To: to.Name, Users: n}, i < j); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *way) migrate(m costmodel.Migration, forward bool) (err error) {
	what := fmt.Sprintf("moving %s from %s to %s", units.Count(m.Users, "user"), m.From, m.To)
	if len(w.spec.Steps) > 0 {
		if m.Steps, err = w.listedSteps(m, forward); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	plan, err := costmodel.NewPlan(w.model(), m)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if !plan.Feasible() {
		why, _ := explain.Obstacle(plan.Obstacle) // its remedy is for this part of the way alone
		return infeasible("in %s, %s", what, why)
	}
	w.counts[m.From] -= m.Users
	w.counts[m.To] += m.Users
	w.do(Action{Order: &v1alpha1.Order{From: m.From, To: m.To, Users: plan.Runs[0].Users, Leave: w.counts[m.From]}})
	return nil
}

// ListedSteps returns the steps that Next takes for a migration if spec.steps
// fixes them, and otherwise nil. accepted may be nil.
func ListedSteps(spec v1alpha1.Spec, accepted *v1alpha1.Accepted, counts convert.Counts, m costmodel.Migration) ([]int64, error) {
	if len(spec.Steps) == 0 {
		return nil, nil
	}
	w := &way{spec: spec, accepted: cmp.Or(accepted, &v1alpha1.Accepted{}), counts: counts}
	w.accepted = w.withoutRetired()
	versions := w.withOutgoing()
	position := func(name string) int {
		return slices.IndexFunc(versions, func(v v1alpha1.Version) bool { return v.Name == name })
	}
	return w.listedSteps(m, position(m.From) < position(m.To))
}

// listedSteps returns the part of spec.steps that a migration takes. The users
// on the newer version are those at the head of the list, so going back takes
// the same steps in reverse, and no tenant is ever split.
func (w *way) listedSteps(m costmodel.Migration, forward bool) ([]int64, error) {
	start := w.counts[m.To]
	if !forward {
		start = w.counts[m.From] - m.Users
	}
	sums := []int64{0}
	for _, n := range w.spec.Steps {
		sums = append(sums, sums[len(sums)-1]+n)
	}
	first, last := slices.Index(sums, start), slices.Index(sums, start+m.Users)
	if first < 0 || last < 0 {
		return nil, fmt.Errorf("the newer version goes between %d and %d users, and both must be sums of the first few of spec.steps; change or remove that list",
			start, start+m.Users)
	}
	steps := slices.Clone(w.spec.Steps[first:last])
	if !forward {
		slices.Reverse(steps)
	}
	return steps, nil
}
