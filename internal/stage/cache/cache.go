// Package cache is the stage that answers from the store, by RFC 9111, and lets
// concurrent requests for one object share one fetch.
package cache

import (
	"bytes"
	"net/http"
	"net/url"
	"strconv"

	"edgego/internal/conditional"
	"edgego/internal/freshness"
	"edgego/internal/msg"
	"edgego/internal/store"
)

// Cache is what all cached routes share. It outlives reloads.
type Cache struct {
	store *store.Store
	// report logs an origin's failure that no client will see.
	report func(*msg.Request, *msg.Error)

	fills       fillTable
	uncacheable marks // keys whose requests should not wait for each other
	failing     marks // keys whose origin is left alone for now
}

// New returns a cache on a store.
func New(s *store.Store, report func(*msg.Request, *msg.Error)) *Cache {
	return &Cache{store: s, report: report}
}

// Stage is the cache of one route.
type Stage struct {
	*Cache
	next    msg.Handler
	options freshness.Options
	scope   uint64
}

// Stage returns a stage in front of next. Source names all that, beside the
// request, decides what next answers: stages with another source share nothing.
func (c *Cache) Stage(source string, options freshness.Options, next msg.Handler) *Stage {
	return &Stage{Cache: c, next: next, options: options, scope: c.store.Hash([]byte(source)) &^ 1}
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	wishes := freshness.WishesOf(&req.Header)
	if reason := reasonToBypass(req); reason != msg.NoReason {
		return s.bypass(req, reason)
	}
	v := visit{Stage: s, req: req, wishes: wishes, credentials: freshness.CredentialsOf(req, s.options)}
	v.key = store.Key{URL: urlKey(req, req.Target), Scope: s.scope}
	if req.Secure {
		v.key.Scope |= 1
	}
	found := v.lookUp()
	if found != nil {
		if now := req.Start.UnixNano(); meta(found.Meta).policy().Fresh(now) {
			return v.serveStored(found, msg.CacheHit, now), nil
		}
	}
	return v.resolve(found)
}

func reasonToBypass(req *msg.Request) msg.CacheReason {
	switch {
	case req.Method != "GET" && req.Method != "HEAD":
		return msg.ReasonMethod
	case req.Upgrade != nil:
		return msg.ReasonUpgrade
	case req.Body.Length != 0: // the origin might read it, and the key cannot
		return msg.ReasonRequestBody
	case req.Header.HasAny(1<<msg.IfMatch | 1<<msg.IfUnmodifiedSince):
		return msg.ReasonPrecondition
	}
	return msg.NoReason
}

// bypass forwards a request, and invalidates what it may have changed.
func (s *Stage) bypass(req *msg.Request, reason msg.CacheReason) (*msg.Response, error) {
	req.Cache = msg.CacheResult{Outcome: msg.CacheBypass, Reason: reason}
	resp, err := s.next.Serve(req)
	if err == nil && !req.IsSafe() && resp.Status < http.StatusBadRequest {
		s.store.Purge(urlKey(req, req.Target))
		s.invalidateNamed(req, resp.Header.Get(msg.Location))
		s.invalidateNamed(req, resp.Header.Get(msg.ContentLocation))
	}
	return resp, err
}

// invalidateNamed purges a URL that a response names, if it is on the request's host.
func (s *Stage) invalidateNamed(req *msg.Request, reference []byte) {
	if reference == nil {
		return
	}
	base, err := url.ParseRequestURI(string(req.Target))
	if err != nil {
		return
	}
	base.Host = string(req.Authority)
	if named, err := base.Parse(string(reference)); err == nil {
		if host, _ := msg.NormalAuthority([]byte(named.Host), named.Scheme == "https"); bytes.Equal(host, req.Authority) {
			s.store.Purge(urlKey(req, []byte(named.RequestURI())))
		}
	}
}

func urlKey(req *msg.Request, target []byte) []byte {
	return append(append(req.Buffer(len(req.Authority)+len(target)), req.Authority...), target...)
}

// visit is one GET or HEAD request on its way through the cache.
type visit struct {
	*Stage
	req         *msg.Request
	key         store.Key // with the variant, once the fields that matter are known
	credentials freshness.Credentials
	wishes      freshness.Wishes
}

// lookUp returns the stored object that suits the request, fresh or not. It
// notes in the request what kind of miss it would be.
func (v *visit) lookUp() *store.Object {
	result := &v.req.Cache
	*result = msg.CacheResult{Outcome: msg.CacheMiss}
	found := v.store.Newest(v.key.URL, v.key.Scope)
	if found == nil {
		return nil
	}
	if v.selectVariant(found.Meta); !bytes.Equal(v.key.Variant, found.Variant) {
		found.Release()
		if found = v.store.Get(v.key); found == nil {
			result.Outcome = msg.CacheVaryMiss
			return nil
		}
	}
	if result.Reason = meta(found.Meta).policy().Refuses(v.credentials); result.Reason != msg.NoReason {
		found.Release()
		return nil
	}
	result.Outcome = msg.CacheExpired
	return found
}

func (v *visit) selectVariant(m meta) { v.key.Variant = variantOf(v.req, m) }

func variantOf(req *msg.Request, m meta) []byte {
	const usualSize = 128
	if vary := m.vary(); len(vary) > 0 {
		return freshness.AppendVariant(req.Buffer(usualSize), vary, req)
	}
	return nil
}

// serveStored answers with an object, and takes over the reference to it.
func (v *visit) serveStored(o *store.Object, outcome msg.CacheOutcome, now int64) *msg.Response {
	o.Touch()
	v.req.Cache.Outcome = outcome
	return v.respond(o.Meta, bodyOf(o), now)
}

func bodyOf(o *store.Object) msg.Body {
	return msg.Body{Length: int64(len(o.Body)), Bytes: o.Body, Lendable: o.Lendable, Owner: o}
}

// respond makes the answer to the request from a whole response.
func (v *visit) respond(m meta, body msg.Body, now int64) *msg.Response {
	req, policy := v.req, m.policy()
	resp := req.Respond(m.status())
	resp.Block, resp.Body = m.block(), body
	age := policy.Age(now)
	if req.Cache.TTL = int64(policy.Lifetime) - age; age > 0 || req.Cache.Outcome.FromStore() {
		resp.Header.Add(msg.Age, strconv.AppendInt(req.Buffer(12), age, 10))
	}
	conditional.Apply(req, resp)
	return resp
}
