// Package fastcgi is the client of a FastCGI server such as php-fpm.
package fastcgi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

// A worker of php-fpm serves one connection until that is closed, while others
// wait in the backlog. So connections are reused only in a rush of requests.
const (
	// linger is the longest gap between the requests of a rush, and how long a
	// connection may be idle.
	linger = 2 * time.Millisecond
	// lease is how long after its dial a connection may take a request. Backlogs are
	// served in order, so reuse delays no other client by more than this.
	lease = 20 * time.Millisecond
	// redialAfter is the pause when the backlog is full or descriptors are short.
	redialAfter = 10 * time.Millisecond
)

// Server is a FastCGI server and the connections to it. It needs no closing.
type Server struct {
	*config.FastCGI
	engine        *netio.Engine
	log           *slog.Logger
	linger, lease time.Duration

	mu      sync.Mutex
	rushEnd clock.Time
	idle    []conn // the oldest first, whose worker has had the most time to get ready
	alarm   netio.Alarm
}

// NewServer returns a server whose scripts' error streams go to log.
func NewServer(c *config.FastCGI, engine *netio.Engine, log *slog.Logger) *Server {
	return &Server{FastCGI: c, engine: engine, log: log, linger: linger, lease: lease}
}

type conn struct {
	netio.Conn
	requests uint16 // also the id of the latest
	keep     bool   // the server is asked to leave it open
	leaseEnd clock.Time
	idleEnd  clock.Time
}

// A witness is a Conn that knows whether its peer has read all that it was sent.
// PHP reads the record that ends a body only on its way to the next request. That
// tells a free worker from one that goes on after fastcgi_finish_request.
type witness interface{ Consumed() bool }

// acquire returns a connection, which is a new one if fresh is set.
func (s *Server) acquire(req *msg.Request, fresh bool) (conn, error) {
	now := clock.Now()
	s.mu.Lock()
	rush := now < s.rushEnd
	s.rushEnd = now.Add(s.linger)
	s.mu.Unlock()
	for c := s.pop(); c.Conn != nil; c = s.pop() {
		if !fresh && now < c.idleEnd && c.Quiet() && (s.Reuse == config.ReuseAlways || c.Conn.(witness).Consumed()) {
			return c, nil
		}
		if _ = c.Close(); fresh { // that frees a worker for the new one
			break
		}
	}
	raw, err := s.dial(req, now.Add(s.ConnectTimeout))
	if err != nil {
		return conn{}, err
	}
	raw.SetWritePatience(netio.Patience{Stall: s.ResponseTimeout})
	_, tells := raw.(witness)
	reuses := s.Reuse == config.ReuseAlways || s.Reuse == config.ReuseAuto && tells && s.Server.Network == "unix"
	return conn{Conn: raw, keep: rush && reuses, leaseEnd: now.Add(s.lease)}, nil
}

func (s *Server) dial(req *msg.Request, due clock.Time) (netio.Conn, error) {
	task, _ := req.Worker.(*netio.Task)
	for {
		raw, err := s.engine.Dial(netio.Dialing{
			Network: s.Server.Network, Address: s.Server.Address, Shard: req.Shard, Due: due, Task: task, Cancel: req.Cancel,
			SendsAtOnce: true,
		})
		switch {
		case err == nil:
			return raw, nil
		case req.Cancel.Fired():
			return nil, msg.ErrClientGone
		case !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, netio.ErrNoDescriptors):
			return nil, originError(err)
		case due.Expired():
			return nil, &msg.Error{Status: http.StatusServiceUnavailable, Fault: msg.OriginFault,
				Err: fmt.Errorf("it took no connection within %v (connect_timeout): %w", s.ConnectTimeout, err)}
		}
		req.Detach()
		time.Sleep(redialAfter)
	}
}

func (s *Server) pop() (c conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) > 0 {
		c = s.idle[0]
		s.idle = slices.Delete(s.idle, 0, 1)
	}
	return c
}

// putBy keeps a connection whose request has ended, and reports whether it did.
func (s *Server) putBy(c conn) bool {
	if !c.keep {
		return false
	}
	c.SetReadDue(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.idleEnd = min(s.rushEnd, c.leaseEnd); c.idleEnd.Expired() {
		return false
	}
	s.idle = append(s.idle, c)
	s.alarm.Set(c.idleEnd, s)
	return true
}

// Expire closes the connections that have been idle for long enough.
func (s *Server) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm.Clear()
	s.idle = slices.DeleteFunc(s.idle, func(c conn) bool {
		over := c.idleEnd.Expired()
		if over {
			_ = c.Close()
		} else {
			s.alarm.Set(c.idleEnd, s)
		}
		return over
	})
}
