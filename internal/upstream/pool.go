package upstream

import (
	"net/http"
	"sync/atomic"

	"edgego/internal/clock"
	"edgego/internal/msg"
)

// Pool is the servers that may answer a route's requests.
type Pool struct {
	servers []*server
	next    atomic.Uint32
	report  func(*msg.Request, *msg.Error)
}

// RoundTrip sends req to the next server, addressed to authority (if empty, the
// server's own) and target, and returns once the response's head has arrived.
// While no server has seen the request, the others are tried.
func (p *Pool) RoundTrip(req *msg.Request, authority, target []byte) (*msg.Response, error) {
	first := 0
	if len(p.servers) > 1 {
		first = int(p.next.Add(1)-1) % len(p.servers)
	}
	for tried := 1; ; tried++ {
		resp, failure := p.servers[(first+tried-1)%len(p.servers)].roundTrip(req, authority, target)
		if failure == nil {
			return resp, nil
		} else if !failure.Unsent || tried == len(p.servers) {
			return nil, failure
		}
		p.report(req, failure)
	}
}

func (s *server) roundTrip(req *msg.Request, authority, target []byte) (*msg.Response, *msg.Error) {
	req.Origin = s.origin.URL
	if len(authority) == 0 {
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
		c, failure := s.acquire(req, repeated)
		if failure != nil {
			if !repeated && failure.Fault != msg.ClientFault { // a client's error is a shared value
				failure.Unsent = true
			}
			return nil, failure
		}
		resp, err := c.exchange(req, authority, target)
		if err == nil {
			return resp, nil
		}
		failure, reach := msg.AsError(c.Blame(err)), c.reach(err)
		switch c.Release(); {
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
