package pipeline

import (
	"fmt"

	"edgego/internal/config"
	"edgego/internal/freshness"
	"edgego/internal/msg"
	"edgego/internal/origin/proxy"
	"edgego/internal/stage/compress"
)

// buildChain returns the stages of a route, built from the last to the first.
func (p *Pipeline) buildChain(r *config.Route) (chain msg.Handler, err error) {
	if r.Static != nil {
		return p.buildStatic(r), nil
	}
	if p.pools[r.Pool] == nil {
		if p.pools[r.Pool], err = p.shared.Upstreams.Pool(r.Pool); err != nil {
			return nil, err
		}
	}
	chain = proxy.New(r, p.pools[r.Pool])
	if r.Compress {
		chain = &compress.Origin{Next: chain}
	}
	if c := r.Cache; c != nil {
		options := freshness.Options{TTL: c.TTL, Stale: c.Stale, Heuristic: c.Heuristic, Shared: c.Shared}
		stage := p.shared.Cache.Stage(source(r), options, chain)
		stage.Compresses, chain = r.Compress, stage
	}
	if r.Compress {
		chain = &compress.Stage{Next: chain, Stores: r.Cache != nil}
	}
	return chain, nil
}

// source names what decides the objects that a route stores, so that a reload
// keeps them exactly if it leaves this alone.
func source(r *config.Route) string {
	var servers []string
	for _, origin := range r.Pool.Servers {
		servers = append(servers, origin.URL)
	}
	return fmt.Sprintf("%q %q %q %q %v %v", servers, r.Pool.TLS.ServerName, r.Host, r.StrippedPrefix(), *r.Cache, r.Compress)
}
