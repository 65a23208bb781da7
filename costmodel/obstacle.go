package costmodel

// obstacle explains a migration that follow could not finish.
func (m Migration) obstacle(start pair, total int64) *Obstacle {
	o := m.blockedStep(start, total)
	o.FewerUsers = m.fewerUsers(start, total)
	o.MoreBudget = m.moreBudget(start, total)
	return o
}

// blockedStep finds a refused step that shows why the migration fails.
func (m Migration) blockedStep(start pair, total int64) *Obstacle {
	var moved int64
	var steps int
	count := func(n int64) bool {
		moved += n
		steps++
		return true
	}
	m.follow(start, total, count)

	var n int64
	switch at := start.after(moved); {
	case m.fixed():
		n = m.size(steps, total-moved)
	case !at.passes(1):
		n = 1
	case start.lastStop(total) < 0:
		// No final step passes; show the smallest.
		moved, n = total-1, 1
	default:
		// Small steps pass but lead nowhere, and finishing at once does not pass.
		n = total - moved
	}
	at := start.after(moved)
	return &Obstacle{Verdict: at.judge(n), Moved: moved, Users: n}
}

// fewerUsers returns how many users the source must lose: first those who
// would have stayed, then the last to move. Taking a user out of a plan makes
// no step dearer, so bisection applies.
func (m Migration) fewerUsers(start pair, total int64) int64 {
	keep := largest(1, start.a.Users-1, func(users int64) bool {
		at := start
		at.a.Users = users
		return m.possible(at, min(total, users), 0)
	})
	if keep < 1 {
		return 0
	}
	return start.a.Users - keep
}

// moreBudget finds the least CPU that is enough with memory to spare, then
// the least memory that is enough with that CPU.
func (m Migration) moreBudget(start pair, total int64) Resources {
	// No step costs more than two of each version at its largest.
	most := start.a.Size(start.a.Users).Plus(start.b.Size(start.b.Users + total))
	more := most.Plus(most).Plus(Resources{1, 1}).Minus(start.room).Max(Resources{})
	if !start.limited[CPU] {
		more.MilliCPU = 0
	}
	if !start.limited[Memory] {
		more.MemoryBytes = 0
	}
	for _, amount := range []*int64{&more.MilliCPU, &more.MemoryBytes} {
		*amount = 1 + largest(0, *amount-1, func(try int64) bool {
			*amount = try
			at := start
			at.room = at.room.Plus(more)
			return !m.possible(at, total, 0)
		})
	}
	return more
}
