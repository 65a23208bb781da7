package costmodel

import "errors"

// Option is a step that Admit passes, with the default target.
type Option struct {
	Step    Step
	Verdict Verdict
}

// Options lists up to limit steps that Admit passes. An empty from or to
// stands for any version. If there are more, it reports so and shares the
// limit among the pairs of versions, giving each its largest step first and
// then sizes spread evenly down to its smallest.
func Options(p PolyPod, from, to string, limit int) (options []Option, more bool, err error) {
	if err := p.Validate(); err != nil {
		return nil, false, err
	}
	if limit < 1 {
		return nil, false, errors.New("the limit must be 1 or more")
	}
	for _, name := range []string{from, to} {
		if name != "" && p.index(name) < 0 {
			return nil, false, p.unknownVersion(name)
		}
	}
	var menus []menu
	settled := p.settled()
	for i, a := range p.Versions {
		for j, b := range p.Versions {
			if i != j && (from == "" || from == a.Name) && (to == "" || to == b.Name) {
				menus = append(menus, newMenu(p.pairAt(i, j), settled.pairAt(i, j)))
			}
		}
	}
	for i, quota := range shareOut(menus, limit) {
		m := menus[i]
		more = more || quota < m.len()
		for k := range quota {
			n := m.at(k * (m.len() - 1) / max(1, quota-1))
			options = append(options, Option{Step{From: m.now.a.Name, To: m.now.b.Name, Users: n}, m.now.judge(n)})
		}
	}
	return options, more, nil
}

// menu is the admitted steps between two versions: an interval of steps that
// leave a plan for the rest, and perhaps the one that moves everybody.
type menu struct {
	now     pair
	all     bool
	partial span
}

func newMenu(now, later pair) menu {
	total := now.a.Users
	s := now.admitted(total)
	m := menu{now: now, all: s.has(total), partial: span{s.lo, min(s.hi, later.lastStop(total))}}
	if !m.partial.empty() {
		m.partial.lo = 1 + largest(m.partial.lo, m.partial.hi, func(n int64) bool {
			return !later.after(n).reaches(total - n)
		})
	}
	return m
}

func (m menu) len() int64 {
	n := max(0, m.partial.hi-m.partial.lo+1)
	if m.all {
		n++
	}
	return n
}

// at returns the k-th largest step, counting from 0.
func (m menu) at(k int64) int64 {
	switch {
	case !m.all:
		return m.partial.hi - k
	case k == 0:
		return m.now.a.Users
	default:
		return m.partial.hi - (k - 1)
	}
}

// shareOut deals limit places to the menus in turn.
func shareOut(menus []menu, limit int) []int64 {
	quotas := make([]int64, len(menus))
	for dealt := true; dealt; {
		dealt = false
		for i, m := range menus {
			if limit > 0 && quotas[i] < m.len() {
				quotas[i]++
				limit--
				dealt = true
			}
		}
	}
	return quotas
}
