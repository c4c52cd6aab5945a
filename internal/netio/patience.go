package netio

import (
	"time"

	"edgego/internal/clock"
)

// savedBytes caps the time that a peer can save up. TCP opens a slow reader's
// window in steps of up to this size, so less would cut honest clients.
const savedBytes = 128 << 10

// closePatience bounds the delivery of what is queued at Close, where the
// Conn's own patience would wait for ever.
const closePatience = time.Minute

// Patience decides how long to wait for a peer. Waiting spends time and moving
// bytes earns it back, so a transfer that keeps up MinRate is never cut.
// The zero Patience waits for ever.
type Patience struct {
	Stall   time.Duration // the time granted beyond what was earned
	MinRate int64         // bytes per second; 0 lets any progress restore Stall

	earned time.Duration
}

// Due returns the deadline of a wait that starts at now.
func (p *Patience) Due(now clock.Time) clock.Time {
	if p.Stall == 0 {
		return 0
	}
	return now.Add(p.Stall + p.earned)
}

// Moved records n bytes of progress that were waited for so long.
func (p *Patience) Moved(n int, waited time.Duration) {
	if p.MinRate == 0 && n > 0 {
		p.earned = 0
		return
	}
	p.earned -= waited
	if p.MinRate > 0 {
		perByte := time.Second / time.Duration(p.MinRate)
		p.earned = min(p.earned+time.Duration(n)*perByte, savedBytes*perByte)
	}
}
