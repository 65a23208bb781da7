package plan

import (
	"cmp"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
)

// This file chooses the next step of some migrations, all of which can finish.

// nextStep takes it from the first migration in which anyone may move now.
func (w *walk) nextStep(all []migration) SetAction {
	for i, m := range all {
		if w.set.isTrial || w.set.hasFailed(m.to) && !w.isRollback(m) || i > 0 && len(w.spec.Steps) > 0 {
			continue
		}
		var step migration
		var leave int64
		switch {
		case w.replacesSecond(m):
			step = m
		case !w.needsThirdBackend(m):
			step, leave = w.chooseStep(all, i)
		}
		if step.users() == 0 {
			continue
		}
		order := &v1alpha1.SetOrder{
			Order: v1alpha1.Order{From: m.from, To: m.to, Users: step.users(), Leave: leave}, Tenants: step.weights(),
		}
		if w.isChecked(m) {
			order.Check = &v1alpha1.StepCheck{}
		}
		return SetAction{Order: order}
	}
	if w.isDetour {
		return SetAction{Waits: true, Detour: &w.tenants}
	}
	return SetAction{Waits: true}
}

// isRollback reports whether a migration goes back from a revision that has failed, or to
// one that the spec itself names again.
func (w *walk) isRollback(m migration) bool {
	isStandIn := slices.ContainsFunc(w.set.Failed, func(f v1alpha1.FailedRevision) bool { return f.RollbackTo == m.to })
	return !w.isDetour && IsRollback(w.set.Numbers, m.from, m.to) && (w.set.hasFailed(m.from) || !isStandIn)
}

// isUrgent reports whether a migration waits for no window.
func (w *walk) isUrgent(m migration) bool {
	if w.isDetour {
		return w.set.Trust.CoversDetour(m.from)
	}
	return w.isRollback(m) || w.set.Trust.Covers(m.from, m.to)
}

// isChecked leaves out the moves to a revision that is not on trial.
func (w *walk) isChecked(m migration) bool { return !w.isDetour && !w.isUrgent(m) }

// largestStep returns how many users a migration should move at once, if it can be helped.
func (w *walk) largestStep(m migration) int64 {
	most := cmp.Or(w.set.LargestStep, costmodel.MaxUsers)
	if w.set.Ramp && w.isChecked(m) {
		most = min(most, max(1, 2*w.set.LastSteps[m.to]))
	}
	return most
}

// chooseStep returns a part of one of the migrations that passes now, and after which
// all the rest can finish. It is empty if there is none. leave is the Order's.
func (w *walk) chooseStep(all []migration, i int) (step migration, leave int64) {
	m, model, most := all[i], w.model(), w.largestStep(all[i])
	course, _ := costmodel.NewCourse(model, m.from, m.to) // the way has got this far with that model
	works := func(step migration) bool {
		rest := slices.Clone(all)
		rest[i] = m.without(step)
		return step.users() > 0 && course.Judge(0, step.users()).Admitted && w.finish(step.applyTo(model), rest) == nil
	}

	// The agent looks ahead too, but only as far as it can know the way.
	isPlain := i == 0 && len(m.tenants) == 0
	leaves := func(step migration) int64 {
		if isPlain {
			return usersOn(model, m.from) - m.unnamed
		}
		return usersOn(model, m.from) - step.users()
	}
	var planned migration
	if isPlain {
		users, _ := w.firstUnnamedStep(model, m) // finish has passed it
		planned = migration{from: m.from, to: m.to, unnamed: users}
		if len(w.spec.Steps) > 0 || planned.unnamed <= most {
			return planned, leaves(planned)
		}
	}

	movable := w.movable(m)
	room := bisect(0, min(most, movable.users())+1, func(users int64) bool { return course.Judge(0, users).Admitted })
	for ; room > 0; room /= 2 {
		if step := movable.fill(room); works(step) {
			return step, leaves(step)
		}
	}
	for _, step := range append(movable.singles(), planned) {
		if works(step) {
			return step, leaves(step)
		}
	}
	return migration{}, 0
}

// movable returns those of a migration who may move now. Tenants whose windows will
// close again come first, and then the heavier.
func (w *walk) movable(m migration) migration {
	var inWindow, atAnyTime []tenant
	isUrgent := w.isUrgent(m)
	for _, t := range m.tenants {
		if isOpen, hasWindow := w.set.Windows[t.name]; !hasWindow || isUrgent {
			atAnyTime = append(atAnyTime, t)
		} else if isOpen {
			inWindow = append(inWindow, t)
		}
	}
	slices.SortFunc(inWindow, heavierFirst)
	slices.SortFunc(atAnyTime, heavierFirst)
	m.tenants = append(inWindow, atAnyTime...)
	return m
}

// fill takes each tenant in turn that fits in some users, and unnamed users for the rest.
func (m migration) fill(room int64) migration {
	step := migration{from: m.from, to: m.to}
	for _, t := range m.tenants {
		if t.users <= room {
			step.tenants, room = append(step.tenants, t), room-t.users
		}
	}
	step.unnamed = min(m.unnamed, room)
	return step
}

// singles returns a step of one user or one tenant for each weight, lightest first.
func (m migration) singles() []migration {
	steps, seen := []migration{{from: m.from, to: m.to, unnamed: min(m.unnamed, 1)}}, map[int64]bool{}
	for _, t := range m.tenants {
		if !seen[t.users] {
			steps, seen[t.users] = append(steps, migration{from: m.from, to: m.to, tenants: []tenant{t}}), true
		}
	}
	slices.SortStableFunc(steps, func(a, b migration) int { return cmp.Compare(a.users(), b.users()) })
	return steps
}
