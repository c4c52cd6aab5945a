// Package pipeline compiles a configuration into chains of stages: one for each
// route, holding only the stages that it uses.
package pipeline

import (
	"fmt"
	"log/slog"
	"strings"

	"edgego/internal/config"
	"edgego/internal/freshness"
	"edgego/internal/logring"
	"edgego/internal/metrics"
	"edgego/internal/msg"
	"edgego/internal/origin/proxy"
	"edgego/internal/stage/cache"
	"edgego/internal/stage/observe"
	"edgego/internal/stage/route"
	"edgego/internal/upstream"
)

// Shared is what outlives a configuration.
type Shared struct {
	Cache     *cache.Cache
	Upstreams *upstream.Registry
	Metrics   *metrics.Registry
	AccessLog *logring.Log
	Errors    *slog.Logger
}

// Pipeline is a compiled configuration.
type Pipeline struct {
	// Handlers has the first stage for each listen address.
	Handlers map[string]msg.Handler

	shared Shared
	pools  map[*config.Pool]*upstream.Pool
	routes []*metrics.Route
}

// Build compiles cfg. Whatever the result, call Claim on the pipeline that is to run.
func Build(cfg *config.Config, shared Shared) (*Pipeline, error) {
	p := &Pipeline{Handlers: map[string]msg.Handler{}, shared: shared, pools: map[*config.Pool]*upstream.Pool{}}
	first := observe.Stage{Unrouted: p.counters("", ""), Combined: cfg.AccessLog.Format == "combined", Errors: shared.Errors}
	if !cfg.AccessLog.Off {
		first.AccessLog = shared.AccessLog
	}
	routers := map[string]*route.Router{}
	for _, site := range cfg.Sites {
		routes, err := p.buildSite(site)
		if err != nil {
			return nil, err
		}
		for _, address := range site.Listen {
			if routers[address] == nil {
				stage := first
				routers[address] = new(route.Router)
				stage.Next, p.Handlers[address] = routers[address], &stage
			}
			routers[address].Add(site.Hosts, routes)
		}
	}
	return p, nil
}

// Claim retires the pools and metrics that this pipeline does not use.
func (p *Pipeline) Claim() {
	var pools []*upstream.Pool
	for _, pool := range p.pools {
		pools = append(pools, pool)
	}
	p.shared.Upstreams.Retain(pools)
	p.shared.Metrics.Retain(p.routes)
}

func (p *Pipeline) counters(site, path string) *metrics.Route {
	counters := p.shared.Metrics.Route(site, path)
	p.routes = append(p.routes, counters)
	return counters
}

func (p *Pipeline) buildSite(site *config.Site) (*route.Site, error) {
	name := site.Listen[0]
	if len(site.Hosts) > 0 {
		name = site.Hosts[0]
	}
	routes := new(route.Site)
	for _, r := range site.Routes {
		chain, err := p.buildChain(r)
		if err != nil {
			return nil, err
		}
		routes.Add(r.Path, &route.Route{Handler: chain, Metrics: p.counters(name, r.Path)})
	}
	return routes, nil
}

func (p *Pipeline) buildChain(r *config.Route) (chain msg.Handler, err error) {
	if p.pools[r.Pool] == nil {
		if p.pools[r.Pool], err = p.shared.Upstreams.Pool(r.Pool); err != nil {
			return nil, err
		}
	}
	chain = proxy.New(r, p.pools[r.Pool])
	if c := r.Cache; c != nil {
		options := freshness.Options{TTL: c.TTL, Stale: c.Stale, Heuristic: c.Heuristic}
		chain = p.shared.Cache.Stage(source(r), options, chain)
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
	stripped := ""
	if r.StripPrefix {
		stripped = strings.TrimSuffix(r.Path, "/")
	}
	return fmt.Sprintf("%q %q %q %q %v", servers, r.Pool.TLS.ServerName, r.Host, stripped, *r.Cache)
}
