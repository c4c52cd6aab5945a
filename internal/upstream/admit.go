package upstream

import (
	"errors"
	"net/http"
	"time"

	"edgego/internal/balance"
	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

// The refusals are made once, since refusing must stay cheap.
var (
	noServer     = unavailable(errors.New("every server is down, draining or unknown"), time.Second)
	queueFull    = unavailable(errors.New("the pool is at max_requests, and its queue is full"), time.Second)
	queueTimeout = unavailable(errors.New("the pool stayed at max_requests for too long"), time.Second)

	errBreakerOpen = errors.New("the circuit breaker is open")
)

// Forward is RoundTrip under a route's timeouts and retries.
func (p *Pool) Forward(req *msg.Request, authority, target []byte, route *config.Forwarding) (*msg.Response, error) {
	var c call // filled in place: a literal would be copied, which stalls the CPU
	c.req, c.authority, c.target, c.route, c.now = req, authority, target, route, req.Start
	defer c.end()
	if !p.isPlain || route.Timeout > 0 {
		if failure := p.admit(&c); failure != nil {
			return nil, failure
		}
	}
	resp, failure := p.attempt(&c)
	if c.breaker != nil && (failure == nil || blamesServer(failure)) {
		c.breaker.Settle(c.ticket, failure != nil || resp.Status >= http.StatusInternalServerError, clock.Now())
		c.breaker = nil
	}
	if failure != nil {
		return nil, failure
	}
	c.passTo(resp)
	return resp, nil
}

// blamesServer tells a server's failure from a client's, and from a request that was shed.
func blamesServer(failure *msg.Error) bool { return failure.Fault == msg.OriginFault && !failure.Quiet }

// admit takes a call past the breaker, and waits until the pool has servers and a place for it.
func (p *Pool) admit(c *call) *msg.Error {
	if c.now = clock.Now(); c.route.Timeout > 0 {
		c.due = c.now.Add(c.route.Timeout)
	}
	if breaker := p.servers.Breaker; breaker != nil {
		if wait := p.consult(c, breaker); wait > 0 {
			return p.shed(c.req, balance.BreakerOpen, unavailable(errBreakerOpen, wait))
		}
	}
	if ready := p.servers.Unready(); ready != nil {
		c.await(ready, p.config.ConnectTimeout)
	}
	queue := p.servers.Queue
	if queue != nil && !queue.TryEnter() {
		if failure := p.enqueue(c, queue); failure != nil {
			return failure
		}
		c.now = clock.Now()
	}
	c.lease.queue = queue
	return nil
}

// consult returns how long a breaker has a call stay away. One that is being explained is no trial.
func (p *Pool) consult(c *call, breaker *balance.Breaker) (wait time.Duration) {
	if c.req.Trace != nil {
		state := breaker.State(c.now)
		if c.req.Trace.Note("pool", "the circuit breaker of %s is %s", p.config.Name, state); state != "closed" {
			return time.Second
		}
	} else if c.ticket, wait = breaker.Admit(c.now); wait == 0 {
		c.breaker = breaker
	}
	return wait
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
	return p.shed(c.req, balance.QueueTimeout, queueTimeout)
}

// unavailable returns the error of a request that is shed.
func unavailable(cause error, retryAfter time.Duration) *msg.Error {
	return msg.Error{Status: http.StatusServiceUnavailable, Fault: msg.OriginFault, Quiet: true, Err: cause}.RetryAfter(retryAfter)
}

func (p *Pool) shed(req *msg.Request, why balance.Reason, failure *msg.Error) *msg.Error {
	if req.Trace != nil {
		req.Trace.Note("pool", "%s refuses it: %v", p.config.Name, failure)
	} else {
		p.servers.Shed(why, failure, clock.Now())
	}
	return failure
}
