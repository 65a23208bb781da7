// Package workingset works out how much memory a member really uses.
//
// The kernel will drop any clean file page to meet a limit, even one that is
// read a thousand times a second. The member then survives its shrink, but
// thrashes: it spends its time reading those pages again. A Tracker guards
// against that in two ways.
//
// Before a shrink, mapped pages count as in use. To find those that are cold,
// the caller now and then probes: it evicts pages without lowering the limit,
// and the hot ones come back.
//
// After a shrink, the Tracker watches for refaults, which are reads of pages
// that were evicted. That catches cache which is hot but not mapped. The caller
// then undoes the shrink, and from there on all of the member's cache counts.
//
// The package does no I/O and reads no clock.
package workingset

import (
	"time"

	"github.com/polypod/polypod/cgroup"
)

const (
	// window is the least time over which a rate is taken. It is a little under
	// the second between two retries of the agent.
	window = 900 * time.Millisecond
	// A member is short of cache if it refaults this many bytes a second, or
	// refaults at all and waits for memory this share of the time. A slow disk
	// passes the second long before the first. Twice its usual figure is added
	// to each, for a member whose files never fitted.
	maxRefaultRate = 1 << 20
	maxPressure    = 0.1
	// thrashingWindows is how many such windows in a row, at its limit, it
	// takes. One alone may be the member reading back what a shrink dropped.
	thrashingWindows = 2

	// A member is watched for watchPeriod after a shrink or a probe, and
	// closely for the first part of that.
	watchPeriod      = 10 * time.Minute
	closeWatchPeriod = 5 * time.Second
	// The wait between probes doubles, since each costs a reading of the hot pages.
	firstProbeDelay = 10 * time.Second
	maxProbeDelay   = 5 * time.Minute
)

// Reading is a member's cgroup at one moment.
type Reading struct {
	cgroup.Paging
	LimitBytes int64
	Time       time.Time
	// Age is how long the cgroup has been counting.
	Age time.Duration
}

// rates are bytes refaulted, and seconds waited, in a second.
type rates struct{ refaults, pressure float64 }

// ratesSince takes what is missing in before for the start of counting.
func (r Reading) ratesSince(before cgroup.Paging, elapsed time.Duration) rates {
	seconds := max(elapsed, window).Seconds()
	return rates{
		refaults: float64(increase(before.RefaultedBytes, r.RefaultedBytes)) / seconds,
		pressure: increase(before.Pressure, r.Pressure).Seconds() / seconds,
	}
}

func increase[N ~int64](before, now *N) N {
	switch {
	case now == nil:
		return 0
	case before == nil:
		return *now
	}
	return *now - *before
}

// Tracker follows one container. The zero value is ready to use.
type Tracker struct {
	// latest is the last reading, and windowStart the one that rates start from.
	latest, windowStart Reading
	// evicted is when the member last lost pages to a shrink or a probe. It is
	// zero while the member is not watched.
	evicted time.Time
	// usual are its rates over its life before that.
	usual rates
	// limitBefore is its highest limit before the shrinks that are watched.
	limitBefore int64
	// shortWindows counts those in a row in which it was at its limit and short of cache.
	shortWindows int
	// refilling is set while evicted pages may still be coming back.
	refilling  bool
	cacheIsHot bool

	nextProbe  time.Time
	probeDelay time.Duration
}

// Observe takes a reading. Every other method answers from the latest.
func (t *Tracker) Observe(r Reading) {
	t.latest = r
	if !t.Watching() {
		return
	}
	if r.RefaultedBytes == nil || r.Time.Sub(t.evicted) > watchPeriod && t.shortWindows == 0 {
		*t = Tracker{latest: r}
		return
	}
	elapsed := r.Time.Sub(t.windowStart.Time)
	if elapsed < window {
		return
	}
	now := r.ratesSince(t.windowStart.Paging, elapsed)
	t.windowStart = r
	short := now.refaults > maxRefaultRate+2*t.usual.refaults || now.refaults > 0 && now.pressure > maxPressure+2*t.usual.pressure
	t.refilling = t.refilling && short
	if atLimit := r.Bytes > r.LimitBytes/5*4; !short || !atLimit || t.limitBefore == 0 {
		t.shortWindows = 0
		return
	}
	if t.shortWindows++; t.shortWindows == thrashingWindows {
		t.refilling = true
		t.CacheCameBack()
	}
}

// InUse returns the memory that the member cannot do without. That is not
// known while it is reading evicted pages back.
func (t *Tracker) InUse() (bytes int64, known bool) {
	if t.cacheIsHot {
		return t.latest.Bytes, !t.refilling
	}
	return t.latest.UnreclaimableBytes + t.latest.MappedBytes, !t.refilling
}

// Thrashing returns the limit to go back to, if a shrink has made the member thrash.
func (t *Tracker) Thrashing() (limitBefore int64, thrashing bool) {
	return t.limitBefore, t.shortWindows >= thrashingWindows && t.latest.LimitBytes < t.limitBefore
}

// Watching reports whether the tracker wants readings.
func (t *Tracker) Watching() bool { return !t.evicted.IsZero() }

// WatchingClosely reports whether it wants one every second.
func (t *Tracker) WatchingClosely() bool {
	return t.Watching() && (t.shortWindows > 0 || t.latest.Time.Sub(t.evicted) < closeWatchPeriod)
}

// Shrunk notes that the member's limit has been lowered from that of the latest reading.
func (t *Tracker) Shrunk() {
	t.watch()
	t.limitBefore, t.nextProbe = max(t.limitBefore, t.latest.LimitBytes), time.Time{}
}

// CacheCameBack notes that the member needs its cache, mapped or not.
func (t *Tracker) CacheCameBack() {
	t.watch()
	t.cacheIsHot = true
	t.delayProbe()
}

// StartProbe reports whether it is time for a probe, which the caller must then
// make. Without a count of refaults there is no telling when one is over, so
// there is none.
func (t *Tracker) StartProbe() bool {
	if t.latest.RefaultedBytes == nil || t.refilling || t.latest.Time.Before(t.nextProbe) {
		return false
	}
	t.watch()
	t.refilling, t.windowStart = true, t.latest
	t.delayProbe()
	return true
}

func (t *Tracker) watch() {
	if !t.Watching() {
		t.usual, t.windowStart = t.latest.ratesSince(cgroup.Paging{}, t.latest.Age), t.latest
	}
	t.evicted = t.latest.Time
}

func (t *Tracker) delayProbe() {
	t.probeDelay = min(max(2*t.probeDelay, firstProbeDelay), maxProbeDelay)
	t.nextProbe = t.latest.Time.Add(t.probeDelay)
}
