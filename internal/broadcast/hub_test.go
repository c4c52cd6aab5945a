package broadcast

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/netio"
)

func openEngine(t *testing.T) *netio.Engine {
	engine, err := netio.Open("auto", 2)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return engine
}

type deaf struct{}

func (deaf) Notify(*Subscription) {}

// Whatever is trimmed or forgotten, a reader that returns gets exactly what it missed, or a gap.
func TestResuming(t *testing.T) {
	engine := openEngine(t)
	rapid.Check(t, func(t *rapid.T) {
		history := config.HubHistory{Messages: rapid.IntRange(0, 4).Draw(t, "messages"), TTL: time.Hour, Memory: 6 * overhead}
		h := Open(Options{Engine: engine, Limits: Limits{history, 2, 1}})
		defer h.Close()
		sent := map[string][]*Message{}
		anyChannel := rapid.SampledFrom([]string{"a", "b", "c"})
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				m := &Message{Channel: anyChannel.Draw(t, "channel")}
				if h.Publish([]*Message{m}, nil) == nil {
					m.Form(0, func(*Message, int) []byte { return make([]byte, 100) })
					sent[m.Channel] = append(sent[m.Channel], m)
				} else if h.Stats().Channels < 2 {
					t.Fatal("refused below the limit")
				}
			},
			"age": func(t *rapid.T) {
				h.mu.Lock()
				defer h.mu.Unlock()
				for e := h.known.Front(); e != nil; e = e.Next() {
					e.Value.(*channel).latest -= clock.Time(time.Hour)
				}
				if h.trim(clock.Now().Add(time.Hour)); h.historyBytes.Load() != 0 {
					t.Fatalf("an empty history takes %d bytes", h.historyBytes.Load())
				}
			},
			"resume": func(t *rapid.T) {
				name := anyChannel.Draw(t, "channel")
				if len(sent[name]) == 0 {
					t.Skip()
				}
				missed := sent[name][rapid.IntRange(0, len(sent[name])-1).Draw(t, "last seen"):]
				since := missed[0].Position
				s, _, err := h.Subscribe(Interest{Channel: name, Since: &since}, deaf{})
				if err != nil {
					t.Fatal(err)
				}
				defer s.Cancel()
				if missed = missed[1:]; s.Peek() != nil && s.Peek().Kind == Gap {
					if kept := len(missed) == 0 || missed[0].charged.Load() > 0; kept && s.Peek().Epoch == since.Epoch {
						t.Fatal("a gap, though nothing is lost")
					}
					missed = []*Message{s.Peek()}
				}
				for _, want := range missed {
					if s.Peek() != want {
						t.Fatalf("got %v, want %v", s.Peek(), want.Position)
					}
					s.Advance()
				}
				if s.Peek() != nil || s.Backlog() != 0 {
					t.Fatalf("more follows: %v", s.Peek())
				}
			},
		})
	})
}

// counter is a reader that checks the order.
type counter struct {
	mu   sync.Mutex
	last uint64
	left *atomic.Int64
}

func (c *counter) Notify(s *Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m := s.Peek(); m != nil && m.Offset == c.last+1; m = s.Peek() {
		c.last++
		c.left.Add(-1)
		s.Advance()
	}
}

func TestSweepsMissNobodyWhileOthersComeAndGo(t *testing.T) {
	const readers, messages = 5 * sweepStep, 300
	h := Open(Options{Engine: openEngine(t), Limits: Limits{Channels: 1, Subscriptions: 2 * readers}})
	defer h.Close()
	var left atomic.Int64
	left.Store(readers * messages)
	var passing []*Subscription
	for i := range readers {
		stays, _, _ := h.Subscribe(Interest{Channel: "a", Loop: i % 2}, &counter{left: &left})
		goes, _, _ := h.Subscribe(Interest{Channel: "a", Loop: i % 2, Member: fmt.Sprint(i)}, deaf{})
		defer func() { stays.reader.(*counter).mu.Lock(); stays.Cancel(); stays.reader.(*counter).mu.Unlock() }()
		passing = append(passing, goes)
	}
	for i, s := range passing {
		if s.Cancel(); i < messages {
			if err := h.Publish([]*Message{{Channel: "a"}}, nil); err != nil {
				t.Fatal(err)
			}
		}
	}
	for end := time.Now().Add(30 * time.Second); left.Load() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("%d deliveries are missing", left.Load())
		}
	}
	if count, _ := h.Members("a", 1); count != 0 {
		t.Errorf("%d members are left", count)
	}
}

func TestUnusedChannelsAreDropped(t *testing.T) {
	h := Open(Options{Engine: openEngine(t), Limits: Limits{Subscriptions: 1}})
	defer h.Close()
	s, _, _ := h.Subscribe(Interest{Channel: "a", Member: "m"}, deaf{})
	watch := s.Watch()
	if s.Cancel(); watch.Peek().Kind != Left {
		t.Errorf("the watcher got %v", watch.Peek())
	}
	if watch.Cancel(); h.names() != nil || h.Stats().Subscriptions != 0 {
		t.Errorf("%v is left, with %+v", h.names(), h.Stats())
	}
}
