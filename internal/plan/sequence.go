package plan

import (
	"math/big"
	"slices"

	"github.com/polypod/polypod/costmodel"
)

// This file decides whether tenants of different weights can all move, one at a time.
//
// The room for a step changes as users move: it grows if the new revision is cheaper, and
// shrinks if that is dearer. So the light tenants must go first, or the heavy ones. If it
// is cheaper in one resource and dearer in the other, the heavy ones must go in the
// middle, and to choose who goes before them is a subset sum.

// lot is a number of tenants of one weight. An unnamed user is a tenant of weight 1.
type lot struct{ users, count int64 }

func (l lot) size() int64 { return l.users * l.count }

// canSequence reports whether there is an order in which some lots, lightest first, all pass.
//
// In place, the positions that suit a tenant suit every lighter one too. Any order that
// passes can therefore be sorted into one whose weights rise and then fall, and the answer
// is exact. Under Restart a heavy tenant may pass where a light one does not, and an order
// that neither rises and falls, nor falls and rises, is missed.
func canSequence(course costmodel.Course, lightestFirst []lot) bool {
	heaviestFirst := slices.Clone(lightestFirst)
	slices.Reverse(heaviestFirst)
	if passInOrder(course, lightestFirst) || passInOrder(course, heaviestFirst) {
		return true
	}
	_, isStuck := stuckLot(course, lightestFirst)
	return !isStuck && (passFromBothEnds(course, lightestFirst) || passFromBothEnds(course, heaviestFirst))
}

func sizeOf(lots []lot) (users int64) {
	for _, l := range lots {
		users += l.size()
	}
	return users
}

func passInOrder(course costmodel.Course, lots []lot) bool {
	var position int64
	for _, l := range lots {
		if first, last := course.Positions(l.users); position < first || position+l.size()-l.users > last {
			return false
		}
		position += l.size()
	}
	return true
}

// stuckLot returns the heaviest whose tenants pass at no position.
func stuckLot(course costmodel.Course, lightestFirst []lot) (lot, bool) {
	all := sizeOf(lightestFirst)
	for _, l := range slices.Backward(lightestFirst) {
		if first, last := course.Positions(l.users); first > min(last, all-l.users) {
			return l, true
		}
	}
	return lot{}, false
}

// passFromBothEnds deals each lot in turn to the two ends of what is left of the course,
// in every way that passes. What is left is a gap of a known length, so all that must be
// remembered is where it may start.
func passFromBothEnds(course costmodel.Course, lots []lot) bool {
	starts, gap := positions{big.NewInt(1)}, sizeOf(lots)
	for _, l := range lots {
		first, last := course.Positions(l.users)
		rest := gap - l.size()
		// These bound the gap's start so that a tenant passes at the very back.
		lastForBack := last + l.users - gap

		next := starts.between(first, last+l.users-l.size()).plus(l.size()).or(starts.between(first-rest, lastForBack))
		if l.count > 1 {
			split := starts.between(first, lastForBack).plusMultiples(l.users, l.count-1)
			next = next.or(split.between(first-rest, last+l.users))
		}
		if starts, gap = next, rest; starts.bits.Sign() == 0 {
			return false
		}
	}
	return true
}

// positions is a set of them, a bit each.
type positions struct{ bits *big.Int }

func (p positions) or(other positions) positions {
	return positions{new(big.Int).Or(p.bits, other.bits)}
}

// plus adds n to each.
func (p positions) plus(n int64) positions { return positions{new(big.Int).Lsh(p.bits, uint(n))} }

// plusMultiples adds to each every multiple of n, from once to some times.
func (p positions) plusMultiples(n, times int64) positions {
	p = p.plus(n)
	for done := int64(1); done < times; done *= 2 {
		p = p.or(p.plus(n * min(done, times-done)))
	}
	return p
}

// between keeps those from first to last.
func (p positions) between(first, last int64) positions {
	first, last = max(first, 0), min(last, int64(p.bits.BitLen())-1)
	mask := new(big.Int)
	if first <= last {
		mask.Sub(mask.SetBit(mask, int(last+1), 1), new(big.Int).SetBit(new(big.Int), int(first), 1))
	}
	return positions{mask.And(mask, p.bits)}
}
