// Package route is the stage that picks a request's site and route.
package route

import (
	"bytes"
	"net/http"
	"strings"

	"edgego/internal/hostmap"
	"edgego/internal/metrics"
	"edgego/internal/msg"
)

var (
	errNoSite    = msg.Refuse(http.StatusMisdirectedRequest, "no site is configured for this host")
	errNoRoute   = msg.Refuse(http.StatusNotFound, "no route matches this path")
	errAmbiguous = msg.Refuse(http.StatusBadRequest, "dot segments, or repeated or encoded slashes, make the route ambiguous")
)

// Route is where matching requests go.
type Route struct {
	Handler msg.Handler
	Metrics *metrics.Route
}

// Site is a set of routes.
type Site struct {
	exact    map[string]*Route
	subtrees map[string]*Route // by their path without the final slash
	root     *Route
	longest  int // of the keys above
}

// Add adds a route. A path that ends in a slash matches its subtree and itself
// without the slash; any other matches exactly.
func (s *Site) Add(path string, r *Route) {
	if s.exact == nil {
		s.exact, s.subtrees = map[string]*Route{}, map[string]*Route{}
	}
	switch top, subtree := strings.CutSuffix(path, "/"); {
	case top == "":
		s.root = r
	case subtree:
		s.subtrees[top], s.longest = r, max(s.longest, len(top))
	default:
		s.exact[path], s.longest = r, max(s.longest, len(path))
	}
}

// match returns the longest route for a decoded path.
func (s *Site) match(path []byte) *Route {
	if len(path) > s.longest {
		path = path[:max(bytes.LastIndexByte(path[:s.longest+1], '/'), 0)]
	} else if r := s.exact[string(path)]; r != nil {
		return r
	}
	for ; len(path) > 0; path = path[:max(bytes.LastIndexByte(path, '/'), 0)] {
		if r := s.subtrees[string(path)]; r != nil {
			return r
		}
	}
	return s.root
}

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
			return site.Serve(req)
		}
	}
	if r.fallback == nil {
		return nil, errNoSite
	}
	return r.fallback.Serve(req)
}

// Serve implements msg.Handler.
func (s *Site) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Target[0] == '*' { // OPTIONS about the server itself
		return req.Respond(http.StatusOK), nil
	}
	route, err := s.choose(req)
	if err != nil {
		return nil, err
	} else if route == nil {
		return nil, errNoRoute
	}
	req.Route = route.Metrics
	return route.Handler.Serve(req)
}

// choose returns the route that every reading of the path leads to. Origins
// differ in how they read an odd path, so one that could reach two routes
// might get round the guards of either.
func (s *Site) choose(req *msg.Request) (*Route, error) {
	path := req.Path()
	odd, err := inspect(path)
	if err != nil {
		return nil, err
	} else if odd == 0 {
		return s.match(path), nil
	}
	req.DotSegments = odd&dotSegments != 0
	scratch := req.Buffer(len(path) + 1)
	route := s.match(read(scratch, path, 0))
	for way := odd &^ escapes; way != 0; way = (way - 1) & odd &^ escapes {
		if s.match(read(scratch, path, way)) != route {
			return nil, errAmbiguous
		}
	}
	return route, nil
}
