package costmodel

import (
	"errors"
	"fmt"
	"strings"
)

// pair is a PolyPod as one migration sees it: a source, a destination, and
// what the other versions leave them.
type pair struct {
	a, b    Version
	restart bool
	// room is the right-hand side of formulas 3 and 4.
	room    Resources
	limited [len(resources)]bool
}

func (p PolyPod) pair(from, to string) (pair, error) {
	if err := p.Validate(); err != nil {
		return pair{}, err
	}
	for _, name := range []string{from, to} {
		if p.index(name) < 0 {
			return pair{}, p.unknownVersion(name)
		}
	}
	if from == to {
		return pair{}, errors.New("the source and the destination are the same version; name two different ones")
	}
	return p.pairAt(p.index(from), p.index(to)), nil
}

func (p PolyPod) unknownVersion(name string) error {
	names := make([]string, len(p.Versions))
	for i, v := range p.Versions {
		names[i] = v.Name
	}
	return fmt.Errorf("unknown version %q; use one of: %s", name, strings.Join(names, ", "))
}

func (p PolyPod) pairAt(from, to int) pair {
	m := pair{a: p.Versions[from], b: p.Versions[to], restart: p.Resize == Restart, room: p.Available().Minus(p.Retired)}
	for i, v := range p.Versions {
		if i != from && i != to {
			m.room = m.room.Minus(v.occupied())
		}
	}
	for _, r := range resources {
		m.limited[r] = p.Budget.Of(r) > 0
	}
	return m
}

// cost returns formulas 1 and 2 for moving n users.
func (m *pair) cost(n int64) (up, down Resources) {
	grown, shrunk := m.b.Size(m.b.Users+n), m.a.Size(m.a.Users-n)
	if m.restart {
		return m.a.occupied().Plus(m.b.occupied()).Plus(grown), m.a.occupied().Plus(shrunk).Plus(grown)
	}
	grown = m.b.need(m.b.Users + n).Max(m.b.Held)
	return m.a.occupied().Plus(grown), shrunk.Plus(grown)
}

// judge applies formulas 3 and 4 to moving n users.
func (m *pair) judge(n int64) Verdict {
	up, down := m.cost(n)
	return judge(up.Max(down), m.room, m.limited)
}

// passes is judge without the figures.
func (m *pair) passes(n int64) bool {
	up, down := m.cost(n)
	peak := up.Max(down)
	return (!m.limited[CPU] || peak.MilliCPU < m.room.MilliCPU) &&
		(!m.limited[Memory] || peak.MemoryBytes < m.room.MemoryBytes)
}

// after returns the pair once n users have moved.
func (m pair) after(n int64) pair {
	m.a.Users -= n
	m.b.Users += n
	return m
}

// reversed returns the pair for moving the other way.
func (m pair) reversed() pair {
	m.a, m.b = m.b, m.a
	return m
}

// span is the step sizes lo to hi, inclusive. It is empty if lo > hi.
type span struct{ lo, hi int64 }

func (s span) empty() bool      { return s.lo > s.hi }
func (s span) has(n int64) bool { return s.lo <= n && n <= s.hi }

// keep narrows s to the n for which fixed + slope·n < room.
func (s *span) keep(fixed, slope, room int64) {
	slack := room - 1 - fixed
	switch {
	case slope < 0 && slack < 0:
		s.lo = max(s.lo, (slack+slope+1)/slope)
	case slack < 0:
		s.hi = 0
	case slope > 0:
		s.hi = min(s.hi, slack/slope)
	}
}

// admitted returns the steps of up to most users that pass formulas 3 and 4.
// Each formula is linear in the step, so they form an interval. Under Restart
// it need not start at 1: moving more users can make scaling down cheaper.
func (m *pair) admitted(most int64) span {
	s := span{1, most}
	source, destination := m.a.occupied(), m.b.occupied()
	sizeA, sizeB, needB := m.a.Size(m.a.Users), m.b.Size(m.b.Users), m.b.need(m.b.Users)
	for _, r := range resources {
		if !m.limited[r] {
			continue
		}
		perA, perB, room := m.a.PerUser.Of(r), m.b.PerUser.Of(r), m.room.Of(r)
		if m.restart {
			s.keep(source.Of(r)+destination.Of(r)+sizeB.Of(r), perB, room)
			s.keep(source.Of(r)+sizeA.Of(r)+sizeB.Of(r), perB-perA, room)
		} else { // scaling down never costs more than scaling up
			s.keep(source.Of(r)+needB.Of(r), perB, room)
			s.keep(source.Of(r)+destination.Of(r), 0, room)
		}
	}
	return s
}

// lastStop returns how many of total users may have moved, at most, when the
// final step starts. It is negative if no final step is admitted.
func (m *pair) lastStop(total int64) int64 {
	// A step and its reverse cost the same.
	end := m.after(total).reversed()
	back := end.admitted(total)
	if back.empty() {
		return -1
	}
	return total - back.lo
}

// walk moves total users in the fewest steps, passing each to yield, and
// reports whether it got there. It gives up when yield returns false.
//
// Write a step as going from x users moved to y. Every constraint is one of
// three kinds. Most say y ≤ f(x) with f non-decreasing, where going further
// never hurts. Under Restart, scaling down to a cheaper version sets a least y
// that falls as x grows, so only the first step can miss it; and scaling up to
// a dearer version sets a greatest x that falls as y grows, so the final step
// feels it most. Taking the largest step that stays at or before lastStop
// therefore keeps level with, or ahead of, every other plan.
func (m pair) walk(total int64, yield func(n int64) bool) bool {
	stop := m.lastStop(total)
	for moved := int64(0); moved < total; {
		s := m.admitted(total - moved)
		n := total - moved
		if !s.has(n) {
			n = min(s.hi, stop-moved)
		}
		if !s.has(n) || !yield(n) {
			return false
		}
		m.a.Users -= n
		m.b.Users += n
		moved += n
	}
	return true
}

// reaches reports whether any plan moves total users, in constant time.
//
// Only walk's first step has a least size, so after it a step of 1 passes
// wherever any step does, which includes lastStop. The cost of a step of 1 is
// linear in its position: if it passes at both ends, it passes all the way.
func (m pair) reaches(total int64) bool {
	var first int64
	if m.walk(total, func(n int64) bool {
		first = n
		return n == total
	}) {
		return true
	}
	next := m.after(first)
	return first > 0 && next.passes(1)
}

// largest returns the greatest n in [lo, hi] for which ok holds, or lo-1.
// ok must hold up to some n and never after.
func largest(lo, hi int64, ok func(n int64) bool) int64 {
	for lo <= hi {
		if mid := lo + (hi-lo)/2; ok(mid) {
			lo = mid + 1
		} else {
			hi = mid - 1
		}
	}
	return lo - 1
}
