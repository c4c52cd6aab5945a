// Package metrics counts requests in per-core counters and shows them to Prometheus.
package metrics

import (
	"sync/atomic"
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

	// Each shard is padded so that no two share a cache line.
	shards [][counterCount + 8]atomic.Uint64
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
func (r *Route) Count(shard int, s Sample) {
	c := &r.shards[shard]
	bucket := 0
	for bucket < len(durationBounds) && s.Duration > durationBounds[bucket] {
		bucket++
	}
	c[firstDuration+bucket].Add(1)
	c[firstClass+min(s.Status/100, 5)-1].Add(1)
	c[firstOutcome+s.Outcome].Add(1)
	c[bodyBytes].Add(uint64(s.BodyBytes))
	c[durationMicros].Add(uint64((s.Duration + time.Microsecond/2) / time.Microsecond))
	if s.OriginFailed {
		c[originErrors].Add(1)
	}
}

func (r *Route) totals() (sum [counterCount]uint64) {
	for shard := range r.shards {
		for i := range sum {
			sum[i] += r.shards[shard][i].Load()
		}
	}
	return sum
}
