package upstream

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"edgego/internal/balance"
	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

var (
	errNoServer     = errors.New("every server is down, draining or unknown")
	errBreakerOpen  = errors.New("the circuit breaker is open")
	errQueueFull    = errors.New("the pool is at max_requests, and its queue is full")
	errQueueTimeout = errors.New("the pool stayed at max_requests for too long")
)

// lease is what a request occupies until its response is released.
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

// Forward is RoundTrip under a route's timeouts and retries.
func (p *Pool) Forward(req *msg.Request, authority, target []byte, route *config.Forwarding) (*msg.Response, error) {
	c, now := call{req: req, route: route}, req.Start
	if !p.timeless || route.Timeout > 0 {
		now = clock.Now()
	}
	if route.Timeout > 0 {
		c.due = now.Add(route.Timeout)
	}
	breaker := p.servers.Breaker
	if breaker != nil && req.Trace != nil {
		req.Trace.Note("pool", "the circuit breaker of %s is %s", p.config.Name, breaker.State(now))
		if breaker.State(now) != "closed" {
			return nil, unavailable(errBreakerOpen, time.Second)
		}
		breaker = nil
	}
	var ticket balance.Ticket
	if breaker != nil {
		var wait time.Duration
		if ticket, wait = breaker.Admit(now); wait > 0 {
			return nil, p.shed(req, balance.BreakerOpen, unavailable(errBreakerOpen, wait))
		}
	}
	resp, failure := p.admit(c, authority, target, now)
	switch {
	case breaker == nil:
	case failure == nil:
		breaker.Settle(ticket, resp.Status >= http.StatusInternalServerError, clock.Now())
	case blamesServer(failure):
		breaker.Settle(ticket, true, clock.Now())
	default:
		breaker.Withdraw(ticket)
	}
	if failure != nil {
		return nil, failure
	}
	return resp, nil
}

// blamesServer tells a server's failure from a client's, and from a request that was shed.
func blamesServer(failure *msg.Error) bool { return failure.Fault == msg.OriginFault && !failure.Quiet }

// admit makes a call once the pool has servers and a place for it.
func (p *Pool) admit(c call, authority, target []byte, now clock.Time) (*msg.Response, *msg.Error) {
	if ready := p.servers.Unready(); ready != nil {
		c.await(ready, p.config.ConnectTimeout)
		now = clock.Now()
	}
	queue := p.servers.Queue
	if queue != nil && !queue.TryEnter() {
		if failure := p.enqueue(&c, queue); failure != nil {
			return nil, failure
		}
		now = clock.Now()
	}
	x, held, resp, failure := p.attempt(c, authority, target, now)
	if failure == nil && resp.Body.Tunnel == nil && (queue == nil || !resp.IsEventStream()) {
		held.queue = queue
	} else if queue != nil { // what lasts for ever would starve the rest
		queue.Leave()
	}
	if failure != nil {
		return nil, failure
	}
	x.hold(held)
	return resp, nil
}

func (p *Pool) enqueue(c *call, queue *balance.Queue) *msg.Error {
	if !queue.Join() {
		return p.shed(c.req, balance.QueueFull, queueFull)
	}
	timer := beginWait(c.req, c.atMost(p.config.Queue.Timeout))
	defer timer.end()
	switch {
	case queue.Wait(timer.C):
		return nil
	case c.req.Cancel.Fired():
		return msg.ErrClientGone
	}
	return p.shed(c.req, balance.QueueTimeout, unavailable(errQueueTimeout, time.Second))
}

// queueFull is made once, since refusing must stay cheap.
var queueFull = unavailable(errQueueFull, time.Second)

// unavailable returns the error of a request that is shed.
func unavailable(cause error, retryAfter time.Duration) *msg.Error {
	seconds := int((retryAfter + time.Second - 1) / time.Second)
	return msg.Error{Status: http.StatusServiceUnavailable, Fault: msg.OriginFault, Quiet: true, Err: cause}.With("Retry-After", strconv.Itoa(seconds))
}

func (p *Pool) shed(req *msg.Request, why balance.Reason, failure *msg.Error) *msg.Error {
	if req.Trace != nil {
		req.Trace.Note("pool", "%s refuses it: %v", p.config.Name, failure)
	} else {
		p.servers.Shed(why, failure, clock.Now())
	}
	return failure
}
