// Package h1 is the HTTP/1.1 front: it turns a client's bytes into requests,
// and responses into bytes.
package h1

import (
	"edgego/internal/clock"
	"edgego/internal/front"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

// Server serves the HTTP/1.1 connections of one listener.
type Server struct {
	// Settings is asked at each request.
	Settings func() *front.Settings
	Conns    *front.Conns
	// HTTP2 takes over a plain connection that opens with HTTP/2's preface, and
	// copies what has been read from it.
	HTTP2 func(raw netio.Conn, input []byte) netio.Handler
}

// Accept is the netio.AcceptFunc of a plain listener.
func (s *Server) Accept(raw netio.Conn) netio.Handler { return s.Adopt(netio.Link{Raw: raw}, nil) }

// Adopt is a front.Adopter.
func (s *Server) Adopt(link netio.Link, handshake *msg.Handshake) netio.Handler {
	settings, raw := s.Settings(), link.Raw
	c := &conn{server: s, shard: raw.Shard(), peer: raw.Peer(), handshake: handshake, patience: settings.Patience}
	c.Link = link
	c.setIdleDue(clock.Now().Add(settings.HeadTimeout))
	raw.SetWritePatience(c.patience)
	s.Conns.Add(raw)
	return c
}
