package balance

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
)

// Guards protect a pool as a whole. Each outlives the reloads that leave its settings alone.
type Guards struct {
	Breaker *Breaker // nil if there is none
	Queue   *Queue   // likewise
	*ledger
	log *slog.Logger
}

func newGuards(c *config.Pool, former *Guards, log *slog.Logger) *Guards {
	if former == nil {
		former = &Guards{ledger: new(ledger)}
	}
	g := &Guards{ledger: former.ledger, log: log}
	if c.Breaker != nil {
		if g.Breaker = former.Breaker; g.Breaker == nil || g.Breaker.settings != *c.Breaker {
			g.Breaker = &Breaker{settings: *c.Breaker, log: log}
		}
	}
	if c.MaxRequests > 0 {
		if g.Queue = former.Queue; g.Queue == nil || cap(g.Queue.taken) != c.MaxRequests || g.Queue.settings != c.Queue {
			g.Queue = newQueue(c.MaxRequests, c.Queue)
		}
	}
	return g
}

// Reason is why a request is shed.
type Reason uint8

// The reasons.
const (
	NoServer Reason = iota
	BreakerOpen
	QueueFull
	QueueTimeout
	NoConnection
	reasons
)

func (r Reason) String() string {
	return [...]string{"no_server", "breaker", "queue_full", "queue_timeout", "max_conns"}[r]
}

// ledger counts a pool's requests, and keeps its budget of retries.
type ledger struct {
	requests, retries, denied atomic.Int64
	shed                      [reasons]atomic.Int64
	quietUntil                [reasons]atomic.Int64 // a clock.Time

	mu      sync.Mutex
	spent   float64 // the retries that requests and time have yet to pay for
	paidAt  clock.Time
	paidFor int64 // requests
}

// Count adds a request, which earns a part of a retry.
func (g *Guards) Count() { g.requests.Add(1) }

// Shed counts a request that is refused. The log gets a line now and then.
func (g *Guards) Shed(why Reason, cause error, now clock.Time) {
	const quiet = 10 * time.Second
	total := g.shed[why].Add(1)
	if until := g.quietUntil[why].Load(); clock.Time(until) <= now && g.quietUntil[why].CompareAndSwap(until, int64(now.Add(quiet))) {
		g.log.Warn("shedding requests", "reason", why.String(), "cause", cause, "total", total)
	}
}

// MayRetry takes one retry from the budget, if that has one. Each request earns its
// share of one, and time earns a few. Enough can be saved up to retry all that a
// server had under way when it died.
func (p *Pool[T]) MayRetry(share config.Percent, now clock.Time) bool {
	const perSecond, reserve = 10, 100
	limit := int64(reserve)
	for _, m := range p.Members() {
		limit += m.Active()
	}
	l := p.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	requests, now := l.requests.Load(), max(now, l.paidAt)
	earned := float64(requests-l.paidFor)*share.Fraction() + now.Sub(l.paidAt).Seconds()*perSecond
	l.spent, l.paidFor, l.paidAt = max(l.spent-earned, 0), requests, now
	if l.spent+1 > float64(limit) {
		l.denied.Add(1)
		return false
	}
	l.spent++
	l.retries.Add(1)
	return true
}
