package pipeline

import (
	"slices"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/redisconn"
	"edgego/internal/stage/access"
	"edgego/internal/stage/client"
	"edgego/internal/stage/headers"
)

// redis returns the connection to the configuration's Redis, or nil if it names none.
// It stays the same through reloads while the setting does, so it may be part of a key for keep.
func (p *Pipeline) redis() *redisconn.Conn {
	c := p.config.Redis
	if c == nil {
		return nil
	}
	conn, _ := keep(p, *c, func() (*redisconn.Conn, error) { return redisconn.Open(*c, p.shared.Errors), nil })
	return conn
}

// controls returns the place's own.
func (at place) controls() *config.Controls {
	if at.route == nil {
		return &at.site.Controls
	}
	return &at.route.Controls
}

func (p *Pipeline) withClient(_ place, next msg.Handler) (msg.Handler, error) {
	if p.config.RequestID {
		next = &headers.ID{Next: next}
	}
	return client.New(&p.config.Surroundings, next), nil
}

// withHeaders changes responses, and keeps from a cache what proxies pass on.
func (p *Pipeline) withHeaders(at place, next msg.Handler) (msg.Handler, error) {
	if at.route != nil && at.route.Cache != nil && p.config.BelievesFields() {
		next = &client.Unkeyed{Next: next}
	}
	if c := at.controls().Headers.Response; c != nil {
		next = headers.NewResponse(c, at.route == nil, next)
	}
	return next, nil
}

// withRequestHeaders comes after the guards, so that it may remove or replace credentials.
func withRequestHeaders(at place, next msg.Handler) (msg.Handler, error) {
	for _, c := range slices.Backward(at.requestChanges()) {
		next = headers.NewRequest(c, next)
	}
	return next, nil
}

// requestChanges returns the site's and the route's, if they have any. They decide
// what an origin answers as much as the URL does.
func (at place) requestChanges() []*config.HeaderChanges {
	both := []*config.HeaderChanges{at.site.Headers.Request, at.route.Headers.Request}
	return slices.DeleteFunc(both, func(c *config.HeaderChanges) bool { return c == nil })
}

func (p *Pipeline) withAccess(at place, next msg.Handler) (msg.Handler, error) {
	if c := at.controls(); c.Restricts() {
		next = &access.Stage{Allow: &c.Allow, Deny: &c.Deny, Next: next}
	}
	return next, nil
}
