package proxy

import (
	"math/rand/v2"
	"net/http"
	"strconv"

	"edgego/internal/balance"
	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/upstream"
)

// The stages in this file stand before a route's cache. So each pool has its own
// objects, and the cookies that they set are not stored.

// Ruled sends a request to the pool that a rule has chosen, if one has.
type Ruled struct {
	Pools map[string]msg.Handler
	Next  msg.Handler
}

// Serve implements msg.Handler.
func (r *Ruled) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Pool == "" {
		return r.Next.Serve(req)
	}
	return r.Pools[req.Pool].Serve(req)
}

// Split shares requests between pools. Each request has a lot, from 0 to 9999, and
// the shares take their ranges from the bottom. A cookie holds the lot and not the
// pool, so a change of shares moves just the clients that it must.
type Split struct {
	route  *config.Route
	chains []msg.Handler // in the order of the route's Pools
}

// NewSplit returns a route's split, given a chain for each of its Pools.
func NewSplit(route *config.Route, chains []msg.Handler) *Split { return &Split{route, chains} }

// Serve implements msg.Handler.
func (s *Split) Serve(req *msg.Request) (*msg.Response, error) {
	lot, by := s.lotOf(req)
	chain, pool, end := s.chains[0], s.route.Pool, config.Percent(0)
	for i, share := range s.route.Split.To {
		if end += share.Share; lot < end {
			chain, pool = s.chains[1+i], share.Pool
			break
		}
	}
	if req.Trace != nil {
		req.Trace.Note("split", "%s gives it lot %d of %d, which goes to %s", by, int(lot), int(config.Whole), pool.Name)
	}
	return chain.Serve(req)
}

func (s *Split) lotOf(req *msg.Request) (lot config.Percent, by string) {
	split := s.route.Split
	if hash := upstream.HashOf(req, split.By); hash != 0 {
		return config.Percent(hash % uint64(config.Whole)), "split.by"
	} else if split.Sticky == nil {
		return rand.N(config.Whole), "chance"
	}
	value, _ := req.Header.Cookie(string(split.Sticky.Cookie))
	if n, ok := msg.ParseUint(value); ok && n < int64(config.Whole) {
		return config.Percent(n), "its cookie"
	}
	lot = rand.N(config.Whole)
	req.OnResponse(&newLot{split.Sticky, lot})
	return lot, "chance"
}

type newLot struct {
	cookie *config.Sticky
	lot    config.Percent
}

// Amend implements msg.Amender.
func (n *newLot) Amend(req *msg.Request, resp *msg.Response) {
	setCookie(req, resp, n.cookie, strconv.Itoa(int(n.lot)))
}

// Sticky keeps clients on one server of a pool, by a cookie with that server's ID.
type Sticky struct {
	Cookie *config.Sticky
	Next   msg.Handler
}

const idBase = 36

// Serve implements msg.Handler.
func (s *Sticky) Serve(req *msg.Request) (*msg.Response, error) {
	if value, ok := req.Header.Cookie(string(s.Cookie.Cookie)); ok {
		if id, err := strconv.ParseUint(string(value), idBase, 64); err == nil {
			req.Server = id
		}
	}
	req.OnResponse(s)
	return s.Next.Serve(req)
}

// Amend names the server that has answered this very request, if the cookie does not.
func (s *Sticky) Amend(req *msg.Request, resp *msg.Response) {
	if req.Origin == "" || req.Cache.Collapsed || req.Cache.Reason == msg.ReasonOriginError || resp.Status >= http.StatusInternalServerError {
		return
	}
	if id := balance.IDOf(req.Origin); id != req.Server {
		setCookie(req, resp, s.Cookie, strconv.FormatUint(id, idBase))
	}
}

func setCookie(req *msg.Request, resp *msg.Response, c *config.Sticky, value string) {
	cookie := http.Cookie{
		Name: string(c.Cookie), Value: value, Path: "/", MaxAge: int(c.TTL.Seconds()),
		Secure: req.Secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	resp.Header.Add(msg.SetCookie, []byte(cookie.String()))
}
