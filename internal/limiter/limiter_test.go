package limiter

import (
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/redisconn"
	"edgego/internal/testrig"
)

const start = clock.Time(time.Hour)

// A token bucket, counted in nanoseconds, is the model.
func TestRateIsATokenBucket(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		interval, burst := time.Duration(rapid.IntRange(1, 50).Draw(t, "interval")), rapid.IntRange(1, 5).Draw(t, "burst")
		r, full := NewRate(interval, burst, 1000, Sharing{}), interval*time.Duration(burst)
		now, tokens := start, full
		for _, gap := range rapid.SliceOf(rapid.IntRange(0, 60)).Draw(t, "gaps") {
			now, tokens = now.Add(time.Duration(gap)), min(tokens+time.Duration(gap), full)
			want := max(interval-tokens, 0)
			if peeked, got := r.Peek(1, now), r.Take(1, now); got != want || peeked != want {
				t.Fatalf("wait %v, peeked %v, want %v", got, peeked, want)
			} else if got == 0 && gap%7 == 0 {
				r.Return(1)
			} else if got == 0 {
				tokens -= interval
			}
		}
	})
}

func TestFloodLeavesHeavyHitters(t *testing.T) {
	const keys, heavy = 2000, 50
	for _, burst := range []int{1, 10} {
		r := NewRate(time.Hour, burst, keys, Sharing{})
		for key := range Key(heavy) {
			for range burst + 1 {
				r.Take(key, start)
			}
		}
		for key := range Key(50 * keys) {
			if r.Take(heavy+key, start.Add(time.Duration(key))) != 0 {
				t.Fatal("a new key was refused")
			}
		}
		for key := range Key(heavy) {
			if r.Take(key, start.Add(time.Second)) == 0 {
				t.Errorf("with a burst of %d, key %d was forgotten", burst, key)
			}
		}
		if r.remembered() != keys {
			t.Errorf("%d keys are remembered, want %d", r.remembered(), keys)
		}
	}
}

func (r *Rate) remembered() (n int) {
	for i := range r.shards {
		n += len(r.shards[i].accounts)
	}
	return n
}

func TestPastClientsAreForgotten(t *testing.T) {
	const perMinute = 600
	r := NewRate(time.Millisecond, 1, 100000, Sharing{})
	for key := range Key(50 * perMinute) {
		r.Take(key, start.Add(time.Duration(key)*time.Minute/perMinute))
	}
	if n := r.remembered(); n > 3*perMinute {
		t.Errorf("%d keys are remembered", n)
	}
}

func TestLimitsHoldUnderContention(t *testing.T) {
	const burst, most = 1000, 3
	r, c := NewRate(time.Hour, burst, 1000, Sharing{}), NewConcurrency(Sharing{})
	var admitted, inside atomic.Int32
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range burst {
				if r.Take(1, start) == 0 {
					admitted.Add(1)
				}
				if hold := c.Enter(1, most); hold != nil {
					if n := inside.Add(1); n > most {
						t.Errorf("%d at once", n)
					}
					runtime.Gosched()
					inside.Add(-1)
					hold.Leave()
				}
			}
		})
	}
	if clients.Wait(); admitted.Load() != burst || len(c.shards[1].holds) != 0 {
		t.Errorf("admitted %d, and %d keys are still held", admitted.Load(), len(c.shards[1].holds))
	}
}

func sharing(t *testing.T) (Sharing, *testrig.Redis) {
	server := testrig.RedisFor(t)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	conn := redisconn.Open(config.Redis{URL: config.RedisURL{Network: "tcp", Address: server.Addr}}, log)
	t.Cleanup(conn.Close)
	await(t, "a session", func() bool { _, err := conn.Session(); return err == nil })
	return Sharing{conn, "scope", log}, server
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestSharedRateAddsUpDebts(t *testing.T) {
	t.Parallel()
	s, _ := sharing(t)
	const burst, keys = 4, 2*batchSize + 1
	nodes, now := []*Rate{NewRate(time.Hour, burst, 1e5, s), NewRate(time.Hour, burst, 1e5, s)}, clock.Now()
	for _, r := range nodes {
		defer r.Close()
		for key := range Key(keys) {
			r.Take(key, now) // so that the node knows the key, whatever it hears first
		}
	}
	for key := range Key(keys) {
		await(t, "a node to hear of the other's request", func() bool {
			debt := func(r *Rate) time.Duration { return r.Peek(key, now.Add(-burst*time.Hour)) - time.Hour }
			return max(debt(nodes[0]), debt(nodes[1])).Round(time.Hour) == 2*time.Hour
		})
	}
}

func TestSharedConcurrency(t *testing.T) {
	t.Parallel()
	s, server := sharing(t)
	a, b, c := NewConcurrency(s), NewConcurrency(s), NewConcurrency(s)
	defer a.Close()
	defer b.Close()
	first := a.Enter(7, 2)
	c.Enter(7, 2)
	await(t, "both requests to be known", func() bool { return b.Count(7) == 2 })
	if b.Enter(7, 2) != nil || b.Enter(8, 2) == nil {
		t.Error("the limit is not that of all nodes, key by key")
	}
	c.Close()
	await(t, "a dead node's request to lapse", func() bool { return b.Count(7) == 1 })
	first.Leave()
	await(t, "the request's end", func() bool { return b.Count(7) == 0 && a.Count(8) == 1 })
	server.Kill()
	await(t, "each node to count by itself", func() bool { return a.Count(8) == 0 })
}
