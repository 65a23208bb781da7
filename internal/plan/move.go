package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/explain"
	"github.com/polypod/polypod/internal/units"
)

// move has everyone go where they are wanted.
func (w *walk) move() error {
	all := w.migrations()
	if i := slices.IndexFunc(all, w.replacesSecond); i >= 0 {
		all = slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	if err := cmp.Or(w.finish(w.model(), all), w.checkWayBack(all), w.checkReplacement(all)); err != nil {
		return err
	}
	if len(all) > 0 && w.first == (SetAction{}) {
		w.do(w.nextStep(all))
	}
	for _, m := range all {
		w.present.unnamed[m.from] -= m.unnamed
		w.present.unnamed[m.to] += m.unnamed
		for _, t := range m.tenants {
			w.present.seat(t.name, Seat{m.to, t.users})
		}
	}
	return nil
}

// checkWayBack fails if newcomers have left no room to roll back a revision that is still
// being checked. Any step can be reversed, so it is enough that there is room now.
func (w *walk) checkWayBack(all []migration) error {
	for _, m := range all {
		if w.tookEarly == 0 || !IsRollback(w.set.Numbers, m.to, m.from) {
			continue
		}
		back := migration{from: m.to, to: m.from, unnamed: w.present.unnamed[m.to]}
		for name, seat := range w.present.tenants {
			if seat.Revision == m.to {
				back.tenants = append(back.tenants, tenant{name, seat.Users})
			}
		}
		if err := w.finish(w.model(), []migration{back}); err != nil {
			return err
		}
	}
	return nil
}

// migrations pairs versions that have too many users with those that have too few, within
// each family and then between them. It takes the oldest versions first, on both sides.
func (w *walk) migrations() (all []migration) {
	tenants := map[[2]string][]tenant{}
	for name, seat := range w.present.tenants {
		if to := w.desired.tenants[name].Revision; to != seat.Revision {
			tenants[[2]string{seat.Revision, to}] = append(tenants[[2]string{seat.Revision, to}], tenant{name, seat.Users})
		}
	}
	has, wants := maps.Clone(w.present.unnamed), w.desired.unnamed
	for _, withinFamily := range []bool{true, false} {
		for _, from := range w.accepted.Versions {
			for _, to := range w.accepted.Versions {
				m := migration{from: from.Name, to: to.Name, tenants: tenants[[2]string{from.Name, to.Name}]}
				m.unnamed = max(0, min(has[m.from]-wants[m.from], wants[m.to]-has[m.to]))
				if withinFamily == (w.family(m.from) == w.family(m.to)) && m.users() > 0 {
					all, has[m.from], has[m.to] = append(all, m), has[m.from]-m.unnamed, has[m.to]+m.unnamed
				}
			}
		}
	}
	return all
}

// finish fails unless some migrations fit, one after another. Windows are left out of
// account, as each opens in the end.
func (w *walk) finish(model costmodel.PolyPod, all []migration) (err error) {
	for _, m := range all {
		if len(m.tenants) > 0 {
			err = checkTenants(model, m)
		} else if m.unnamed > 0 {
			_, err = w.firstUnnamedStep(model, m)
		}
		if err != nil {
			return err
		}
		model = m.applyTo(model)
	}
	return nil
}

// firstUnnamedStep returns the size of the first step of a migration that has no tenants, and fails unless all of it fits.
func (w *walk) firstUnnamedStep(model costmodel.PolyPod, m migration) (users int64, err error) {
	what := fmt.Sprintf("moving %s from %s to %s", units.Count(m.unnamed, "user"), m.from, m.to)
	request := costmodel.Migration{From: m.from, To: m.to, Users: m.unnamed}
	if len(w.spec.Steps) > 0 {
		counts := convert.Counts{m.from: usersOn(model, m.from), m.to: usersOn(model, m.to)}
		request.Steps, err = listedSteps(w.spec.Steps, counts, request, position(model, m.from) < position(model, m.to))
	}
	if err == nil {
		users, err = costmodel.FirstStep(model, request)
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", what, err)
	case users == 0:
		plan, _ := costmodel.NewPlan(model, request) // FirstStep has found the request valid
		why, _ := explain.Obstacle(plan.Obstacle)    // its remedy is for this part of the way alone
		return 0, infeasible("in %s, %s", what, why)
	}
	return users, nil
}

// checkTenants fails unless a migration's tenants can move one at a time, as their windows may have them.
func checkTenants(model costmodel.PolyPod, m migration) error {
	course, err := costmodel.NewCourse(model, m.from, m.to)
	lots := m.lots()
	if err != nil || canSequence(course, lots) {
		return err
	}
	stuck, isStuck := stuckLot(course, lots)
	if t := m.heaviest(stuck.users); isStuck && t.users == stuck.users {
		return infeasible("the tenant %s, of %s, can never move from %s to %s: as the first step it %s, and it fits no later",
			t.name, units.Count(t.users, "user"), m.from, m.to, explain.Shortfall(course.Judge(0, t.users)))
	}
	if verdict := course.Judge(0, lots[0].users); !verdict.Admitted {
		return infeasible("in moving %s from %s to %s, even a step of %d %s",
			units.Count(m.users(), "user"), m.from, m.to, lots[0].users, explain.Shortfall(verdict))
	}
	t := m.heaviest(costmodel.MaxUsers)
	return infeasible("no order was found in which all %s can move from %s to %s; the largest tenant is %s, of %s",
		units.Count(m.users(), "user"), m.from, m.to, t.name, units.Count(t.users, "user"))
}

// ListedSteps returns the steps that Next takes for a migration if spec.steps
// fixes them, and otherwise nil. accepted may be nil.
func ListedSteps(spec v1alpha1.Spec, accepted *v1alpha1.Accepted, counts convert.Counts, m costmodel.Migration) ([]int64, error) {
	if len(spec.Steps) == 0 {
		return nil, nil
	}
	w := &walk{goal: goal{spec: OfPolyPod(&spec)}, accepted: cmp.Or(accepted, &v1alpha1.Accepted{}), present: newPopulation(counts, nil)}
	w.accepted = w.withoutRetired()
	versions := w.withOutgoing()
	position := func(name string) int {
		return slices.IndexFunc(versions, func(v v1alpha1.Version) bool { return v.Name == name })
	}
	return listedSteps(spec.Steps, counts, m, position(m.From) < position(m.To))
}

// listedSteps returns the part of spec.steps that a migration takes. The users
// on the newer version are those at the head of the list, so going back takes
// the same steps in reverse, and no tenant is ever split.
func listedSteps(listed []int64, counts convert.Counts, m costmodel.Migration, forward bool) ([]int64, error) {
	start := counts[m.To]
	if !forward {
		start = counts[m.From] - m.Users
	}
	sums := []int64{0}
	for _, n := range listed {
		sums = append(sums, sums[len(sums)-1]+n)
	}
	first, last := slices.Index(sums, start), slices.Index(sums, start+m.Users)
	if first < 0 || last < 0 {
		newer, stop := m.To, start
		if !forward {
			newer = m.From
		}
		if first >= 0 {
			stop += m.Users
		}
		return nil, fmt.Errorf("%s would have %s, but no step of spec.steps ends at that count; change that list, or remove it",
			newer, units.Count(stop, "user"))
	}
	steps := slices.Clone(listed[first:last])
	if !forward {
		slices.Reverse(steps)
	}
	return steps, nil
}
