package pipeline

import (
	"fmt"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/origin/proxy"
	"edgego/internal/upstream"
)

func (p *Pipeline) buildProxy(at place) (msg.Handler, error) {
	r := at.route
	pool, err := p.pool(r.Pool)
	if err != nil {
		return nil, err
	}
	var servers []string
	for _, origin := range r.Pool.Servers {
		servers = append(servers, origin.URL)
	}
	return p.withStorage(at, fmt.Sprintf("%q %q %q", servers, r.Pool.TLS.ServerName, r.Host), proxy.New(r, pool))
}

// pool returns the one pool that the routes share for a configured one.
func (p *Pipeline) pool(c *config.Pool) (_ *upstream.Pool, err error) {
	if p.pools[c] == nil {
		p.pools[c], err = p.shared.Upstreams.Pool(c)
	}
	return p.pools[c], err
}
