package cache

import (
	"sync/atomic"
	"time"

	"edgego/internal/clock"
)

// marks remembers keys for a while, in fixed memory. A key may be forgotten
// early, and very rarely mistaken for another; neither makes an answer wrong.
type marks [1 << 15]atomic.Uint64

// A mark is a piece of the key's hash, how often it was renewed, and its end.
const (
	endBits     = 40 // in milliseconds
	renewalBits = 2
	tagShift    = endBits + renewalBits
	maxRenewals = 1<<renewalBits - 1
)

func milliseconds(t clock.Time) uint64 { return uint64(t) / uint64(time.Millisecond) }

// load returns the key's mark, or 0.
func (m *marks) load(key uint64) uint64 {
	if mark := m[key%uint64(len(m))].Load(); mark>>tagShift == key>>tagShift {
		return mark
	}
	return 0
}

func (m *marks) has(key uint64) bool {
	mark := m.load(key)
	return mark != 0 && mark%(1<<endBits) > milliseconds(clock.Now())
}

// set marks a key for a span that doubles with each renewal, up to eight times.
func (m *marks) set(key uint64, span time.Duration) {
	var renewals uint64
	if mark := m.load(key); mark != 0 {
		renewals = min(mark>>endBits&maxRenewals+1, maxRenewals)
	}
	end := milliseconds(clock.Now().Add(span << renewals))
	m[key%uint64(len(m))].Store(key>>tagShift<<tagShift | renewals<<endBits | end)
}

func (m *marks) clear(key uint64) {
	if mark := m.load(key); mark != 0 {
		m[key%uint64(len(m))].CompareAndSwap(mark, 0)
	}
}
