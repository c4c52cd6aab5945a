package pipeline

import (
	"edgego/internal/msg"
	"edgego/internal/redisconn"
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

func (p *Pipeline) withClient(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withSiteHeaders(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withHeaders(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withAccess(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withLimits(_ place, next msg.Handler) (msg.Handler, error) { return next, nil }

func (p *Pipeline) withIdentityLimits(_ place, next msg.Handler) (msg.Handler, error) {
	return next, nil
}
