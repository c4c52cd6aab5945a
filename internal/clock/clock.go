// Package clock tells the time at the cost of one monotonic reading, which is
// half of what time.Now costs.
package clock

import (
	"sync/atomic"
	"time"
)

// Time is a monotonic instant. The zero Time means "never" in a deadline.
type Time int64

// Past is a deadline that has always expired.
const Past Time = 1

var (
	epoch = time.Now().Add(-time.Hour)

	wallOffset atomic.Int64 // Unix nanoseconds at Time 0
	resyncAt   atomic.Int64 // when wallOffset is next compared with the system clock
)

// Now returns the current instant.
func Now() Time { return Time(time.Since(epoch)) }

// At converts a deadline of the time package, whose zero value also means never.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return max(Time(t.Sub(epoch)), Past)
}

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Expired reports whether the deadline t is set and has passed.
func (t Time) Expired() bool { return t != 0 && t <= Now() }

// UnixNano returns t on the wall clock. It follows a step of the system clock
// within a second.
func (t Time) UnixNano() int64 {
	if int64(t) >= resyncAt.Load() {
		const jitter = 10 * time.Millisecond // which must not move times that are compared
		wall := time.Now()
		now := Time(wall.Sub(epoch))
		if offset := wall.UnixNano() - int64(now); time.Duration(offset-wallOffset.Load()).Abs() > jitter {
			wallOffset.Store(offset)
		}
		resyncAt.Store(int64(now.Add(time.Second)))
	}
	return wallOffset.Load() + int64(t)
}

// Wall returns t as a time.Time.
func (t Time) Wall() time.Time { return time.Unix(0, t.UnixNano()) }
