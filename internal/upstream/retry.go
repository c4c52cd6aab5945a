package upstream

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"edgego/internal/balance"
	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

// revisitPause is the longest wait before a server gets a request for the second time.
const revisitPause = 50 * time.Millisecond

// bodyWait is how long a head is held back for its small body.
var bodyWait = 100 * time.Millisecond

// attempt sends a call to one server after another, for as long as that is allowed.
func (p *Pool) attempt(c *call) (resp *msg.Response, failure *msg.Error) {
	req := c.req
	wish := balance.Wish{Server: req.Server, Peek: req.Trace != nil}
	if p.config.Balance == config.Hash {
		wish.Key = HashOf(req, p.config.HashBy)
	}
	m := p.servers.Pick(wish, c.now)
	if m == nil {
		return nil, p.shed(req, balance.NoServer, noServer)
	} else if req.Trace == nil {
		p.servers.Count()
	}
	c.lease.server = m.Server
	for retries := 0; m != nil; m = p.moveOn(c, &wish, &retries, m, resp, failure) {
		if resp, failure = m.Endpoint.roundTrip(c); failure == nil && p.awaitsBody(c, resp) {
			if err := c.carrier.breaksOff(clock.Now().Add(bodyWait)); err != nil {
				resp, failure = nil, msg.AsError(c.carrier.Blame(err))
			}
		}
		if wish.Peek {
			p.explain(req, m, resp, failure)
		} else {
			p.observe(c, m, resp, failure)
		}
		if failure == nil && resp.Status < http.StatusBadRequest {
			break
		}
	}
	if failure != nil && errors.Is(failure, errBusy) {
		failure = p.shed(req, balance.NoConnection, failure)
	}
	return resp, failure
}

// moveOn takes a call that m has failed to the next server. Without one, the call stays as it is.
func (p *Pool) moveOn(c *call, wish *balance.Wish, retries *int, m *member, resp *msg.Response, failure *msg.Error) *member {
	if c.due.Expired() || c.req.Cancel.Fired() {
		return nil
	}
	next, revisit := p.another(c, wish, retries, m, resp, failure)
	if next == nil {
		return nil
	} else if failure == nil {
		failure = answered(resp.Status)
	}
	m.Done()
	c.lease.server = next.Server
	c.release()
	if p.report(c.req, failure); revisit {
		c.await(nil, rand.N(revisitPause))
	}
	return next
}

// another returns the server that is to have a request after m, if any, and
// whether that one has had it before.
func (p *Pool) another(c *call, wish *balance.Wish, retries *int, m *member, resp *msg.Response, failure *msg.Error) (*member, bool) {
	policy, unsent := p.retriesOf(c), failure != nil && failure.Unsent
	if !unsent && !mayRepeat(c.req, policy, resp, failure) {
		return nil, false
	}
	c.now, wish.Tried = clock.Now(), append(wish.Tried, m.Server)
	revisit := !p.servers.CanPick(*wish, c.now)
	if unsent && !revisit {
		return p.servers.Pick(*wish, c.now), false
	}
	if *retries >= policy.Times || revisit && (!policy.Revisits || failure != nil && failure.Quiet) {
		return nil, false
	}
	// What a dead server has dropped adds no load, and is free.
	free := c.req.Trace != nil || !revisit && failure != nil && errors.Is(failure, errConnect)
	if !free && !p.servers.MayRetry(policy.Budget, c.now) {
		return nil, false
	}
	if *retries++; revisit {
		wish.Tried = nil
	}
	return p.servers.Pick(*wish, c.now), revisit
}

func isRepeatable(req *msg.Request) bool { return req.IsIdempotent() && req.Body.Stream == nil }

// awaitsBody reports whether to see all of a response before passing it on. Many
// servers write head and body apart, and one that dies between the two can be
// replaced only while the client has neither.
func (p *Pool) awaitsBody(c *call, resp *msg.Response) bool {
	return len(p.servers.Members()) > 1 && resp.Body.Length > 0 && resp.Body.Length <= msg.GatherSize &&
		isRepeatable(c.req) && p.retriesOf(c).Times > 0
}

func (p *Pool) retriesOf(c *call) *config.Retries { return cmp.Or(c.route.Retries, &p.config.Retries) }

// mayRepeat decides about a request that may have arrived.
func mayRepeat(req *msg.Request, policy *config.Retries, resp *msg.Response, failure *msg.Error) bool {
	switch {
	case !isRepeatable(req):
		return false
	case failure == nil:
		return isListed(policy.Statuses, resp.Status)
	case failure.Status == http.StatusGatewayTimeout && !errors.Is(failure, errConnect):
		return policy.Timeouts
	}
	return failure.Fault == msg.OriginFault
}

// observe tells the pool how a server did, unless the client or a limit of ours was the cause.
func (p *Pool) observe(c *call, m *member, resp *msg.Response, failure *msg.Error) {
	var result balance.Result
	switch {
	case failure != nil && !blamesServer(failure):
		return
	case failure != nil && c.due.Expired() && c.due.Sub(c.now) < c.route.Timeout/2: // it had no fair chance
		return
	case failure != nil:
		result.Failure = failure
	case isListed(p.config.Passive.Statuses, resp.Status):
		result.Failure = answered(resp.Status)
	default:
		result.Erred = resp.Status >= http.StatusInternalServerError
	}
	now := c.now
	if result.Failure != nil || p.config.Balance == config.Adaptive {
		if now = clock.Now(); c.req.Body.Stream == nil { // or else the client sets the pace
			result.Took = now.Sub(c.now)
		}
	}
	p.servers.Observe(m, result, now)
}

func (p *Pool) explain(req *msg.Request, m *member, resp *msg.Response, failure *msg.Error) {
	why := p.config.Balance
	if m.ID == req.Server {
		why = "its sticky cookie"
	} else if len(p.servers.Members()) == 1 {
		why = "its only server"
	}
	if failure == nil {
		failure = answered(resp.Status)
	}
	req.Trace.Note("pool", "%s sends it to %s (%s): %v", p.config.Name, m.Name, why, failure)
}
