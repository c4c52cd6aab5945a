package route

import (
	"bytes"
	"iter"
	"net/http"
	"slices"
	"strings"

	"edgego/internal/config"
	"edgego/internal/metrics"
	"edgego/internal/msg"
)

var (
	errNoRoute   = msg.Refuse(http.StatusNotFound, "no route matches this path")
	errNoMethod  = msg.Refuse(http.StatusMethodNotAllowed, "no route for this path takes this method")
	errAmbiguous = msg.Refuse(http.StatusBadRequest, "dot segments, or repeated or encoded slashes, make the route ambiguous")
	errDoubtful  = msg.Refuse(http.StatusBadRequest, "the method, or a repeated or oddly spelled field or parameter, makes the route ambiguous")
)

// Route is where matching requests go.
type Route struct {
	Config  *config.Route
	Handler msg.Handler
	Metrics *metrics.Route

	match   *match // nil if the path is enough
	guarded bool
}

// Site is a set of routes. Those of one path are listed in the order that they are tried.
type Site struct {
	exact    map[string][]*Route
	subtrees map[string][]*Route // by their path without the final slash
	root     []*Route
	longest  int      // of the keys above
	methods  []string // that some route names
}

// Add adds a route. A path that ends in a slash matches its subtree and itself
// without the slash; any other matches exactly.
func (s *Site) Add(r *Route) {
	if s.exact == nil {
		s.exact, s.subtrees = map[string][]*Route{}, map[string][]*Route{}
	}
	if r.guarded = r.Config.HasOwnGuards(); r.Config.Match != nil {
		r.match = newMatch(r.Config.Match)
		s.methods = union(s.methods, r.match.methods)
	}
	top, subtree := strings.CutSuffix(r.Config.Path, "/")
	switch s.longest = max(s.longest, len(top)); {
	case top == "":
		s.root = enlist(s.root, r)
	case subtree:
		s.subtrees[top] = enlist(s.subtrees[top], r)
	default:
		s.exact[top] = enlist(s.exact[top], r)
	}
}

// enlist adds a route to those of its path, where one without conditions stays last.
func enlist(routes []*Route, r *Route) []*Route {
	if last := len(routes) - 1; last >= 0 && routes[last].match == nil {
		return slices.Insert(routes, last, r)
	}
	return append(routes, r)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Serve implements msg.Handler.
func (s *Site) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Target[0] == '*' { // OPTIONS about the server itself
		return req.Respond(http.StatusOK), nil
	}
	route, err := s.choose(req)
	if err != nil {
		return nil, err
	} else if req.Trace != nil {
		req.Trace.Note("route", "%s", route.Config)
	}
	req.Route = route.Metrics
	return route.Handler.Serve(req)
}

// choose returns the route that every reading of the path leads to. Origins
// differ in how they read an odd path, so one that could reach two routes
// might get round the guards of either.
func (s *Site) choose(req *msg.Request) (*Route, error) {
	path, odd, err := req.CleanPath()
	if err != nil {
		return nil, err
	}
	req.DotSegments = odd&msg.DotSegments != 0
	route, err := s.Lookup(req, path)
	for reading := range req.OtherReadings(odd) {
		if other, _ := s.Lookup(req, reading); other != route {
			return nil, errAmbiguous
		}
	}
	return route, err
}

// Lookup returns the route that req would take if it had this decoded, clean
// path, or else its refusal. It changes nothing.
func (s *Site) Lookup(req *msg.Request, path []byte) (chosen *Route, err error) {
	for r := range s.candidates(path) {
		v := holds
		if r.match != nil {
			v = r.match.judge(req, path, s.methods)
		}
		switch {
		case chosen == nil && v&holds != 0:
			chosen = r
		case v != fails && r.guarded: // an origin may see a request that this route was to check
			return nil, errDoubtful
		}
		if v == holds {
			break
		}
	}
	if chosen == nil {
		return nil, s.refusal(req, path)
	}
	return chosen, nil
}

// candidates yields the routes whose path covers a decoded one, from the longest.
func (s *Site) candidates(path []byte) iter.Seq[*Route] {
	return func(yield func(*Route) bool) {
		var routes []*Route
		if len(path) > s.longest {
			path = parent(path[:s.longest+1])
		} else {
			routes = s.exact[string(path)]
		}
		for done := false; ; {
			for _, r := range routes {
				if !yield(r) {
					return
				}
			}
			switch {
			case done:
				return
			case len(path) == 0:
				routes, done = s.root, true
			default:
				routes, path = s.subtrees[string(path)], parent(path)
			}
		}
	}
}

func parent(path []byte) []byte { return path[:max(bytes.LastIndexByte(path, '/'), 0)] }

// refusal is for a request that no route takes.
func (s *Site) refusal(req *msg.Request, path []byte) error {
	var allowed []string
	for r := range s.candidates(path) {
		if r.match.judgeResource(req, path)&holds != 0 {
			allowed = union(allowed, r.match.methods)
		}
	}
	if allowed == nil {
		return errNoRoute
	}
	return errNoMethod.With("Allow", strings.Join(allowed, ", "))
}
