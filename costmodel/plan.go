package costmodel

import (
	"errors"
	"fmt"
	"iter"
)

// Migration asks for a plan.
type Migration struct {
	From, To string
	// Users is how many to move. Zero means the sum of Steps if they are
	// given, and otherwise all that From has.
	Users int64
	// StepSize, if set, is the size of every step but the last.
	StepSize int64
	// Steps, if set, are the sizes to check, in order.
	Steps []int64
}

// Run is a number of consecutive steps of one size.
type Run struct{ Users, Count int64 }

// Plan is a sequence of admitted steps, or the reason why there is none.
type Plan struct {
	// Users is how many the migration moves.
	Users int64
	// Runs is empty if the plan is not feasible.
	Runs []Run
	// Obstacle is nil if the plan is feasible.
	Obstacle *Obstacle

	start pair
}

// Obstacle says where a migration sticks and what would free it. Either
// remedy is enough alone.
type Obstacle struct {
	// Verdict refuses a step of Users after Moved users have gone.
	Verdict      Verdict
	Moved, Users int64
	// FewerUsers is how many users the source would have to lose first; zero
	// if no number would do.
	FewerUsers int64
	// MoreBudget is an increase of the budget that is enough, and from which
	// nothing can be taken.
	MoreBudget Resources
}

// Feasible reports whether the migration can be done.
func (p Plan) Feasible() bool { return p.Obstacle == nil }

// Len returns the number of steps.
func (p Plan) Len() int64 {
	var n int64
	for _, run := range p.Runs {
		n += run.Count
	}
	return n
}

// Steps yields the size and the verdict of each step, in order.
func (p Plan) Steps() iter.Seq2[int64, Verdict] {
	return func(yield func(int64, Verdict) bool) {
		m := p.start
		for _, run := range p.Runs {
			for range run.Count {
				if !yield(run.Users, m.judge(run.Users)) {
					return
				}
				m = m.after(run.Users)
			}
		}
	}
}

// Restarts returns how often the source must be restarted, at the worst, if it gives back
// no memory by itself. It then holds the size that it had at its last start.
func (p Plan) Restarts() (restarts int64) {
	m := p.start
	if m.restart || !m.limited[Memory] {
		return 0
	}
	held := m.a.Size(m.a.Users).MemoryBytes
	for users := range p.Steps() {
		if held+m.b.Size(m.b.Users+users).MemoryBytes >= m.room.MemoryBytes {
			restarts, held = restarts+1, m.a.Size(m.a.Users).MemoryBytes
		}
		m = m.after(users)
	}
	return restarts
}

// NewPlan plans a migration: in the fewest steps, unless it fixes their
// sizes. The time taken is proportional to the number of steps. It fails only
// on invalid input.
func NewPlan(p PolyPod, m Migration) (Plan, error) {
	start, total, err := m.begin(p)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Users: total, start: start}
	if !m.follow(start, total, plan.add) {
		plan.Runs, plan.Obstacle = nil, m.obstacle(start, total)
	}
	return plan, nil
}

// FirstStep returns the size of the first step of NewPlan's plan, or 0 if that has
// none. It takes constant time, unless the migration lists its steps.
func FirstStep(p PolyPod, m Migration) (users int64, _ error) {
	start, total, err := m.begin(p)
	if err == nil && total > 0 && m.possible(start, total, 0) {
		m.follow(start, total, func(n int64) bool { users = n; return false })
	}
	return users, err
}

// begin checks m against a PolyPod, and returns its two versions and how many users move.
func (m Migration) begin(p PolyPod) (start pair, total int64, err error) {
	if start, err = p.settled().pair(m.From, m.To); err == nil {
		total, err = m.total(start.a.Users)
	}
	return start, total, err
}

func (p *Plan) add(n int64) bool {
	if last := len(p.Runs) - 1; last >= 0 && p.Runs[last].Users == n {
		p.Runs[last].Count++
	} else {
		p.Runs = append(p.Runs, Run{Users: n, Count: 1})
	}
	return true
}

// total checks m against a source with the given users and returns how many move.
func (m Migration) total(users int64) (int64, error) {
	if m.Users < 0 || m.StepSize < 0 {
		return 0, errors.New("the users and the step size cannot be negative")
	}
	if m.StepSize > 0 && len(m.Steps) > 0 {
		return 0, errors.New("give a step size or a list of steps, not both")
	}
	var sum int64
	for i, n := range m.Steps {
		if n < 1 || n > MaxUsers {
			return 0, fmt.Errorf("step %d moves %d users; give 1 to %d", i+1, n, MaxUsers)
		}
		sum += n
	}
	if m.Users > 0 && sum > 0 && sum != m.Users {
		return 0, fmt.Errorf("the steps add up to %d users, not %d", sum, m.Users)
	}
	total := max(m.Users, sum)
	if total > users {
		return 0, fmt.Errorf("cannot move %d users: %q has %d", total, m.From, users)
	}
	if total == 0 {
		return users, nil
	}
	return total, nil
}

func (m Migration) fixed() bool { return m.StepSize > 0 || len(m.Steps) > 0 }

// follow moves total users in the way m asks, passing each admitted step to
// yield, and reports whether it got there.
func (m Migration) follow(at pair, total int64, yield func(n int64) bool) bool {
	if !m.fixed() {
		return at.walk(total, yield)
	}
	for i, left := 0, total; left > 0; i++ {
		n := m.size(i, left)
		if !at.passes(n) || !yield(n) {
			return false
		}
		at.a.Users -= n
		at.b.Users += n
		left -= n
	}
	return true
}

// size returns the fixed size of step i, with left users still to move.
func (m Migration) size(i int, left int64) int64 {
	if m.StepSize > 0 {
		return min(m.StepSize, left)
	}
	return min(m.Steps[i], left)
}

// possible reports whether follow succeeds within maxSteps; zero means any number.
func (m Migration) possible(at pair, total, maxSteps int64) bool {
	if size := min(m.StepSize, total); size > 0 {
		// The cost of equal steps is linear in their position, so the first
		// and the last of them speak for all.
		full, rest := total/size, total%size
		lastFull, end := at.after((full-1)*size), at.after(full*size)
		return (maxSteps == 0 || full+min(rest, 1) <= maxSteps) &&
			at.passes(size) && lastFull.passes(size) && (rest == 0 || end.passes(rest))
	}
	if !m.fixed() && (maxSteps == 0 || maxSteps >= total) {
		return at.reaches(total)
	}
	var steps int64
	return m.follow(at, total, func(int64) bool {
		steps++
		return maxSteps == 0 || steps <= maxSteps
	})
}
