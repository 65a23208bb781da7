// Package lending decides how much CPU each member of a PolyPod may use beyond
// its size. Amounts are in millicores. It does no I/O and reads no clock.
//
// CPU weights cannot do this: a parent's quota goes to whoever spends it first.
// So a borrower's quota leaves out a reserve for each other member, a little
// more than that member was measured to use. A lender that wakes up runs on
// its reserve, which is seen, and the next decision reserves its whole size.
//
// Loans are made before they are asked for, since a burst is over before it
// could be measured. Idle members are thus all offered the same idle CPU. If
// several take it at once, the parent's quota holds them until the next
// decision divides it.
package lending

import (
	"math"
	"slices"
)

// minReserve is kept for a member that uses nothing, so that it can show when
// it needs more.
const minReserve = 20

// Member is one container that holds a part of the budget.
type Member struct {
	// Size is what it is guaranteed.
	Size int64
	// Shares is set if it lends and borrows. Otherwise it keeps just its size.
	Shares bool
	// Use is nil if it has not been measured, as when it is starting.
	Use *Use
}

// Use is what a cgroup did between two readings.
type Use struct {
	MilliCPU int64
	// Throttled is set if it ran into its own quota.
	Throttled bool
}

// demand returns what m is expected to use until the next decision. While the
// parent is throttled, what a busy member got says little about what it wants.
func (m Member) demand(parentThrottled bool) int64 {
	switch {
	case !m.Shares:
		return m.Size
	case m.Use == nil || m.Use.Throttled:
		return math.MaxInt64
	}
	demand := m.Use.MilliCPU*3/2 + minReserve
	if parentThrottled && m.Use.MilliCPU >= minReserve/2 {
		return max(demand, m.Size)
	}
	return demand
}

// Quotas returns each member's quota: never less than its size, and with a
// loan never more than the budget. parentThrottled says whether the members
// together ran into the budget.
func Quotas(budget int64, parentThrottled bool, members []Member) []int64 {
	idle := budget
	reserves, wants := make([]int64, len(members)), make([]int64, len(members))
	for i, m := range members {
		demand := m.demand(parentThrottled)
		reserves[i] = min(demand, m.Size)
		wants[i] = demand - reserves[i]
		idle -= reserves[i]
	}
	quotas := make([]int64, len(members))
	for i, m := range members {
		if quotas[i] = m.Size; m.Shares {
			others := slices.Delete(slices.Clone(wants), i, i+1)
			quota := reserves[i] + fairShare(idle, others)
			quotas[i] = max(m.Size, quota-quota%10) // 10m is the least quota, and as fine as is useful
		}
	}
	return quotas
}

// fairShare returns what a borrower that wants everything gets of idle, beside
// others. Each gets an equal part, and what one does not want goes to the rest.
func fairShare(idle int64, others []int64) int64 {
	slices.Sort(others)
	borrowers := int64(len(others)) + 1
	for _, want := range others {
		if want > idle/borrowers {
			break
		}
		idle, borrowers = idle-want, borrowers-1
	}
	return idle / borrowers
}

// Quiet reports whether members that together use this much are too far from
// the budget for any decision to change by much, so that they need not be
// measured one by one.
func Quiet(budget, used int64) bool { return used < max(minReserve, budget/20) }
