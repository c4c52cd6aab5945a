package pipeline

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/keylist"
	"edgego/internal/msg"
	"edgego/internal/stage/key"
	"edgego/internal/stage/known"
)

// A probe is the client of a request that edgego makes of itself. It learns where that lands.
type probe struct {
	stops bool // at the route's threshold, before its guards

	route  *config.Route // nil if none was reached
	keys   *known.Keys
	target []byte // as rules have left it
}

func (*probe) Inform(int, *msg.Header) error { return nil }

func (*probe) StopUpload() {}

var errStopped = errors.New("the route was found")

// threshold is the first stage of every route.
type threshold struct {
	route *config.Route
	keys  *known.Keys
	next  msg.Handler
}

func (p *Pipeline) withThreshold(at place, next msg.Handler) (msg.Handler, error) {
	keys, err := p.knownKeys(at)
	return &threshold{at.route, keys, next}, err
}

func (t *threshold) Serve(req *msg.Request) (*msg.Response, error) {
	if probe, ok := req.Client.(*probe); ok {
		if probe.route, probe.keys, probe.target = t.route, t.keys, slices.Clone(req.Target); probe.stops {
			return nil, errStopped
		}
	}
	return t.next.Serve(req)
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func newRequest(u keylist.URL, client *probe) *msg.Request {
	return &msg.Request{
		Method: http.MethodGet, Authority: []byte(u.Authority()), Target: []byte(u.Target),
		Peer: netip.AddrPortFrom(loopback, 0), Client: client, Start: clock.Now(),
	}
}

// locate takes a plain GET through a site's rules and routing, under each scheme.
func (d *door) locate(u keylist.URL) (landed [2]probe) {
	for i, secure := range [...]bool{false, true} {
		landed[i].stops = true
		req := newRequest(u, &landed[i])
		req.Secure, req.Trace = secure, new(msg.Trace)
		if resp, err := msg.Try(d.routes, req); err == nil { // a rule's answer
			resp.Body.Release()
		}
		req.Finish(msg.Outcome{})
	}
	return landed
}

// sitesFor returns a door of each site that may have served a URL, under either scheme.
func (p *Pipeline) sitesFor(u keylist.URL) []*door {
	u.Scheme = ""
	return slices.CompactFunc(p.doorsFor(u), func(a, b *door) bool { return a.site == b.site })
}

// Keys returns the URLs under which the cache may hold what clients fetched as u:
// in each spelling, and as rules and cache.key change it.
func (p *Pipeline) Keys(u keylist.URL) []string { return keysAt(p.sitesFor(u), u) }

// Prefixes is Keys for all the URLs that start with u.
func (p *Pipeline) Prefixes(u keylist.URL) []string { return prefixesAt(p.sitesFor(u), u) }

func prefixesAt(doors []*door, u keylist.URL) []string {
	if strings.Contains(u.Target, "?") { // without its query it would cover other paths
		doors = nil
	}
	return keysAt(doors, u)
}

func keysAt(doors []*door, u keylist.URL) (keys []string) {
	add := func(target []byte) { keys = append(keys, u.Authority()+string(target)) }
	for _, u.Target = range u.Spellings() {
		add([]byte(u.Target))
		for _, d := range doors {
			for _, landed := range d.locate(u) {
				if landed.route == nil {
					landed.target = []byte(u.Target)
				}
				for _, r := range d.site.Routes { // a client's fields may lead to one with conditions
					if r == landed.route || r.Match != nil && len(r.Match.Headers) > 0 {
						add(key.Target(r.Cache, landed.target))
					}
				}
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Learn adds a URL to the known keys of its route, and reports whether that has any.
func (p *Pipeline) Learn(u keylist.URL) (screened bool) {
	for _, d := range p.sitesFor(u) {
		for _, landed := range d.locate(u) {
			if landed.keys != nil {
				landed.keys.Add(u.Target)
				screened = true
			}
		}
	}
	return screened
}
