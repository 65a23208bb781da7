package costmodel

import (
	"errors"
	"slices"
)

// CapacityQuery restricts the plans that Capacity considers.
type CapacityQuery struct {
	From, To string
	// StepSize, if set, is the size of every step but the last.
	StepSize int64
	// MaxSteps, if set, bounds the number of steps.
	MaxSteps int64
}

// Capacity solves formula 5: the most users that From can hold and still move
// to an empty To. The other versions keep their users. It returns their plan,
// whose Users is zero if not even one user can move.
func Capacity(p PolyPod, q CapacityQuery) (Plan, error) {
	if q.StepSize < 0 || q.MaxSteps < 0 {
		return Plan{}, errors.New("the step size and the number of steps cannot be negative")
	}
	start, err := p.settled().pair(q.From, q.To)
	if err != nil {
		return Plan{}, err
	}
	others := p.users() - start.a.Users - start.b.Users
	start.b.Users = 0
	m := Migration{StepSize: q.StepSize}
	most := min(MaxUsers-others, start.a.mostUsers(), start.b.mostUsers())
	start.a.Users = largest(1, most, func(users int64) bool {
		at := start
		at.a.Users = users
		return m.possible(at, users, q.MaxSteps)
	})
	plan := Plan{Users: start.a.Users, start: start}
	m.follow(start, plan.Users, plan.add)
	return plan, nil
}

func (p PolyPod) users() int64 {
	var n int64
	for _, v := range p.Versions {
		n += v.Users
	}
	return n
}

// Room is how much freedom one version has left.
type Room struct {
	// Partner is the version that its users are expected to move to: the next
	// one, or for the last the one before. It is empty for a lone version,
	// whose partner is taken to be a future version of the same size.
	Partner string
	// Slots is how many users can be added while it can still be emptied into
	// its partner, and its partner into it.
	Slots int64
	// LargestStep is the largest step to the partner that Admit passes now.
	LargestStep int64
}

// Rooms returns the Room of each version. If reserveStep is set, the slots
// also keep the room that AdmitReserve asks for.
func Rooms(p PolyPod, reserveStep int64) ([]Room, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	rooms := make([]Room, len(p.Versions))
	for i, v := range p.Versions {
		q, partner := p.withPartner(i)
		later := q.settled().pairAt(i, partner)
		most := MaxUsers - p.users()
		for _, other := range p.Versions {
			most = min(most, other.mostUsers()-p.users())
		}
		rooms[i] = Room{
			Partner: q.Versions[partner].Name,
			Slots: largest(1, most, func(extra int64) bool {
				at := later
				at.a.Users += extra
				return at.reaches(at.a.Users) && at.reversed().reaches(at.b.Users) && p.admitsUsers(i, at.a.Users, reserveStep)
			}),
		}
		if len(p.Versions) > 1 && v.Users > 0 {
			rooms[i].LargestStep = largestStep(q.pairAt(i, partner), later, v.Users)
		}
	}
	return rooms, nil
}

// AdmitReserve judges the room that is left for a step of n users, once the
// named version has gained some. Each version with users must be able to move
// n of them, or all if it has fewer, to its partner (see Room), by formulas 3
// and 4. The verdict is that of a step that is refused, if there is one, and
// otherwise of the named version's.
func AdmitReserve(p PolyPod, version string, n int64) (Verdict, error) {
	if err := p.Validate(); err != nil {
		return Verdict{}, err
	}
	i := p.index(version)
	if i < 0 {
		return Verdict{}, p.unknownVersion(version)
	}
	return p.settled().admitReserve(i, max(0, n)), nil
}

func (p PolyPod) admitReserve(i int, n int64) Verdict {
	step := func(from int) Verdict {
		q, partner := p.withPartner(from)
		m := q.pairAt(from, partner)
		return m.judge(min(n, m.a.Users))
	}
	v := step(i)
	for from := 0; v.Admitted && from < len(p.Versions); from++ {
		if other := step(from); p.Versions[from].Users > 0 && !other.Admitted {
			return other
		}
	}
	return v
}

// withPartner returns the index of version i's partner, adding one if needed.
func (p PolyPod) withPartner(i int) (PolyPod, int) {
	switch v := p.Versions[i]; {
	case len(p.Versions) == 1:
		p.Versions = append(slices.Clip(p.Versions), Version{Base: v.Base, PerUser: v.PerUser})
		return p, 1
	case i == len(p.Versions)-1:
		return p, i - 1
	default:
		return p, i + 1
	}
}

// admitsUsers reports whether version i may be given a larger count.
func (p PolyPod) admitsUsers(i int, users, reserveStep int64) bool {
	after := p.settled()
	after.Versions[i].Users = users
	return admitChange(p, after).Admitted && (reserveStep <= 0 || after.admitReserve(i, reserveStep).Admitted)
}
