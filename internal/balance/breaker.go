package balance

import (
	"log/slog"
	"sync"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
)

// Breaker is a circuit breaker. It is closed while few requests fail, then open
// for a pause, and then half open for some trials.
type Breaker struct {
	settings config.Breaker
	log      *slog.Logger

	mu     sync.Mutex
	state  string     // empty while closed
	round  Ticket     // rises with each change of state
	until  clock.Time // the end of the pause, or of the wait for the trials
	trials int        // let through in this round
	passed int
	window [10]tally // by tenths of its length
}

const (
	open     = "open"
	halfOpen = "half_open"
)

type tally struct {
	tenth         int64
	total, failed int
}

// Ticket keeps a result from counting in a later state than its request began in.
type Ticket uint64

// Admit lets a request through, which must then be settled or withdrawn, or says
// how long to stay away.
func (b *Breaker) Admit(now clock.Time) (t Ticket, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state != "" && b.until <= now { // trials that hang make way for new ones
		b.enter(halfOpen, now)
	}
	switch {
	case b.state == open:
		return 0, b.until.Sub(now)
	case b.state == halfOpen && b.trials == b.settings.Trials:
		return 0, time.Second
	case b.state == halfOpen:
		b.trials++
	}
	return b.round, 0
}

// Withdraw ends a request that showed nothing about the pool.
func (b *Breaker) Withdraw(t Ticket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t == b.round && b.state == halfOpen {
		b.trials = max(b.trials-1, 0) // it may be of an earlier set, which was given up
	}
}

// Settle takes the result of a request.
func (b *Breaker) Settle(t Ticket, failed bool, now clock.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case t != b.round:
	case b.state == halfOpen && failed:
		b.enter(open, now)
	case b.state == halfOpen:
		if b.passed++; b.passed >= b.settings.Trials {
			b.enter("", now)
			b.log.Info("circuit breaker closed")
		}
	default:
		sum := b.count(failed, now)
		if failed && sum.total >= b.settings.MinRequests && sum.failed*int(config.Whole) >= sum.total*int(b.settings.Failures) {
			b.enter(open, now)
			b.log.Warn("circuit breaker opened", "failed", sum.failed, "of", sum.total)
		}
	}
}

// count adds a result to the window, and returns the window's sums.
func (b *Breaker) count(failed bool, now clock.Time) (sum tally) {
	const parts = int64(len(b.window))
	tenth := int64(now) / (int64(b.settings.Window) / parts)
	part := &b.window[tenth%parts]
	if part.tenth < tenth {
		*part = tally{tenth: tenth}
	}
	if part.total++; failed {
		part.failed++
	}
	for _, part := range b.window {
		if part.tenth > tenth-parts {
			sum.total, sum.failed = sum.total+part.total, sum.failed+part.failed
		}
	}
	return sum
}

func (b *Breaker) enter(state string, now clock.Time) {
	if state != b.state { // a slow trial still counts when more have been let through
		b.state, b.round, b.passed = state, b.round+1, 0
	}
	b.until, b.trials = now.Add(b.settings.Pause), 0
	clear(b.window[:])
}

// State returns closed, open or half_open.
func (b *Breaker) State(now clock.Time) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.state == "":
		return "closed"
	case b.until <= now:
		return halfOpen
	}
	return b.state
}
