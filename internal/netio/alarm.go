package netio

import (
	"time"

	"edgego/internal/clock"
)

// Alarm is one timer for many deadlines, under its owner's mutex. It is only
// ever brought forward, so pushing a deadline back costs nothing: an owner that
// is called too early sets it again.
type Alarm struct {
	timer *time.Timer
	due   clock.Time
}

// Set has owner.Expire called no later than due, unless that is 0.
func (a *Alarm) Set(due clock.Time, owner interface{ Expire() }) {
	if due == 0 || a.due != 0 && a.due <= due {
		return
	}
	a.due = due
	if d := due.Sub(clock.Now()); a.timer == nil {
		a.timer = time.AfterFunc(d, owner.Expire)
	} else {
		a.timer.Reset(d)
	}
}

// Clear forgets all deadlines. Expire starts with it.
func (a *Alarm) Clear() {
	if a.due = 0; a.timer != nil {
		a.timer.Stop()
	}
}
