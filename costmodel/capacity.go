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
// also keep room for a step of that many users.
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
				return p.admitsUsers(i, at.a.Users) && at.holdsStep(reserveStep) &&
					at.reaches(at.a.Users) && at.reversed().reaches(at.b.Users)
			}),
		}
		if len(p.Versions) > 1 && v.Users > 0 {
			rooms[i].LargestStep = largestStep(q.pairAt(i, partner), later, v.Users)
		}
	}
	return rooms, nil
}

// AdmitReserve judges a step of n users, or of all if there are fewer, from
// the named version to its partner (see Room), by formulas 3 and 4.
func AdmitReserve(p PolyPod, version string, n int64) (Verdict, error) {
	if err := p.Validate(); err != nil {
		return Verdict{}, err
	}
	i := p.index(version)
	if i < 0 {
		return Verdict{}, p.unknownVersion(version)
	}
	q, partner := p.withPartner(i)
	m := q.settled().pairAt(i, partner)
	return m.judge(max(0, min(n, m.a.Users))), nil
}

func (m *pair) holdsStep(n int64) bool { return n <= 0 || m.passes(min(n, m.a.Users)) }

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

func (p PolyPod) admitsUsers(i int, users int64) bool {
	after := p.clone()
	after.Versions[i].Users = users
	return admitChange(p, after).Admitted
}
