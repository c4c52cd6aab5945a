package upstream

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/h2conn"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

// maxStreams is the most requests on one connection, whatever the origin allows.
const maxStreams = 256

var (
	errNoHTTP2   = errors.New("it does not offer HTTP/2 (protocol: http2)")
	errNoStreams = errors.New("it takes no requests on a new HTTP/2 connection")
)

// multiplexer is a server's HTTP/2 connections. Each loop gets its own, and they
// are dialled one at a time, since one may be enough for all who wait.
type multiplexer struct {
	multiplexes atomic.Bool // until the server has shown that it cannot
	shared      atomic.Pointer[[]sharedConn]
	dialing     atomic.Pointer[attempt]
}

type sharedConn struct {
	*h2conn.Conn
	shard int
	ended *atomic.Bool
}

type attempt struct {
	done chan struct{}
	err  error
}

func (k *serverKey) mayUseHTTP1() bool { return k.protocol != config.ProtocolHTTP2 && !k.origin.H2C }

func (k *serverKey) mayUseHTTP2() bool {
	return !k.mayUseHTTP1() || k.protocol == config.ProtocolAuto && k.origin.TLS
}

// triesHTTP2 reports whether a request is for HTTP/2, which has no upgrades.
func (s *server) triesHTTP2(req *msg.Request) bool { return s.multiplexes.Load() && req.Upgrade == nil }

func (s *server) sharedConns() []sharedConn {
	if conns := s.shared.Load(); conns != nil {
		return *conns
	}
	return nil
}

// reserve returns a stream on a connection of the request's own loop, or of any.
func (s *server) reserve(req *msg.Request, anyLoop bool) carrier {
	x := streams.Get().(*stream)
	for _, c := range s.sharedConns() {
		if (anyLoop || c.shard == req.Shard) && c.Reserve(&x.h2) {
			x.server, x.reused = s, true
			return x
		}
	}
	streams.Put(x)
	return nil
}

// connectShared returns a stream or, if the server turns out to speak only
// HTTP/1.1, a connection.
func (s *server) connectShared(req *msg.Request, due clock.Time) (carrier, error) {
	for s.triesHTTP2(req) {
		if own := (&attempt{done: make(chan struct{})}); s.dialing.CompareAndSwap(nil, own) {
			x, err := s.addShared(req, due)
			if !req.Cancel.Fired() {
				own.err = err
			}
			s.dialing.Store(nil)
			if close(own.done); x == nil {
				x = s.reserve(req, true)
			}
			if x != nil {
				return x, nil
			} else if err != nil {
				return nil, err
			}
		} else if x := s.reserve(req, true); x != nil {
			return x, nil
		}
		if err := s.awaitShared(req, due); err != nil {
			return nil, err
		}
		if x := s.reserve(req, true); x != nil {
			return x, nil
		}
	}
	return s.connect(req, due)
}

// awaitShared waits for the dial under way or, without one, for a stream to end.
func (s *server) awaitShared(req *msg.Request, due clock.Time) error {
	under, wait := s.dialing.Load(), due.Sub(clock.Now())
	if under == nil {
		under, wait = new(attempt), min(wait, starvedRetry)
	}
	timer := beginWait(req, wait)
	defer timer.end()
	select {
	case <-under.done:
		return under.err
	case <-timer.C:
	}
	if due.Expired() || req.Cancel.Fired() {
		return errBusy
	}
	return nil
}

// addShared dials a connection and takes its first stream. It returns nothing if
// another request has just done so, or the server has all the connections that it may.
func (s *server) addShared(req *msg.Request, due clock.Time) (carrier, error) {
	live := slices.DeleteFunc(slices.Clone(s.sharedConns()), func(c sharedConn) bool { return c.ended.Load() })
	if x := s.reserve(req, false); x != nil || len(live) > 0 && s.isAtLimit() {
		return x, nil
	}
	c, err := s.connect(req, due)
	if err != nil {
		return nil, err
	} else if c.idleSince != 0 { // left by a refused upgrade
		return c, nil
	}
	if !c.IsPlain() && c.Layer.ConnectionState().NegotiatedProtocol != "h2" {
		if !s.mayUseHTTP1() {
			c.discard()
			return nil, errNoHTTP2
		}
		s.multiplexes.Store(false)
		return c, nil
	}
	shared := sharedConn{shard: req.Shard, ended: new(atomic.Bool)}
	task, _ := req.Worker.(*netio.Task)
	shared.Conn, err = h2conn.Dial(c.Link, task, h2conn.Options{
		Streams: maxStreams, HeadSize: msg.ResponseLimits.HeadSize, HeadTimeout: due.Sub(clock.Now()),
		IdleTimeout: s.idleTimeout, Patience: netio.Patience{Stall: s.responseTimeout},
		Ended: func() {
			shared.ended.Store(true)
			s.countClosed()
		},
	})
	if err != nil {
		return nil, fmt.Errorf("HTTP/2: %w", err)
	}
	x := streams.Get().(*stream)
	if !shared.Reserve(&x.h2) {
		shared.Shutdown()
		return nil, errNoStreams
	}
	x.server, x.reused = s, false
	live = append(live, shared)
	s.shared.Store(&live)
	return x, nil
}

func (s *server) isAtLimit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.mayDial()
}

// closeShared closes the idle connections, and those of a retired server once they are.
func (s *server) closeShared() {
	for _, c := range s.sharedConns() {
		if s.retired.Load() || c.IsIdle() {
			c.Shutdown()
		}
	}
}
