package decision

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Clock is the time of one decision. It remembers the first moment to come that the decision has
// asked about. Until then the same inputs give the same decision, so a deadline needs no other wake-up.
type Clock struct{ now, wakeAt time.Time }

// NewClock returns a clock that stands at a moment.
func NewClock(now time.Time) *Clock { return &Clock{now: now} }

// Now returns the time of the decision. To compare it with a deadline, call Reached instead.
func (c *Clock) Now() time.Time { return c.now }

// Timestamp returns the time of the decision, as the API server will keep it.
func (c *Clock) Timestamp() metav1.Time { return Timestamp(c.now) }

// PreciseTimestamp is Timestamp for a field that keeps microseconds.
func (c *Clock) PreciseTimestamp() metav1.MicroTime {
	return metav1.NewMicroTime(c.now.Truncate(time.Microsecond))
}

// Reached reports whether a moment has come. If it has not, the decision is made again then.
func (c *Clock) Reached(moment time.Time) bool {
	c.WakeAt(moment)
	return !c.now.Before(moment)
}

// WakeAt has the decision made again at a moment, unless that has passed.
func (c *Clock) WakeAt(moment time.Time) {
	if moment.After(c.now) && (c.wakeAt.IsZero() || moment.Before(c.wakeAt)) {
		c.wakeAt = moment
	}
}

// WaitingSince returns when a wait began that no order times, given when it had begun before.
// It is nil if there is no such wait, and starts again with any progress.
func (c *Clock) WaitingSince(before *metav1.Time, isWaiting, hasProgressed bool) *metav1.Time {
	switch {
	case !isWaiting:
		return nil
	case before == nil || hasProgressed:
		return new(c.Timestamp())
	}
	return before
}

// NextWakeUp returns when to decide again even if nothing changes, or zero if there is no need.
func (c *Clock) NextWakeUp() time.Time { return c.wakeAt }

// Timestamp returns a time as the API server will keep it, in whole seconds.
func Timestamp(t time.Time) metav1.Time { return metav1.NewTime(t).Rfc3339Copy() }
