package front

import (
	"sync"
	"sync/atomic"

	"edgego/internal/netio"
)

// Conns is the connections that a TCP front serves.
type Conns struct {
	draining atomic.Bool

	mu   sync.Mutex
	open map[netio.Conn]struct{}
}

// Add adds a connection, whose handler must look at Draining when it is resumed.
func (s *Conns) Add(c netio.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[netio.Conn]struct{}{}
	}
	s.open[c] = struct{}{}
}

// Forget removes a connection whose requests have all ended.
func (s *Conns) Forget(c netio.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c)
}

// Count returns how many there are.
func (s *Conns) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

// Drain has each connection closed after its current requests. Close the listener first.
func (s *Conns) Drain() {
	s.draining.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		c.Wake()
	}
}

// Draining reports whether Drain was called.
func (s *Conns) Draining() bool { return s.draining.Load() }
