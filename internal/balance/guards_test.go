package balance

import (
	"testing"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
)

func TestRetriesKeepToTheirBudget(t *testing.T) {
	p, now := poolOf(config.Pool{}, nil, 1), clock.Time(1)
	granted := func(requests int) (n int) {
		for range requests {
			if p.Count(); p.MayRetry(config.Whole/4, now) {
				n++
			}
		}
		return n
	}
	want(t, granted(1001), 100+250)
	want(t, granted(1000), 250)
	now = now.Add(time.Second)
	want(t, granted(1000), 10+250)
	for range 500 {
		p.Pick(Wish{}, now)
	}
	want(t, granted(1000), 500+250)
}

func TestBreaker(t *testing.T) {
	settings := &config.Breaker{Failures: config.Whole / 2, MinRequests: 4, Window: time.Minute, Pause: time.Hour, Trials: 2}
	b, now := poolOf(config.Pool{Breaker: settings}, nil, 1).Breaker, clock.Time(1)
	admit := func() Ticket {
		t.Helper()
		ticket, wait := b.Admit(now)
		want(t, wait, 0)
		return ticket
	}
	run := func(results, state string) {
		t.Helper()
		for _, r := range results {
			b.Settle(admit(), r == '-', now)
		}
		want(t, b.State(now), state)
	}
	refuses := func(wait time.Duration) {
		t.Helper()
		_, got := b.Admit(now)
		want(t, got, wait)
	}
	run("---", "closed")
	now = now.Add(time.Minute)
	straggler := admit()
	run("+++--", "closed")
	run("-", open)
	refuses(time.Hour)

	now = now.Add(time.Hour)
	run("+", halfOpen)
	b.Settle(straggler, false, now)
	run("-", open)

	now = now.Add(time.Hour)
	slow, abandoned := admit(), admit()
	refuses(time.Second)
	b.Withdraw(abandoned)
	admit() // and it hangs
	refuses(time.Second)
	now = now.Add(time.Hour)
	run("+", halfOpen)
	b.Settle(slow, false, now)
	run("---", "closed")
}
