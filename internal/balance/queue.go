package balance

import (
	"sync/atomic"
	"time"

	"edgego/internal/config"
)

// Queue bounds the requests under way in a pool, and those that wait for a place.
type Queue struct {
	settings config.Queue
	taken    chan struct{} // blocked senders are served in order
	waiting  atomic.Int64
}

func newQueue(places int, settings config.Queue) *Queue {
	return &Queue{settings: settings, taken: make(chan struct{}, places)}
}

// TryEnter takes a place if one is free and nobody waits.
func (q *Queue) TryEnter() bool {
	select {
	case q.taken <- struct{}{}:
		return true
	default:
		return false
	}
}

// Join reports whether there is room to wait. If so, Wait must follow.
func (q *Queue) Join() bool {
	for n := q.waiting.Load(); n < int64(q.settings.Size); n = q.waiting.Load() {
		if q.waiting.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Wait takes a place, unless the timer fires first.
func (q *Queue) Wait(timer <-chan time.Time) bool {
	defer q.waiting.Add(-1)
	select {
	case q.taken <- struct{}{}:
		return true
	case <-timer:
		return false
	}
}

// Leave gives a place back.
func (q *Queue) Leave() { <-q.taken }
