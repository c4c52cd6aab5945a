// Package metrics counts requests in per-core counters and shows them to Prometheus.
package metrics

import (
	"sync"
	"time"
)

// MaxOutcomes bounds the cache outcomes that are told apart.
const MaxOutcomes = 12

// durationBounds are the upper bounds of the latency histogram.
var durationBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// The positions of a route's counters.
const (
	bodyBytes = iota
	durationMicros
	originErrors
	firstClass    // 1xx to 5xx
	firstOutcome  = firstClass + 5
	firstDuration = firstOutcome + MaxOutcomes
	counterCount  = firstDuration + len(durationBounds) + 1
)

// Route holds the counters of one configured route.
type Route struct {
	Site, Path string

	shards []shard
}

// shard is one core's counters, padded so that no two share a cache line. Its
// lock is all but private, and costs less than an atomic add for each counter.
type shard struct {
	mu     sync.Mutex
	counts [counterCount]uint64
	_      [64]byte
}

// Sample is one finished request.
type Sample struct {
	Status       int
	Outcome      int // of the cache
	BodyBytes    int64
	Duration     time.Duration
	OriginFailed bool
}

// Count adds a request to the counters of a shard.
func (r *Route) Count(shard int, s *Sample) {
	bucket := 0
	for bucket < len(durationBounds) && s.Duration > durationBounds[bucket] {
		bucket++
	}
	c := &r.shards[shard]
	c.mu.Lock()
	c.counts[firstDuration+bucket]++
	c.counts[firstClass+min(s.Status/100, 5)-1]++
	c.counts[firstOutcome+s.Outcome]++
	c.counts[bodyBytes] += uint64(s.BodyBytes)
	c.counts[durationMicros] += uint64((s.Duration + time.Microsecond/2) / time.Microsecond)
	if s.OriginFailed {
		c.counts[originErrors]++
	}
	c.mu.Unlock()
}

func (r *Route) totals() (sum [counterCount]uint64) {
	for shard := range r.shards {
		c := &r.shards[shard]
		c.mu.Lock()
		for i, n := range c.counts {
			sum[i] += n
		}
		c.mu.Unlock()
	}
	return sum
}
