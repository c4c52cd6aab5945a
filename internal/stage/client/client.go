// Package client is the stage that finds out who asks. It believes the forwarding
// fields of trusted proxies and removes anyone else's, so later stages may rely on them.
package client

import (
	"bytes"
	"strings"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// Stage stands before the sites.
type Stage struct {
	trusted *config.Networks // nil if no fields are believed
	field   string           // that names the client
	// doubtsQUIC says that trusted addresses may be passing on a client's own
	// packets, which no PROXY header announces.
	doubtsQUIC bool
	initials   [256]bool // of the names that a claim may have, which rules out most fields
	next       msg.Handler
}

// New returns the stage for a configuration.
func New(c *config.Surroundings, next msg.Handler) *Stage {
	s := &Stage{field: string(c.ClientHeader), doubtsQUIC: len(c.ProxyProtocol) > 0, next: next}
	if c.BelievesFields() {
		s.trusted = &c.TrustedProxies
	}
	for c := range s.initials {
		s.initials[c] = strings.ContainsRune("xfc", rune(msg.Lower(byte(c)))) || s.trusted != nil && msg.StartsLike([]byte{byte(c)}, s.field[:1])
	}
	return s
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	if s.trusted != nil && s.trusted.Contains(req.Peer.Addr()) && (req.Version != msg.HTTP3 || !s.doubtsQUIC) {
		s.believe(req)
	} else if s.hasClaims(&req.Header) {
		req.Header.DelFunc(s.isClaim)
		if req.Trace != nil {
			req.Trace.Note("client", "%s is no trusted proxy, so its forwarding fields are dropped", req.Peer.Addr())
		}
	}
	return s.next.Serve(req)
}

func (s *Stage) hasClaims(h *msg.Header) bool {
	fields := h.All()
	for i := range fields {
		if f := &fields[i]; s.initials[f.Name[0]] && claimIDs.Has(f.ID) && s.isClaim(f) {
			return true
		}
	}
	return false
}

func (s *Stage) isClaim(f *msg.Field) bool {
	return isForwarding(f) || isNeverBelieved(f) || s.trusted != nil && msg.ReadsLike(f.Name, s.field)
}

var claimIDs = msg.Fields(msg.Other, msg.Forwarded, msg.XForwardedFor, msg.XForwardedHost, msg.XForwardedProto, msg.ClientCert)

func isForwarding(f *msg.Field) bool {
	return f.ID == msg.Forwarded || msg.StartsLike(f.Name, "x-forwarded-") || isRealIP(f)
}

func isRealIP(f *msg.Field) bool { return msg.ReadsLike(f.Name, "x-real-ip") }

// isNeverBelieved tells the fields that would get round a guard, and that few proxies
// remove from a client's request. Some origins route by the last two in place of the target.
func isNeverBelieved(f *msg.Field) bool {
	return msg.ReadsLike(f.Name, "client-cert") || msg.ReadsLike(f.Name, "client-cert-chain") ||
		msg.ReadsLike(f.Name, "x-original-url") || msg.ReadsLike(f.Name, "x-rewrite-url")
}

// believe makes the request the client's, as its proxy describes it.
func (s *Stage) believe(req *msg.Request) {
	h := &req.Header
	req.Relay = req.Peer.Addr()
	hops, scheme := s.findClient(req)
	if scheme == nil {
		scheme = fromTheEnd(h, "X-Forwarded-Proto", max(hops, 1))
	}
	switch {
	case msg.EqualFold(scheme, "https"), msg.EqualFold(scheme, "wss"):
		req.Secure, req.Authority = true, bytes.TrimSuffix(req.Authority, []byte(":443"))
	case msg.EqualFold(scheme, "http"), msg.EqualFold(scheme, "ws"):
		req.Secure, req.Authority = false, bytes.TrimSuffix(req.Authority, []byte(":80"))
	}

	chain := forwardedFor(req)
	h.DelFunc(func(f *msg.Field) bool {
		return f.ID == msg.XForwardedFor || f.ID == msg.XForwardedProto || isNeverBelieved(f) ||
			s.isClaim(f) && msg.IsDisguised(f.Name)
	})
	h.Add(msg.XForwardedFor, chain)
	if h.Find("X-Real-IP") != nil { // which may be the client's own
		h.DelFunc(isRealIP)
		h.Append(msg.Other, realIP, req.PeerText())
	}
	if req.Trace != nil {
		req.Trace.Note("client", "the trusted proxy %s asks for %s, over %s", req.Relay, req.Peer.Addr(), req.Scheme())
	}
}

var realIP = []byte("X-Real-IP")

// findClient follows the hops back from the proxy, for as long as a trusted one
// names the one before it. It returns how many it took, and any scheme that the last names.
func (s *Stage) findClient(req *msg.Request) (hops int, scheme []byte) {
	structured := msg.EqualFold(s.field, "Forwarded")
	for hop := range backwards(&req.Header, s.field) {
		if structured {
			hop, scheme = parameter(hop, "for"), parameter(hop, "proto")
		}
		peer, ok := parsePeer(hop)
		if !ok {
			break
		}
		if req.Peer, hops = peer, hops+1; !s.trusted.Contains(peer.Addr()) {
			break
		}
	}
	return hops, scheme
}

// forwardedFor returns the hops so far, and the proxy after them.
func forwardedFor(req *msg.Request) []byte {
	const usualSize = 96
	chain := req.Buffer(usualSize)
	for hop := range req.Header.Elements(msg.XForwardedFor) {
		chain = append(append(chain, hop...), ", "...)
	}
	if client := req.Peer.Addr(); len(chain) == 0 && client != req.Relay {
		chain = append(client.AppendTo(chain), ", "...)
	}
	return req.Relay.AppendTo(chain)
}

// Unkeyed stands before a cache. A trusted proxy may have passed on forwarding fields
// that the client made up, and the cache key has none of them, so they are removed.
type Unkeyed struct{ Next msg.Handler }

// Serve implements msg.Handler.
func (u *Unkeyed) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Relay.IsValid() {
		req.Header.DelFunc(func(f *msg.Field) bool { return isForwarding(f) && !isRealIP(f) })
		req.Header.Add(msg.XForwardedFor, forwardedFor(req))
		if req.Trace != nil {
			req.Trace.Note("client", "the route is cached, so the proxy's forwarding fields are written anew")
		}
	}
	return u.Next.Serve(req)
}
