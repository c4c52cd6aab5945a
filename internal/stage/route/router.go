// Package route is the stage that picks a request's site and route.
package route

import (
	"net/http"

	"edgego/internal/hostmap"
	"edgego/internal/msg"
)

var errNoSite = msg.Refuse(http.StatusMisdirectedRequest, "no site is configured for this host")

// Router is the stage for one listener.
type Router struct {
	hosts    hostmap.Map[msg.Handler]
	fallback msg.Handler
}

// Add adds a Site, or the stage before it, for the given hosts, or with none for any host.
func (r *Router) Add(hosts []string, site msg.Handler) {
	if len(hosts) == 0 {
		r.fallback = site
	}
	for _, host := range hosts {
		r.hosts.Add(host, site)
	}
}

// Serve implements msg.Handler.
func (r *Router) Serve(req *msg.Request) (*msg.Response, error) {
	if !r.hosts.IsEmpty() {
		if site, ok := hostmap.Find(&r.hosts, req.Hostname()); ok {
			if req.Trace != nil {
				req.Trace.Note("site", "the one that lists the host %s", req.Hostname())
			}
			return site.Serve(req)
		}
	}
	if r.fallback == nil {
		return nil, errNoSite
	} else if req.Trace != nil {
		req.Trace.Note("site", "the one without hosts, which takes any")
	}
	return r.fallback.Serve(req)
}
