// Package h1 is the HTTP/1.1 front: it turns a client's bytes into requests,
// and responses into bytes.
package h1

import (
	"sync"
	"sync/atomic"

	"edgego/internal/clock"
	"edgego/internal/front"
	"edgego/internal/netio"
)

// Server serves the connections of one listener.
type Server struct {
	settings func() *front.Settings
	draining atomic.Bool

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// NewServer returns a server that asks for the current settings at each request.
func NewServer(settings func() *front.Settings) *Server {
	return &Server{settings: settings, conns: map[*conn]struct{}{}}
}

// Accept is the server's netio.AcceptFunc.
func (s *Server) Accept(raw netio.Conn) netio.Handler {
	settings := s.settings()
	c := &conn{server: s, shard: raw.Shard(), peer: raw.Peer(), patience: settings.Patience, idleDue: clock.Now().Add(settings.HeadTimeout)}
	c.Raw = raw
	raw.SetReadDue(c.idleDue)
	raw.SetWritePatience(c.patience)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	return c
}

// Drain has each connection closed after its current request. Close the listener first.
func (s *Server) Drain() {
	s.draining.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		c.Raw.Wake()
	}
}

// Conns counts the connections that are still served.
func (s *Server) Conns() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}
