// Package costmodel decides what fits in a PolyPod's budget.
//
// It implements formulas 1 to 5 of "Migration in Blue-Green Deployments within
// a Fixed Cost" (Truyen et al., WOC'20, doi:10.1145/3429885.3429963), extended
// with a base size per version. It works on integers and does no I/O.
package costmodel

import (
	"errors"
	"fmt"
	"slices"
)

// The limits of a model. They keep every sum in this package inside an int64.
const (
	MaxVersions = 64
	MaxUsers    = 1_000_000
	// MaxAmount bounds a budget, and a version's size at any count: 32 PiB.
	MaxAmount = 1 << 55
)

// Resource is one of the two things a budget limits.
type Resource int

// The resources, in the order of their formulas.
const (
	CPU Resource = iota
	Memory
)

var resources = [...]Resource{CPU, Memory}

func (r Resource) String() string {
	if r == CPU {
		return "cpu"
	}
	return "memory"
}

// Formula returns the number of the paper's formula that bounds r.
func (r Resource) Formula() int { return 3 + int(r) }

// Resources is an amount of each resource.
type Resources struct {
	MilliCPU    int64
	MemoryBytes int64
}

// Of returns the amount of r.
func (a Resources) Of(r Resource) int64 {
	if r == CPU {
		return a.MilliCPU
	}
	return a.MemoryBytes
}

// Plus returns a + b.
func (a Resources) Plus(b Resources) Resources {
	return Resources{a.MilliCPU + b.MilliCPU, a.MemoryBytes + b.MemoryBytes}
}

// Minus returns a − b.
func (a Resources) Minus(b Resources) Resources {
	return Resources{a.MilliCPU - b.MilliCPU, a.MemoryBytes - b.MemoryBytes}
}

// Max returns the larger amount of each resource.
func (a Resources) Max(b Resources) Resources {
	return Resources{max(a.MilliCPU, b.MilliCPU), max(a.MemoryBytes, b.MemoryBytes)}
}

// Exceeds reports whether a has more than b of either resource.
func (a Resources) Exceeds(b Resources) bool { return a.Max(b) != b }

// Min returns the smaller amount of each resource.
func (a Resources) Min(b Resources) Resources {
	return Resources{min(a.MilliCPU, b.MilliCPU), min(a.MemoryBytes, b.MemoryBytes)}
}

// Resize is how a version changes size.
type Resize int

const (
	// InPlace changes the limits of the running container: the paper's s=1.
	InPlace Resize = iota
	// Restart runs a replacement beside the old Pod: the paper's s=2.
	Restart
)

// Version is one version of the application.
type Version struct {
	Name    string
	Base    Resources // what it needs with no users
	PerUser Resources // the paper's R_i
	Users   int64     // the paper's T_i
	// Held is what the version occupies now, which exceeds its size while a
	// shrink is deferred. Admission charges the larger of the two. Plans and
	// look-ahead assume that it will be given back.
	Held Resources
	// Garbage is memory, in bytes, that the version uses beyond its size. It is
	// no room for users who come back, so in place they are charged on top of
	// it. Like Held, it is assumed to be given back in the end.
	Garbage int64
}

// Size returns the version's size with the given number of users.
func (v Version) Size(users int64) Resources {
	return Resources{
		MilliCPU:    v.Base.MilliCPU + v.PerUser.MilliCPU*users,
		MemoryBytes: v.Base.MemoryBytes + v.PerUser.MemoryBytes*users,
	}
}

// Largest returns the version's size with the most users that it could have, if
// it had all that is available to itself.
func (v Version) Largest(available Resources) Resources {
	users := v.mostUsers()
	for _, r := range resources {
		if per := v.PerUser.Of(r); per > 0 {
			users = min(users, max(0, available.Of(r)-1-v.Base.Of(r))/per)
		}
	}
	return v.Size(users)
}

// need returns what the running version takes to serve the given users.
func (v Version) need(users int64) Resources {
	return v.Size(users).Plus(Resources{MemoryBytes: v.Garbage})
}

// occupied is what the version takes of the budget as it stands.
func (v Version) occupied() Resources { return v.need(v.Users).Max(v.Held) }

// PolyPod is a budget and the versions that share it.
type PolyPod struct {
	// Budget is the paper's R. A resource whose budget is zero is not limited,
	// and nothing may cost any of it.
	Budget       Resources
	SharedMemory int64 // the paper's M_P\s, in bytes
	Resize       Resize
	Versions     []Version
	// Retired is held by containers that belong to none of the versions.
	Retired Resources
}

// Available returns what the versions may share: the budget less SharedMemory.
func (p PolyPod) Available() Resources {
	return p.Budget.Minus(Resources{MemoryBytes: p.SharedMemory})
}

// Validate reports whether p is within the package's limits. Every function
// that returns an error calls it.
func (p PolyPod) Validate() error {
	if len(p.Versions) > MaxVersions {
		return fmt.Errorf("%d versions exceed the limit of %d", len(p.Versions), MaxVersions)
	}
	if p.Resize != InPlace && p.Resize != Restart {
		return fmt.Errorf("unknown resize mode %d", p.Resize)
	}
	if !inRange(p.Budget) || !inRange(p.Retired) || p.SharedMemory < 0 || p.SharedMemory > p.Budget.MemoryBytes {
		return errors.New("the budget or the shared memory is out of range")
	}
	var users int64
	for i, v := range p.Versions {
		if p.index(v.Name) != i {
			return fmt.Errorf("version %q appears twice", v.Name)
		}
		if users += v.Users; v.Users < 0 || v.Users > MaxUsers || users > MaxUsers {
			return fmt.Errorf("version %q: users must be 0 or more, and %d at most in all", v.Name, MaxUsers)
		}
		if err := p.validateSizes(v); err != nil {
			return fmt.Errorf("version %q: %w", v.Name, err)
		}
	}
	for _, v := range p.Versions {
		if users > v.mostUsers() {
			return fmt.Errorf("version %q: its size with all %d users would overflow", v.Name, users)
		}
	}
	return nil
}

func (p PolyPod) validateSizes(v Version) error {
	if !inRange(v.Base) || !inRange(v.PerUser) || !inRange(v.Held) || !inRange(Resources{MemoryBytes: v.Garbage}) {
		return errors.New("a size is negative or too large")
	}
	for _, r := range resources {
		if p.Budget.Of(r) == 0 && v.Size(1).Of(r) > 0 {
			return fmt.Errorf("it costs %s, which the budget does not give", r)
		}
	}
	return nil
}

func inRange(a Resources) bool {
	return min(a.MilliCPU, a.MemoryBytes) >= 0 && max(a.MilliCPU, a.MemoryBytes) <= MaxAmount
}

// mostUsers is the largest count at which the size stays within MaxAmount.
func (v Version) mostUsers() int64 {
	most := int64(MaxUsers)
	for _, r := range resources {
		if per := v.PerUser.Of(r); per > 0 {
			most = min(most, (MaxAmount-v.Base.Of(r))/per)
		}
	}
	return most
}

// index returns the position of the named version, or -1.
func (p PolyPod) index(name string) int {
	return slices.IndexFunc(p.Versions, func(v Version) bool { return v.Name == name })
}

// clone returns a copy whose versions can be changed.
func (p PolyPod) clone() PolyPod {
	p.Versions = slices.Clone(p.Versions)
	return p
}

// settled returns p as it will be once everything held has been given back.
func (p PolyPod) settled() PolyPod {
	p = p.clone()
	p.Retired = Resources{}
	for i := range p.Versions {
		p.Versions[i].Held, p.Versions[i].Garbage = Resources{}, 0
	}
	return p
}
