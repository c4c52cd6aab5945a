package balance

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"edgego/internal/clock"
	"edgego/internal/config"
)

// Server is what has been learnt about one server. It outlives reloads.
type Server struct {
	Name string // its URL
	ID   uint64

	begun, ended, failed atomic.Int64 // requests
	upSince              atomic.Int64 // a clock.Time; 0 if it has been there from the start

	streak    atomic.Int32 // failed requests in a row
	outUntil  atomic.Int64 // a clock.Time, from which it is due a trial; 0 unless requests have taken it out
	verdict   atomic.Int32 // of the active checks
	nextCheck atomic.Int64 // a clock.Time

	mu        sync.Mutex
	cause     string // of the latest failure
	contrary  int    // checks in a row that disagree with the verdict
	hasPassed bool   // a check
	record    record
}

func newServer(name string) *Server { return &Server{Name: name, ID: IDOf(name)} }

// IDOf returns the ID of a server, which is the same in every process.
func IDOf(name string) uint64 { return xxhash.Sum64String(name) }

// Active counts the requests that were given to the server and are not Done.
func (s *Server) Active() int64 {
	ended := s.ended.Load() // first, so that the result is never negative
	return s.begun.Load() - ended
}

// Done ends a request that Pick gave to the server.
func (s *Server) Done() { s.ended.Add(1) }

// Result is how a server dealt with a request. One that the client gave up has none.
type Result struct {
	Failure error         // why it counts against the server's health, if it does
	Erred   bool          // it was answered, but with an error
	Took    time.Duration // 0 if that is not known
}

// Observe learns from a request.
func (p *Pool[T]) Observe(m *Member[T], r Result, now clock.Time) {
	if p.config.Balance == config.Adaptive {
		m.mu.Lock()
		m.record.add(r.Took, r.Erred || r.Failure != nil, now)
		m.mu.Unlock()
	}
	if r.Failure == nil {
		if m.streak.Load() != 0 {
			m.streak.Store(0)
		}
		if m.outUntil.Load() != 0 && m.outUntil.Swap(0) != 0 {
			p.noteUp(m, "requests", now)
		}
		return
	}
	m.failed.Add(1)
	m.mu.Lock()
	m.cause = r.Failure.Error()
	m.mu.Unlock()
	passive := &p.config.Passive
	if passive.Fails > 0 && int(m.streak.Add(1)) >= passive.Fails && m.outUntil.Swap(int64(now.Add(passive.Pause))) == 0 {
		p.noteDown(m, "requests", r.Failure)
	}
}

func (p *Pool[T]) noteUp(m *Member[T], by string, now clock.Time) {
	m.upSince.Store(int64(now))
	p.log.Info("server is up", "server", m.Name, "by", by)
}

func (p *Pool[T]) noteDown(m *Member[T], by string, cause error) {
	p.log.Warn("server is down", "server", m.Name, "by", by, "cause", cause)
}

// record is a server's recent latency and errors, for adaptive balancing.
type record struct {
	latency float64 // in seconds
	errors  float64 // from 0 to 1
	at      clock.Time
}

const (
	// sampleWeight is how far one request moves a record.
	sampleWeight = 0.2
	// halfLife is how fast a record fades, so that a shunned server is tried again.
	halfLife = 2 * time.Second
)

func (r record) fadedAt(now clock.Time) record {
	left := math.Exp2(-float64(max(now.Sub(r.at), 0)) / float64(halfLife))
	return record{r.latency * left, r.errors * left, now}
}

func (r *record) add(took time.Duration, bad bool, now clock.Time) {
	const worstLatency = 60
	*r = r.fadedAt(now)
	latency, errors := cmp.Or(took.Seconds(), r.latency), 0.0
	if bad { // or else a server that fails at once would look the fastest
		latency, errors = max(latency, min(4*r.latency, worstLatency)), 1
	}
	r.latency += sampleWeight * (latency - r.latency)
	r.errors += sampleWeight * (errors - r.errors)
}

func (s *Server) recordAt(now clock.Time) record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record.fadedAt(now)
}
