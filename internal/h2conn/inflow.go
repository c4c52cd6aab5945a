package h2conn

import (
	"sync/atomic"

	"edgego/internal/clock"
	"edgego/internal/wire/http2"
)

const (
	// A stream's window lies between these, at twice the bandwidth-delay product.
	minWindow = 256 << 10
	maxWindow = 16 << 20
	// memoryLimit bounds what all connections together hold unread, and have
	// promised to take beyond their streams' first windows.
	memoryLimit = 128 << 20
	// What a client's connection may have under way, at least, and under pressure.
	usualConnWindow = 4 << 20
	tightConnWindow = 1 << 20
)

// committed is the use of memoryLimit.
var committed atomic.Int64

// inflow is a connection's flow control of what it receives.
type inflow struct {
	firstWindow int // of a new stream
	window      int // that a stream which is being read grows to
	credit      int // that the peer has
	held        int // unread, over all streams

	// A sample is the content that arrives within a ping's round trip.
	unsampled   int // since the last one
	sampled     int
	sampleStart clock.Time // 0 between samples
	bandwidth   float64    // the best seen, in bytes a nanosecond
}

type streamWindow struct {
	credit, held int
	reserved     int // its share of committed, beside held
}

func (s *Stream) hold(n int) {
	s.window.held += n
	s.conn.held += n
	committed.Add(int64(n))
}

func (s *Stream) reserve(n int) {
	if n != s.window.reserved {
		committed.Add(int64(n - s.window.reserved))
		s.window.reserved = n
	}
}

// grant tops up the stream's window. A stream gets at most a quarter of the
// memory that is free, so windows shrink, by not being refilled, as that runs out.
func (s *Stream) grant() {
	c, w := s.conn, &s.window
	if !s.open || s.recvErr != nil || s.expected >= 0 && s.expected <= int64(w.credit)/2 {
		return
	}
	free := max(memoryLimit-int(committed.Load())+w.reserved, 0)
	size := min(c.window, c.firstWindow+free/4)
	// A stream that has had little is not yet given more than it began with.
	if n := size - w.credit - w.held; n >= size/4 && (w.reserved > 0 || w.credit <= c.firstWindow*3/4) {
		w.credit += n
		c.control(http2.WindowUpdate, 0, s.id, uint32(n))
	}
	s.reserve(max(w.credit+w.held-c.firstWindow, 0))
}

// grantConn tops up the connection's window. Streams that are not being read
// must not stop the others, so unread content counts against it only for a
// client, and only while memory is used up.
func (c *Conn) grantConn() {
	size, held := http2.MaxWindow/2, 0
	if c.isServer() {
		if size = max(usualConnWindow, 2*c.window); committed.Load() > memoryLimit {
			size, held = tightConnWindow, c.held
		}
	}
	if n := size - c.credit - held; n >= size/4 || n > 0 && c.credit < http2.MaxPayload {
		c.credit += n
		c.control(http2.WindowUpdate, 0, 0, uint32(n))
	}
}

// sample counts content towards the bandwidth-delay product, and starts a new
// sample once a good part of a window has come.
func (c *Conn) sample(n int) {
	if c.sampleStart != 0 {
		c.sampled += n
	} else if c.unsampled += n; c.unsampled >= c.window/2 && n > http2.MaxPayload/2 {
		c.sampleStart, c.sampled, c.unsampled = clock.Now(), 0, 0
		c.control(http2.Ping, 0, 0, bandwidthPing, 0)
	}
}

// endSample widens the window while that raises the bandwidth, and narrows one
// that is mostly unused.
func (c *Conn) endSample() {
	if c.sampleStart == 0 {
		return
	}
	bandwidth := float64(c.sampled) / float64(max(clock.Now().Sub(c.sampleStart), 1))
	c.sampleStart = 0
	switch {
	case c.sampled >= c.window/2 && bandwidth >= c.bandwidth:
		c.window, c.bandwidth = min(max(2*c.sampled, 2*c.window), maxWindow), bandwidth
	case c.sampled < c.window/8:
		c.window, c.bandwidth = max(c.window*3/4, minWindow), c.bandwidth*3/4
	}
}
