// Package limit has the stages that bound how often clients ask, how much at once,
// and how much they send.
package limit

import (
	"fmt"
	"net/http"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/limiter"
	"edgego/internal/msg"
)

// Limit is one rate or concurrency limit, as one route applies it.
type Limit struct {
	by    []config.LimitKey
	route string
	key   func([]byte) limiter.Key

	rate        *limiter.Rate // or else:
	concurrency *limiter.Concurrency
	most        int

	name    string
	refusal *msg.Error // without Retry-After
	soon    *msg.Error // with the usual one
}

// Rate returns a rate limit for the route of a name.
func Rate(c *config.RateLimit, route string, counts *limiter.Rate) *Limit {
	l := newLimit(&c.Counting, route, fmt.Sprintf("%s (rate_limit)", c.Rate.Text))
	l.rate, l.key = counts, counts.Key
	return l
}

// Concurrency returns a concurrency limit for the route of a name.
func Concurrency(c *config.ConcurrencyLimit, route string, counts *limiter.Concurrency) *Limit {
	l := newLimit(&c.Counting, route, fmt.Sprintf("%d at once (concurrency_limit)", c.Max))
	l.concurrency, l.most, l.key = counts, c.Max, counts.Key
	return l
}

func newLimit(c *config.Counting, route, name string) *Limit {
	refusal := msg.Refuse(http.StatusTooManyRequests, "the limit is %s", name)
	return &Limit{by: c.By, route: route, name: name, refusal: refusal, soon: refusal.RetryAfter(time.Second)}
}

func (l *Limit) refuse(wait time.Duration) *msg.Error {
	if wait <= time.Second {
		return l.soon
	}
	return l.refusal.RetryAfter(wait)
}

// Stage admits a request if all its limits do. One that is refused counts against none.
type Stage struct {
	Limits []*Limit
	Next   msg.Handler
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	if err := admit(req, s.Limits); err != nil {
		return nil, err
	}
	return s.Next.Serve(req)
}

func admit(req *msg.Request, limits []*Limit) error {
	if len(limits) == 0 {
		return nil
	}
	l, rest := limits[0], limits[1:]
	key, err := l.keyOf(req)
	switch {
	case err != nil:
	case req.Trace != nil:
		if err = l.explain(req, key); err == nil {
			err = admit(req, rest)
		}
	case l.rate != nil:
		if wait := l.rate.Take(key, clock.Now()); wait > 0 {
			return l.refuse(wait)
		} else if err = admit(req, rest); err != nil {
			l.rate.Return(key)
		}
	default:
		hold := l.concurrency.Enter(key, l.most)
		if hold == nil {
			return l.soon
		} else if err = admit(req, rest); err != nil {
			hold.Leave()
		} else {
			req.OnFinish((*leaver)(hold))
		}
	}
	return err
}

type leaver limiter.Hold

func (l *leaver) Finish(*msg.Request, msg.Outcome) { (*limiter.Hold)(l).Leave() }

// explain decides as admit does, and counts nothing.
func (l *Limit) explain(req *msg.Request, key limiter.Key) error {
	var wait time.Duration
	if l.rate != nil {
		wait = l.rate.Peek(key, clock.Now())
	} else if l.concurrency.Count(key) >= l.most {
		wait = time.Second
	}
	if wait > 0 {
		req.Trace.Note("limit", "over %s", l.name)
		return l.refuse(wait)
	}
	req.Trace.Note("limit", "within %s", l.name)
	return nil
}
