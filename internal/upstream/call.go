package upstream

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

// call is a request on its way to a server. It is passed by value, to stay off the heap.
type call struct {
	req               *msg.Request
	authority, target []byte
	route             *config.Forwarding
	due               clock.Time // by the route's timeout, or 0
	waits             waits
}

// noRoute leaves everything to the pool.
var noRoute = new(config.Forwarding)

// setWaits works out how long the server may be silent from now on. A route's
// timeout stands in for the pool's wait for a head, also when it is longer.
func (c *call) setWaits(ofPool time.Duration) {
	silence := cmp.Or(c.route.ResponseTimeout, ofPool)
	if c.waits = (waits{head: silence, body: silence}); c.due == 0 {
		return
	}
	if left := c.due.Sub(clock.Now()); left < silence || c.route.ResponseTimeout == 0 {
		c.waits.head, c.waits.total = left, c.route.Timeout
	}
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
}

// sooner returns due, or limit if that is set and comes first.
func sooner(due, limit clock.Time) clock.Time { return min(due, cmp.Or(limit, due)) }

func tooLate(timeout time.Duration) *msg.Error {
	return &msg.Error{Status: http.StatusGatewayTimeout, Fault: msg.OriginFault, Err: fmt.Errorf("no response began within %v (timeout)", timeout)}
}

// roundTrip makes a call of this server, and returns the response with its owner.
func (s *server) roundTrip(c call, authority, target []byte) (carrier, *msg.Response, *msg.Error) {
	req := c.req
	req.Origin = s.origin.URL
	if c.authority, c.target = authority, target; len(authority) == 0 {
		c.authority = s.host
	}
	if base := s.origin.BasePath; base != "" {
		c.target = append(append(req.Buffer(len(base)+len(target)), base...), target...)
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
			return nil, nil, failure
		}
		c.setWaits(s.responseTimeout)
		resp, err := x.exchange(c)
		if err == nil {
			return x, resp, nil
		}
		failure, reach := msg.AsError(x.Blame(err)), x.reach(err)
		switch x.Release(); {
		case failure.Status != http.StatusBadGateway:
			return nil, nil, failure
		case reach == late && lateDue == 0:
			lateDue = clock.Now().Add(s.connectTimeout)
		case reach == late && !lateDue.Expired():
		case reach == unseen && refusals < maxRefusals:
			refusals++
		case reach == maybeSeen && !repeated && req.IsIdempotent():
			repeated = true
		default:
			failure.Unsent = reach >= unseen && !repeated
			return nil, nil, failure
		}
	}
}
