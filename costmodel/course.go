package costmodel

// Course is the way from one version to another, for a caller who chooses the steps.
// A position on it is the number of users who have moved. Like a plan, it assumes that
// whatever is held will be given back.
type Course struct{ start pair }

// NewCourse fails only on invalid input.
func NewCourse(p PolyPod, from, to string) (Course, error) {
	start, err := p.settled().pair(from, to)
	return Course{start}, err
}

// Judge applies formulas 3 and 4 to a step of some users from a position.
func (c Course) Judge(position, users int64) Verdict {
	at := c.start.after(position)
	return at.judge(users)
}

// Positions returns those from which a step of some users passes. Each formula is linear
// in the position, so they form an interval. There are none if first > last.
func (c Course) Positions(users int64) (first, last int64) {
	m, next := c.start, c.start.after(1)
	up, down := m.cost(users)
	nextUp, nextDown := next.cost(users)
	s := span{1, m.a.Users - users + 1} // a span counts from 1
	for _, r := range resources {
		if !m.limited[r] {
			continue
		}
		for _, cost := range [][2]int64{{up.Of(r), nextUp.Of(r)}, {down.Of(r), nextDown.Of(r)}} {
			slope := cost[1] - cost[0]
			s.keep(cost[0]-slope, slope, m.room.Of(r))
		}
	}
	return s.lo - 1, s.hi - 1
}
