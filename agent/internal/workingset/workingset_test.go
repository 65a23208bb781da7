package workingset

import (
	"testing"
	"time"

	"github.com/polypod/polypod/cgroup"
)

const mib = 1 << 20

// member uses 10Mi of its own and maps 20Mi, and its cache fills its limit.
type member struct {
	Tracker
	limit, refaulted int64
	// pressure is nil on cgroup v1.
	pressure *time.Duration
	age      time.Duration
}

// shrunk returns a member whose limit has just gone from 160Mi to 48Mi.
func shrunk() *member {
	m := &member{limit: 160 * mib}
	m.pass(time.Hour, 0)
	m.Shrunk()
	m.limit = 48 * mib
	return m
}

func (m *member) pass(elapsed time.Duration, refaulted int64) {
	m.age, m.refaulted = m.age+elapsed, m.refaulted+refaulted
	m.Observe(Reading{
		Paging: cgroup.Paging{
			Usage:       cgroup.Usage{Bytes: m.limit, UnreclaimableBytes: 10 * mib},
			MappedBytes: 20 * mib, RefaultedBytes: new(m.refaulted), Pressure: m.pressure,
		},
		LimitBytes: m.limit, Time: time.Unix(0, 0).Add(m.age), Age: m.age,
	})
}

func (m *member) wantThrashing(t *testing.T, want bool) {
	t.Helper()
	if before, got := m.Thrashing(); got != want || got && before != 160*mib {
		t.Fatalf("thrashing is %v, with %d bytes to go back to; want %v", got, before, want)
	}
}

func (m *member) wantInUse(t *testing.T, want int64) {
	t.Helper()
	if got, known := m.InUse(); got != want || !known {
		t.Fatalf("in use: %d, %v; want %d", got, known, want)
	}
}

func TestRefaultsAloneUndoAShrink(t *testing.T) {
	m := shrunk()
	m.wantInUse(t, 30*mib)
	m.pass(time.Second, 50*mib)
	m.wantThrashing(t, false)
	m.pass(time.Second, 50*mib)
	m.wantThrashing(t, true)

	m.limit = 160 * mib
	m.pass(time.Second, 0)
	m.wantThrashing(t, false)
	m.wantInUse(t, 160*mib)
}

func TestReadingBackOnceIsNotThrashing(t *testing.T) {
	m := shrunk()
	for range 3 {
		m.pass(time.Second, 50*mib)
		m.pass(time.Second, 0)
		m.wantThrashing(t, false)
	}
}

func TestSlowDiskShowsAsPressure(t *testing.T) {
	m := shrunk()
	for i := range time.Duration(2) {
		m.pressure = new((i + 1) * time.Second / 2)
		m.pass(time.Second, mib/4)
	}
	m.wantThrashing(t, true)
}

func TestProbesBackOff(t *testing.T) {
	m := shrunk()
	for _, wait := range []time.Duration{10 * time.Second, 20 * time.Second, 40 * time.Second} {
		if !m.StartProbe() {
			t.Fatalf("no probe before the wait of %v", wait)
		}
		if _, known := m.InUse(); known {
			t.Fatal("its use is known while its pages come back")
		}
		if m.pass(wait-time.Second, 0); m.StartProbe() {
			t.Fatalf("a probe came within %v", wait)
		}
		m.pass(time.Second, 0)
	}
}

func TestNoProbeWithoutACountOfRefaults(t *testing.T) {
	var tracker Tracker
	if tracker.Observe(Reading{Time: time.Unix(1, 0)}); tracker.StartProbe() {
		t.Error("it probes, and could not tell when the pages are back")
	}
}
