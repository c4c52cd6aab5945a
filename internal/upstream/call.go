package upstream

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"edgego/internal/balance"
	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

// call is a request on its way through a pool. What it occupies is given back by
// end, also after a panic, unless a response has taken that over.
type call struct {
	req               *msg.Request
	authority, target []byte
	route             *config.Forwarding
	now               clock.Time // when the present try began
	due               clock.Time // by the route's timeout, or 0

	carrier carrier
	lease   lease
	breaker *balance.Breaker // that has yet to hear of the result
	ticket  balance.Ticket
}

// noRoute leaves everything to the pool.
var noRoute = new(config.Forwarding)

// lease is what a request occupies in a pool until its response is released.
type lease struct {
	server *balance.Server
	queue  *balance.Queue
}

func (l lease) end() {
	if l.server != nil {
		l.server.Done()
	}
	if l.queue != nil {
		l.queue.Leave()
	}
}

func (c *call) release() {
	if x := c.carrier; x != nil {
		c.carrier = nil
		x.Release()
	}
}

func (c *call) end() {
	c.release()
	if c.lease.end(); c.breaker != nil {
		c.breaker.Withdraw(c.ticket)
	}
}

// passTo has a response keep the carrier and the lease. One that may last for ever
// gets no place in the queue, where it would starve the rest.
func (c *call) passTo(resp *msg.Response) {
	kept, left := c.lease, lease{}
	if kept.queue != nil && (resp.Body.Tunnel != nil || resp.IsEventStream()) {
		kept.queue, left.queue = nil, kept.queue
	}
	c.carrier.hold(kept)
	c.carrier, c.lease = nil, left
}

// waits works out how long the server may be silent from now on. A route's
// timeout stands in for the pool's wait for a head, also when it is longer.
func (c *call) waits(ofPool time.Duration) waits {
	silence := cmp.Or(c.route.ResponseTimeout, ofPool)
	if c.due != 0 {
		if left := c.due.Sub(clock.Now()); left < silence || c.route.ResponseTimeout == 0 {
			return waits{head: left, body: silence, total: c.route.Timeout}
		}
	}
	return waits{head: silence, body: silence}
}

// atMost shortens a wait to what the route's timeout leaves.
func (c *call) atMost(wait time.Duration) time.Duration {
	now := clock.Now()
	return sooner(now.Add(wait), c.due).Sub(now)
}

// await waits for an event, a while at most, or until the client has gone.
func (c *call) await(event <-chan struct{}, wait time.Duration) {
	timer := beginWait(c.req, c.atMost(wait))
	defer timer.end()
	select {
	case <-event:
	case <-timer.C:
	}
	c.now = clock.Now()
}

// sooner returns due, or limit if that is set and comes first.
func sooner(due, limit clock.Time) clock.Time { return min(due, cmp.Or(limit, due)) }

func tooLate(timeout time.Duration) *msg.Error {
	return &msg.Error{Status: http.StatusGatewayTimeout, Fault: msg.OriginFault, Err: fmt.Errorf("no response began within %v (timeout)", timeout)}
}

// roundTrip makes a call of this server. With a response, the call has its carrier.
func (s *server) roundTrip(c *call) (*msg.Response, *msg.Error) {
	req, authority, target := c.req, c.authority, c.target
	if req.Origin = s.origin.URL; len(authority) == 0 {
		authority = s.host
	}
	if base := s.origin.BasePath; base != "" {
		target = append(append(req.Buffer(len(base)+len(target)), base...), target...)
	}
	// An origin may give up a connection just as a request leaves. That one is sent
	// again if the origin says that it has not seen it, or once if repeating it is harmless.
	// In a crowd it can be late for many connections in a row, which only time limits.
	const maxRefusals = 4
	var lateDue clock.Time
	for repeated, refusals := false, 0; ; {
		x, failure := s.acquire(req, repeated, c.due)
		if failure != nil {
			if !repeated && failure.Fault != msg.ClientFault { // a client's error is a shared value
				failure.Unsent = true
			}
			if failure.Status == http.StatusGatewayTimeout && c.due.Expired() {
				failure.Err = fmt.Errorf("%w: %w", tooLate(c.route.Timeout), failure.Err)
			}
			return nil, failure
		}
		c.carrier = x
		x.expect(c.waits(s.responseTimeout))
		resp, err := x.exchange(req, authority, target)
		if err == nil {
			return resp, nil
		}
		failure, reach := msg.AsError(x.Blame(err)), x.reach(err)
		switch c.release(); {
		case failure.Status != http.StatusBadGateway:
			return nil, failure
		case reach == late && lateDue == 0:
			lateDue = clock.Now().Add(s.connectTimeout)
		case reach == late && !lateDue.Expired():
		case reach == unseen && refusals < maxRefusals:
			refusals++
		case reach == maybeSeen && !repeated && req.IsIdempotent():
			repeated = true
		default:
			failure.Unsent = reach >= unseen && !repeated
			return nil, failure
		}
	}
}
