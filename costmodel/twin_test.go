package costmodel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// The twin is the paper's formulas written out, and a search of every
// sequence of steps. It shares no arithmetic with the package.

func twinPasses(p PolyPod, a, b int, n int64) bool {
	for _, r := range resources {
		size := func(k int, users int64) int64 {
			return p.Versions[k].Base.Of(r) + p.Versions[k].PerUser.Of(r)*users
		}
		running := func(k int, users int64) int64 {
			return max(size(k, users)+Resources{MemoryBytes: p.Versions[k].Garbage}.Of(r), p.Versions[k].Held.Of(r))
		}
		now := func(k int) int64 { return running(k, p.Versions[k].Users) }
		ta, tb := p.Versions[a].Users, p.Versions[b].Users
		up := now(a) + running(b, tb+n)
		down := size(a, ta-n) + size(b, tb+n)
		if p.Resize == Restart {
			up = now(a) + size(b, tb+n) + now(b)
			down += now(a)
		}
		room := p.Budget.Of(r)
		if r == Memory {
			room -= p.SharedMemory
		}
		for k := range p.Versions {
			if k != a && k != b {
				room -= now(k)
			}
		}
		if p.Budget.Of(r) > 0 && max(up, down) >= room {
			return false
		}
	}
	return true
}

func moved(p PolyPod, a, b int, n int64) PolyPod {
	p = p.clone()
	p.Versions[a].Users -= n
	p.Versions[b].Users += n
	return p
}

// twinFewest returns the fewest steps that move total users, or -1.
func twinFewest(p PolyPod, a, b int, total int64) int64 {
	p = p.settled()
	fewest := slices.Repeat([]int64{-1}, int(total)+1)
	fewest[0] = 0
	for x := range total {
		at := moved(p, a, b, x)
		for y := x + 1; fewest[x] >= 0 && y <= total; y++ {
			if twinPasses(at, a, b, y-x) && (fewest[y] < 0 || fewest[x]+1 < fewest[y]) {
				fewest[y] = fewest[x] + 1
			}
		}
	}
	return fewest[total]
}

// twinFixed takes steps of the given sizes, over again if need be.
func twinFixed(p PolyPod, a, b int, total int64, sizes ...int64) bool {
	p = p.settled()
	for i := 0; total > 0; i++ {
		size := min(sizes[i%len(sizes)], total)
		if !twinPasses(p, a, b, size) {
			return false
		}
		p, total = moved(p, a, b, size), total-size
	}
	return true
}

func twinAdmits(p PolyPod, a, b int, n, total int64) bool {
	return twinPasses(p, a, b, n) && twinFewest(moved(p, a, b, n), a, b, total-n) >= 0
}

// randomPod returns a PolyPod whose budget is near what a migration from a to b needs.
func randomPod(rng *rand.Rand) (p PolyPod, a, b int) {
	amount := func(most int64) Resources { return Resources{rng.Int64N(most), rng.Int64N(most)} }
	p = PolyPod{Resize: Resize(rng.IntN(2)), SharedMemory: rng.Int64N(30)}
	for i := range 2 + rng.IntN(4) {
		p.Versions = append(p.Versions, Version{Name: fmt.Sprint("v", i), Base: amount(12), PerUser: amount(14), Users: rng.Int64N(4)})
	}
	order := rng.Perm(len(p.Versions))
	a, b = order[0], order[1]
	p.Versions[a].Users = 1 + rng.Int64N(20)
	if rng.IntN(3) == 0 { // under Restart, only a full destination calls for many steps
		p.Versions[b].Users = rng.Int64N(30)
	}
	if rng.IntN(4) == 0 {
		v := &p.Versions[rng.IntN(len(p.Versions))]
		v.Held, v.Garbage = v.Size(v.Users+rng.Int64N(3)), rng.Int64N(2)*rng.Int64N(20)
	}

	need := Resources{1, 1 + p.SharedMemory}
	for i, v := range p.Versions {
		if i != a && i != b {
			need = need.Plus(v.Size(v.Users))
		}
	}
	from, to := p.Versions[a], p.Versions[b]
	most := from.Size(from.Users).Max(to.Size(to.Users + from.Users))
	scale := func(n int64) int64 { return n * (90 + 70*int64(p.Resize) + rng.Int64N(80)) / 100 }
	p.Budget = need.Plus(Resources{scale(most.MilliCPU), scale(most.MemoryBytes)})
	return p, a, b
}

// forRandomPods runs check on seeded PolyPods; a failure names its seed.
func forRandomPods(t *testing.T, count uint64, check func(rng *rand.Rand, p PolyPod, a, b int) error) {
	t.Helper()
	for seed := range count {
		rng := rand.New(rand.NewPCG(seed, 0))
		p, a, b := randomPod(rng)
		if err := check(rng, p, a, b); err != nil {
			t.Fatalf("seed %d, v%d to v%d in %+v: %v", seed, a, b, p, err)
		}
	}
}

func TestPlansAgreeWithTwin(t *testing.T) {
	var feasible, infeasible int
	forRandomPods(t, 20_000, func(rng *rand.Rand, p PolyPod, a, b int) error {
		m := Migration{From: p.Versions[a].Name, To: p.Versions[b].Name, Users: p.Versions[a].Users}
		if rng.IntN(3) == 0 {
			m.Users = 1 + rng.Int64N(m.Users)
		}
		switch rng.IntN(4) {
		case 0:
			m.StepSize = 1 + rng.Int64N(5)
		case 1:
			for left := m.Users; left > 0; left -= m.Steps[len(m.Steps)-1] {
				m.Steps = append(m.Steps, 1+rng.Int64N(left))
			}
		}
		possible := func(p PolyPod, total int64) bool {
			if m.StepSize > 0 {
				return twinFixed(p, a, b, total, m.StepSize)
			} else if m.Steps != nil {
				return twinFixed(p, a, b, total, m.Steps...)
			}
			return twinFewest(p, a, b, total) >= 0
		}
		plan, err := NewPlan(p, m)
		if first, _ := FirstStep(p, m); first != append(plan.Runs, Run{})[0].Users {
			return fmt.Errorf("%+v: the first step has %d users, and the plan is %+v", m, first, plan.Runs)
		}
		if err != nil || plan.Feasible() != possible(p, m.Users) {
			return fmt.Errorf("%+v: feasible = %v, %v", m, plan.Feasible(), err)
		}
		if !plan.Feasible() {
			infeasible++
			return checkObstacle(p, a, b, m.Users, plan.Obstacle, possible)
		}
		feasible++
		if want := twinFewest(p, a, b, m.Users); !m.fixed() && plan.Len() != want {
			return fmt.Errorf("%d steps, want %d", plan.Len(), want)
		}
		at, left := p.settled(), m.Users
		for n := range plan.Steps() {
			v, err := Admit(at, Step{From: m.From, To: m.To, Users: n, Leave: p.Versions[a].Users - m.Users})
			if err != nil || !v.Admitted || !twinPasses(at, a, b, n) {
				return fmt.Errorf("step of %d in %v is refused: %+v, %v", n, plan.Runs, v, err)
			}
			at, left = moved(at, a, b, n), left-n
		}
		if left != 0 {
			return fmt.Errorf("%v leaves %d users", plan.Runs, left)
		}
		return nil
	})
	if min(feasible, infeasible) < 4000 {
		t.Errorf("the cases are lopsided: %d feasible, %d not", feasible, infeasible)
	}
}

func checkObstacle(p PolyPod, a, b int, total int64, o *Obstacle, possible func(PolyPod, int64) bool) error {
	if o.Verdict.Admitted || twinPasses(moved(p.settled(), a, b, o.Moved), a, b, o.Users) {
		return fmt.Errorf("the blocked step passes: %+v", o)
	}
	richer := func(more Resources) bool {
		q := p
		q.Budget = q.Budget.Plus(more)
		return possible(q, total)
	}
	if !richer(o.MoreBudget) ||
		o.MoreBudget.MilliCPU > 0 && richer(o.MoreBudget.Minus(Resources{MilliCPU: 1})) ||
		o.MoreBudget.MemoryBytes > 0 && richer(o.MoreBudget.Minus(Resources{MemoryBytes: 1})) {
		return fmt.Errorf("%+v is not the least budget that is enough", o.MoreBudget)
	}
	var want int64
	for fewer := p.Versions[a].Users - 1; fewer > 0; fewer-- {
		q := p.clone()
		if q.Versions[a].Users -= fewer; possible(q, min(total, q.Versions[a].Users)) {
			want = fewer
		}
	}
	if o.FewerUsers != want {
		return fmt.Errorf("FewerUsers = %d, want %d", o.FewerUsers, want)
	}
	return nil
}

func TestAdmissionAgreesWithTwin(t *testing.T) {
	var deadEnds int
	forRandomPods(t, 5000, func(_ *rand.Rand, p PolyPod, a, b int) error {
		from, to, total := p.Versions[a].Name, p.Versions[b].Name, p.Versions[a].Users
		var want []int64 // largest first
		for n := total; n > 0; n-- {
			if twinAdmits(p, a, b, n, total) {
				want = append(want, n)
			}
		}
		for n := int64(1); n <= total; n++ {
			v, err := Admit(p, Step{From: from, To: to, Users: n})
			if err != nil || v.Admitted != slices.Contains(want, n) || v.DeadEnd != (!v.Admitted && twinPasses(p, a, b, n)) {
				return fmt.Errorf("step of %d: %+v, %v; the twin admits %v", n, v, err, want)
			}
			if !v.Admitted && v.LargestStep != slices.Max(append(want, 0)) {
				return fmt.Errorf("LargestStep = %d; the twin admits %v", v.LargestStep, want)
			}
			if v.DeadEnd {
				deadEnds++
			}
		}
		options, more, err := Options(p, from, to, 100)
		var got []int64
		for _, o := range options {
			got = append(got, o.Step.Users)
		}
		if err != nil || more || !slices.Equal(got, want) {
			return fmt.Errorf("Options = %v, %v, %v; want %v", got, more, err, want)
		}
		return nil
	})
	if deadEnds < 1000 {
		t.Errorf("only %d dead ends were tried", deadEnds)
	}
}

func TestReverseOfAdmittedStepPasses(t *testing.T) {
	forRandomPods(t, 5000, func(_ *rand.Rand, p PolyPod, a, b int) error {
		from, to := p.Versions[a], p.Versions[b]
		for n := int64(1); n <= from.Users; n++ {
			if v, _ := Admit(p, Step{From: from.Name, To: to.Name, Users: n}); !v.Admitted {
				continue
			}
			back := Step{From: to.Name, To: from.Name, Users: n, Leave: to.Users}
			there := moved(p.settled(), a, b, n)
			if v, err := Admit(there, back); err != nil || !v.Admitted || !twinPasses(there, b, a, n) {
				return fmt.Errorf("the reverse of a step of %d: %+v, %v", n, v, err)
			}
		}
		return nil
	})
}

// TestLookAheadAgreesWithWalk covers plans too long for the twin, and budgets
// at the very edge, where the fewest steps are the most.
func TestLookAheadAgreesWithWalk(t *testing.T) {
	var long [2]int
	forRandomPods(t, 3000, func(rng *rand.Rand, p PolyPod, a, b int) error {
		p = p.settled()
		from, to := &p.Versions[a], &p.Versions[b]
		from.Users, to.Users = 1+rng.Int64N(500), rng.Int64N(2000)
		m, total := p.pairAt(a, b), 1+rng.Int64N(from.Users)
		m.limited = [2]bool{true, true}
		m.room = Resources{}
		m.room = Migration{}.moreBudget(m, total)
		for _, less := range []Resources{{}, {MilliCPU: 1}, {MemoryBytes: 1}} {
			at, steps := m, 0
			at.room = at.room.Minus(less)
			if walks := at.walk(total, func(int64) bool { steps++; return true }); walks != (less == Resources{}) {
				return fmt.Errorf("%d users with %+v less than the least budget: walk = %v", total, less, walks)
			} else if walks && steps > 20 {
				long[p.Resize]++
			}
		}
		return nil
	})
	if min(long[InPlace], long[Restart]) < 20 {
		t.Errorf("too few long plans were tried: %v", long)
	}
}

func TestCapacityAgreesWithTwin(t *testing.T) {
	const tried = 45
	forRandomPods(t, 600, func(rng *rand.Rand, p PolyPod, a, b int) error {
		q := CapacityQuery{From: p.Versions[a].Name, To: p.Versions[b].Name, StepSize: rng.Int64N(3), MaxSteps: rng.Int64N(4)}
		var want int64
		for users := int64(1); users <= tried; users++ {
			at := p.clone()
			at.Versions[a].Users, at.Versions[b].Users = users, 0
			steps := twinFewest(at, a, b, users)
			if q.StepSize > 0 {
				if steps = (users + q.StepSize - 1) / q.StepSize; !twinFixed(at, a, b, users, q.StepSize) {
					steps = -1
				}
			}
			if steps >= 0 && (q.MaxSteps == 0 || steps <= q.MaxSteps) {
				want = users
			}
		}
		if plan, err := Capacity(p, q); err != nil || min(plan.Users, tried) != want {
			return fmt.Errorf("%+v: %d users, %v; want %d", q, plan.Users, err, want)
		}
		return nil
	})
}

func TestSlotsAgreeWithTwin(t *testing.T) {
	const tried = 25
	forRandomPods(t, 1000, func(rng *rand.Rand, p PolyPod, a, _ int) error {
		reserve := rng.Int64N(4)
		rooms, err := Rooms(p, reserve)
		if err != nil {
			return err
		}
		b := p.index(rooms[a].Partner)
		var want int64
		for extra := int64(1); extra <= tried; extra++ {
			at := p.clone()
			at.Versions[a].Users += extra
			users := at.Versions[a].Users
			reserved := true
			for i, v := range at.Versions {
				if n := min(reserve, v.Users); n > 0 && !twinPasses(at.settled(), i, p.index(rooms[i].Partner), n) {
					reserved = false
				}
			}
			if v, err := AdmitReserve(at, at.Versions[a].Name, reserve); err != nil || reserve > 0 && v.Admitted != reserved {
				return fmt.Errorf("a reserve of %d with %d more users: %+v, %v", reserve, extra, v, err)
			}
			if v, _ := AdmitChange(p, at); v.Admitted && reserved &&
				twinFewest(at, a, b, users) >= 0 && twinFewest(at, b, a, at.Versions[b].Users) >= 0 {
				want = extra
			}
		}
		if min(rooms[a].Slots, tried) != want {
			return fmt.Errorf("reserve %d: %d slots, want %d", reserve, rooms[a].Slots, want)
		}
		return nil
	})
}

func TestCourseAgreesWithTwin(t *testing.T) {
	forRandomPods(t, 2000, func(rng *rand.Rand, p PolyPod, a, b int) error {
		course, err := NewCourse(p, p.Versions[a].Name, p.Versions[b].Name)
		if err != nil {
			return err
		}
		all := p.Versions[a].Users
		users := 1 + rng.Int64N(all)
		first, last := course.Positions(users)
		for x := range all - users + 1 {
			want := twinPasses(moved(p.settled(), a, b, x), a, b, users)
			if want != (first <= x && x <= last) || want != course.Judge(x, users).Admitted {
				return fmt.Errorf("whether a step of %d passes from %d is %v, and the positions are %d to %d", users, x, want, first, last)
			}
		}
		if first <= last && (first < 0 || last > all-users) {
			return fmt.Errorf("a step of %d has the positions %d to %d", users, first, last)
		}
		return nil
	})
}
