package limit

import (
	"net/netip"
	"testing"
	"time"

	"edgego/internal/buf"
	"edgego/internal/config"
	"edgego/internal/limiter"
	"edgego/internal/msg"
)

var byAddress = config.Counting{By: []config.LimitKey{{Kind: config.ByAddress}}}

func stageOf(interval time.Duration, burst int) *Stage {
	return &Stage{
		Limits: []*Limit{
			Rate(&config.RateLimit{Counting: byAddress}, "/", limiter.NewRate(interval, burst, 100_000, limiter.Sharing{})),
			Concurrency(&config.ConcurrencyLimit{Max: 1, Counting: byAddress}, "/", limiter.NewConcurrency(limiter.Sharing{})),
		},
		Next: msg.HandlerFunc(func(*msg.Request) (*msg.Response, error) { return nil, nil }),
	}
}

func admits(s *Stage, req *msg.Request, client netip.Addr) bool {
	defer req.Finish(msg.Outcome{})
	req.Peer = netip.AddrPortFrom(client, 1)
	_, err := s.Serve(req)
	return err == nil
}

func TestWhichAddressesCountTogether(t *testing.T) {
	for pair, together := range map[[2]string]bool{
		{"192.0.2.1", "192.0.2.2"}: false, {"192.0.2.1", "::ffff:192.0.2.1"}: true,
		{"2001:db8::1", "2001:db8::ffff:0:2"}: true, {"64:ff9b::192.0.2.1", "64:ff9b::192.0.2.2"}: false,
	} {
		s := stageOf(time.Hour, 1)
		if !admits(s, new(msg.Request), netip.MustParseAddr(pair[0])) || admits(s, new(msg.Request), netip.MustParseAddr(pair[1])) == together {
			t.Errorf("%v: want together to be %v", pair, together)
		}
	}
}

func TestExplainCountsNothing(t *testing.T) {
	s, client := stageOf(time.Hour, 1), netip.MustParseAddr("192.0.2.1")
	explained := func() bool { return admits(s, &msg.Request{Trace: new(msg.Trace)}, client) }
	if !explained() || !admits(s, new(msg.Request), client) || explained() {
		t.Error("explaining differs from asking")
	}
}

func TestNoAllocation(t *testing.T) {
	s, req, client := stageOf(time.Hour, 1000), new(msg.Request), netip.MustParseAddr("192.0.2.1")
	// The race detector has pools drop what they are given.
	if n := testing.AllocsPerRun(100, func() { admits(s, req, client) }); n > 0 && !buf.Invariants {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkRate(b *testing.B) {
	for name, clients := range map[string]int{"1000": 1000, "flood": 1 << 24} {
		b.Run(name, func(b *testing.B) {
			s, req := stageOf(time.Hour, 1<<20), new(msg.Request)
			s.Limits = s.Limits[:1]
			for i := 0; b.Loop(); i = (i + 1) % clients {
				admits(s, req, netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}))
			}
		})
	}
}
