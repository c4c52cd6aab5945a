// Package pipeline compiles a configuration into chains of stages: one for each
// route, holding only the stages that it uses.
package pipeline

import (
	"log/slog"

	"edgego/internal/config"
	"edgego/internal/logring"
	"edgego/internal/metrics"
	"edgego/internal/msg"
	"edgego/internal/origin/static"
	"edgego/internal/stage/cache"
	"edgego/internal/stage/observe"
	"edgego/internal/stage/preload"
	"edgego/internal/stage/route"
	"edgego/internal/upstream"
)

// Shared is what outlives a configuration.
type Shared struct {
	Cache     *cache.Cache
	Files     *static.Cache
	Upstreams *upstream.Registry
	Metrics   *metrics.Registry
	AccessLog *logring.Log
	Errors    *slog.Logger
}

// Pipeline is a compiled configuration.
type Pipeline struct {
	// Handlers has the first stage for each listener.
	Handlers map[config.Listener]msg.Handler

	shared Shared
	pools  map[*config.Pool]*upstream.Pool
	routes []*metrics.Route
}

// Build compiles cfg. Whatever the result, call Claim on the pipeline that is to run.
func Build(cfg *config.Config, shared Shared) (*Pipeline, error) {
	p := &Pipeline{Handlers: map[config.Listener]msg.Handler{}, shared: shared, pools: map[*config.Pool]*upstream.Pool{}}
	first := observe.Stage{Unrouted: p.counters("", ""), Combined: cfg.AccessLog.Format == "combined", Errors: shared.Errors}
	if !cfg.AccessLog.Off {
		first.AccessLog = shared.AccessLog
	}
	routers := map[config.Listener]*route.Router{}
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
	name := site.Listen[0].Address
	if len(site.Hosts) > 0 {
		name = site.Hosts[0]
	}
	routes := new(route.Site)
	for _, r := range site.Routes {
		chain, err := p.buildChain(r)
		if err != nil {
			return nil, err
		}
		if len(r.Preload) > 0 {
			chain = preload.New(r, chain)
		}
		routes.Add(r.Path, &route.Route{Handler: chain, Metrics: p.counters(name, r.Path)})
	}
	return routes, nil
}
