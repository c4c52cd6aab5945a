package balance

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"edgego/internal/config"
)

// Queue bounds the requests under way in a pool, and those that wait for a place.
type Queue struct {
	places   int
	settings config.Queue
	free     *semaphore.Weighted // first come, first served
	waiting  atomic.Int64
}

func newQueue(places int, settings config.Queue) *Queue {
	return &Queue{places: places, settings: settings, free: semaphore.NewWeighted(int64(places))}
}

// TryEnter takes a place if one is free and nobody waits.
func (q *Queue) TryEnter() bool { return q.free.TryAcquire(1) }

// Join reports whether there is room to wait. If so, Wait must follow.
func (q *Queue) Join() bool {
	for n := q.waiting.Load(); n < int64(q.settings.Size); n = q.waiting.Load() {
		if q.waiting.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Wait takes a place, unless ctx ends first.
func (q *Queue) Wait(ctx context.Context) bool {
	defer q.waiting.Add(-1)
	return q.free.Acquire(ctx, 1) == nil
}

// Leave gives a place back.
func (q *Queue) Leave() { q.free.Release(1) }
