package ledger

import (
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
)

// This file puts a ledger in the terms of the cost model, for admission.

// Model returns the cost model, with all that is held or reserved.
func (l *Ledger) Model() costmodel.PolyPod {
	m := convert.ToCostModel(l.spec, l.record.Users)
	m.Retired = l.unowned()
	for i := range l.Accounts {
		m.Versions[i].Held, m.Versions[i].Garbage = l.Accounts[i].Allocated().Min(mostHeld), l.Accounts[i].Garbage
	}
	return m
}

// SettledModel is Model once each version has its size, which for one that has retired is its last.
func (l *Ledger) SettledModel() costmodel.PolyPod {
	m := convert.ToCostModel(l.spec, l.record.Users)
	for i, a := range l.Accounts {
		m.Versions[i].Held = a.Desired
	}
	return m
}

// StepModel is Model for judging a step. The step supersedes any replacement
// that its two versions await, and needs none for a destination that has the
// size already, as it does when a step is rolled back before the old Pod goes.
func (l *Ledger) StepModel(step costmodel.Step) costmodel.PolyPod {
	m := l.Model()
	for i, a := range l.Accounts {
		v := &m.Versions[i]
		if a.Name == step.From || a.Name == step.To {
			v.Held = a.live
		}
		if a.Name == step.To && a.hasOutdated(v.Size(v.Users+step.Users)) {
			v.Held = costmodel.Resources{}
		}
	}
	return m
}

// IsWayBack reports whether a step of a measured PolyPod takes users back to an older version that has served, and that
// still holds all it will need. Such a step is admitted even over budget.
func (l *Ledger) IsWayBack(step costmodel.Step) bool {
	usage, needs := l.record.Usage, convert.Sizing(Version(l.spec, step.To)).Size(l.record.Users[step.To]+step.Users)
	return usage.IsOlder(step.To, step.From) && usage.Version(step.To).HasServed() && !needs.Exceeds(l.Account(step.To).live)
}

// ChangeModel is Model for judging any other change. One that takes a version
// back to the size that its Pod still has calls off its replacement, and needs no room.
// But a shrink cannot be called off while another replacement waits for the room that it frees.
func (l *Ledger) ChangeModel(after costmodel.PolyPod) costmodel.PolyPod {
	calledOff := map[string]costmodel.Version{}
	for _, v := range after.Versions {
		if _, keepsLastSize := l.record.LastSizes[v.Name]; keepsLastSize && v.Users == 0 {
			continue // it is not taken back to any other
		}
		if a := l.Account(v.Name); a != nil && a.hasOutdated(v.Size(v.Users)) && Target(l.record, a.Instances[0]) == a.live {
			calledOff[v.Name] = v
		}
	}
	isRoomAwaited := false
	for i := range l.Accounts {
		a := &l.Accounts[i]
		if _, isCalledOff := calledOff[a.Name]; !isCalledOff && a.needsInstance && l.surge(a).Exceeds(l.Available) {
			isRoomAwaited = true
		}
	}
	m := l.Model()
	for i, a := range l.Accounts {
		if v, isCalledOff := calledOff[a.Name]; isCalledOff && (!isRoomAwaited || !a.live.Exceeds(a.Desired)) {
			m.Versions[i] = v
		}
	}
	return m
}

// hasOutdated reports whether its one instance awaits a replacement, and holds just size.
func (a *Account) hasOutdated(size costmodel.Resources) bool {
	return len(a.Instances) == 1 && a.needsInstance && a.live == size
}

// IsOutgrownBy reports whether any version that exists would become larger than
// both its size and what it holds.
func (l *Ledger) IsOutgrownBy(after costmodel.PolyPod) bool {
	for _, v := range after.Versions {
		if a := l.Account(v.Name); a != nil && v.Size(v.Users).Exceeds(a.Desired.Max(a.live)) {
			return true
		}
	}
	return false
}
