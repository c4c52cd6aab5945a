package balance

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"edgego/internal/clock"
	"edgego/internal/config"
)

// names is a transport whose endpoints are the servers' names.
type names struct{}

func (names) Open(o config.Origin) string         { return o.URL }
func (names) Close(string)                        {}
func (names) Probe(context.Context, string) error { return nil }

var errFailed = errors.New("failed")

// poolOf has servers a, b, c and so on, with these weights.
func poolOf(c config.Pool, predecessor *Pool[string], weights ...int) *Pool[string] {
	for i, weight := range weights {
		c.Servers = append(c.Servers, config.Server{Origin: config.Origin{URL: string(rune('a' + i))}, Weight: weight})
	}
	return New(&c, predecessor, names{}, slog.New(slog.DiscardHandler))
}

// order returns who gets n requests that come one after another.
func order(p *Pool[string], n int, w Wish, now clock.Time) (got string) {
	for range n {
		if m := p.Pick(w, now); m != nil {
			got += m.Endpoint
			m.Done()
		}
	}
	return got
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTurnsFollowWeightsAtEveryMoment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.IntRange(1, 1000), 1, 8).Draw(t, "weights")
		n, sum := rapid.IntRange(1, 500).Draw(t, "requests"), 0
		for _, w := range weights {
			sum += w
		}
		method := rapid.SampledFrom([]string{config.RoundRobin, config.LeastRequests, config.Hash}).Draw(t, "balance")
		got := order(poolOf(config.Pool{Balance: method}, nil, weights...), n, Wish{}, 1)
		for i, w := range weights {
			share := float64(w) / float64(sum)
			if off := float64(strings.Count(got, string(rune('a'+i)))) - share*float64(n); math.Abs(off) > 1+share*float64(len(weights)) {
				t.Fatalf("server %d is %.1f off in %s", i, off, got)
			}
		}
	})
}

func TestLeastRequestsHeedsWeights(t *testing.T) {
	p := poolOf(config.Pool{Balance: config.LeastRequests}, nil, 3, 1)
	for range 40 {
		p.Pick(Wish{}, 1)
	}
	want(t, p.Members()[0].Active(), 30)
}

func TestHashMovesOnlyTheKeysOfAServerThatGoes(t *testing.T) {
	const keys = 20000
	c := config.Pool{Balance: config.Hash}
	four, three, shares := poolOf(c, nil, 1, 2, 1, 1), poolOf(c, nil, 1, 2, 1), map[string]float64{}
	random := rand.New(rand.NewPCG(1, 2))
	for range keys {
		w := Wish{Key: random.Uint64()}
		before, after := order(four, 1, w, 1), order(three, 1, w, 1)
		if shares[before] += 1.0 / keys; before != "d" && after != before {
			t.Fatalf("a key moved from %s to %s", before, after)
		}
	}
	for name, share := range map[string]float64{"a": 0.2, "b": 0.4, "c": 0.2, "d": 0.2} {
		if math.Abs(shares[name]-share) > 0.02 {
			t.Errorf("the shares are %v", shares)
		}
	}
}

func TestAdaptiveShunsSlowAndFailingServersButComesBack(t *testing.T) {
	for name, ofC := range map[string]Result{"slow": {Took: 200 * time.Millisecond}, "failing fast": {Took: time.Millisecond, Erred: true}} {
		p, now := poolOf(config.Pool{Balance: config.Adaptive}, nil, 1, 1, 1), clock.Time(1)
		usual := Result{Took: 20 * time.Millisecond}
		shareOfC := func(ofC Result) float64 {
			const n = 20000
			count := 0
			for range n {
				now = now.Add(time.Millisecond)
				m, result := p.Pick(Wish{}, now), usual
				if m.Name == "c" {
					count, result = count+1, ofC
				}
				p.Observe(m, result, now)
				m.Done()
			}
			return float64(count) / n
		}
		if sick, cured := shareOfC(ofC), shareOfC(usual); sick > 0.02 || cured < 0.15 {
			t.Errorf("%s: it gets %.3f of the requests, and %.3f once cured", name, sick, cured)
		}
	}
}

func TestAdaptiveDoesNotHerd(t *testing.T) {
	p := poolOf(config.Pool{Balance: config.Adaptive}, nil, 1, 1, 1, 1)
	for i, m := range p.Members() {
		p.Observe(m, Result{Took: time.Duration(20+i) * time.Millisecond}, 1)
	}
	for range 1000 {
		p.Pick(Wish{}, 1)
	}
	for _, m := range p.Members() {
		if m.Active() < 150 || m.Active() > 350 {
			t.Errorf("%s has %d of 1,000 requests", m.Name, m.Active())
		}
	}
}

func TestFailuresTakeAServerOutUntilATrialSucceeds(t *testing.T) {
	p := poolOf(config.Pool{Passive: config.PassiveCheck{Fails: 2, Pause: time.Minute}, SlowStart: time.Minute}, nil, 1, 1)
	a, b, now := p.Members()[0], p.Members()[1], clock.Time(1)
	for _, failure := range []error{errFailed, nil, errFailed} {
		p.Observe(a, Result{Failure: failure}, now)
	}
	want(t, order(p, 4, Wish{}, now), "abab")
	p.Observe(a, Result{Failure: errFailed}, now)
	want(t, order(p, 4, Wish{}, now), "bbbb")
	want(t, order(p, 2, Wish{Server: a.ID}, now), "bb")
	want(t, order(p, 1, Wish{Tried: []*Server{b.Server}}, now), "a")

	now = now.Add(time.Minute)
	want(t, order(p, 2, Wish{Peek: true}, now), "aa")
	want(t, order(p, 4, Wish{}, now), "abbb")
	p.Observe(a, Result{}, now)
	for _, share := range []int{10, 50, 100, 100} {
		if got := strings.Count(order(p, 100+share, Wish{}, now), "a"); got < share-5 || got > share+5 {
			t.Errorf("slow start gives it %d requests, want %d", got, share)
		}
		now = now.Add(30 * time.Second)
	}
}

func TestChecksDecideAfterSomeInARow(t *testing.T) {
	c := config.Pool{Health: &config.HealthCheck{Fails: 2, Passes: 3}}
	p, got := poolOf(c, nil, 1), ""
	for _, result := range "+-+--++-+++" {
		p.judge(p.Members()[0], map[rune]error{'-': errFailed}[result], 1)
		got += map[bool]string{true: "+", false: "-"}[p.CanPick(Wish{}, 1)]
	}
	want(t, got, "++++------+")

	// A newcomer waits for its first check.
	p = poolOf(c, p, 1, 1)
	want(t, order(p, 2, Wish{}, 1), "aa")
	p.judge(p.Members()[1], nil, 1)
	want(t, order(p, 2, Wish{}, 1), "ba")

	// One that starts late needs only one pass.
	p = poolOf(c, nil, 1)
	p.judge(p.Members()[0], errFailed, 1)
	want(t, order(p, 1, Wish{}, 1), "")
	p.judge(p.Members()[0], nil, 1)
	want(t, order(p, 1, Wish{}, 1), "a")
}

func TestABackupLetsItsStickyClientsGo(t *testing.T) {
	p := poolOf(config.Pool{
		Servers: []config.Server{{Origin: config.Origin{URL: "x"}, Backup: true}, {Origin: config.Origin{URL: "y"}, Backup: true}},
		Passive: config.PassiveCheck{Fails: 1, Pause: time.Hour},
	}, nil, 1)
	w := Wish{Server: IDOf("y")}
	want(t, order(p, 2, w, 1), "aa")
	p.Observe(p.Members()[2], Result{Failure: errFailed}, 1)
	want(t, order(p, 2, w, 1), "yy")
}
