// Package freshness decides whether a shared cache may store a response, for how
// long, and for whom (RFC 9111, 5861 and 9213). It does no I/O.
package freshness

import (
	"time"

	"edgego/internal/msg"
)

// Credentials says what a request carries that may make its response personal.
type Credentials uint8

// The credentials.
const (
	Authorization Credentials = 1 << iota
	Cookie
)

// CredentialsOf returns those of a request. Whatever edgego admitted it by counts as
// Authorization, unless the route's responses are the same for all who get in.
// Cookies in the key do not count: only those who send the same find the response.
func CredentialsOf(req *msg.Request, o Options) (c Credentials) {
	unchecked := req.Header.Has(msg.Authorization) && !req.Admitted
	if unchecked || (req.Admitted || req.TLS != nil && req.TLS.ClientCert != nil) && !o.Shared {
		c |= Authorization
	}
	if req.Header.Has(msg.Cookie) && (o.KeysCookie == nil || !allKeyed(&req.Header, o.KeysCookie)) {
		c |= Cookie
	}
	return c
}

func allKeyed(h *msg.Header, keyed func(name []byte) bool) bool {
	for name := range h.Cookies() {
		if !keyed(name) {
			return false
		}
	}
	return true
}

// Policy is the verdict on a response that may be stored. Spans are in seconds.
type Policy struct {
	Born                 int64 // when its age was 0, in Unix nanoseconds
	Lifetime             uint32
	StaleWhileRevalidate uint32
	StaleIfError         uint32
	Allows               Credentials // those with which a request may store or use it
}

// Refuses returns why a request with these credentials may not share the
// response, or NoReason.
func (p Policy) Refuses(c Credentials) msg.CacheReason {
	switch c &^= p.Allows; {
	case c&Authorization != 0:
		return msg.ReasonAuthorization
	case c&Cookie != 0:
		return msg.ReasonCookie
	}
	return msg.NoReason
}

// Age returns the response's age at a time in Unix nanoseconds.
func (p Policy) Age(now int64) int64 { return max(now-p.Born, 0) / int64(time.Second) }

// TTL returns the freshness left, which is not positive once the response is stale.
func (p Policy) TTL(now int64) int64 { return int64(p.Lifetime) - p.Age(now) }

// Fresh reports whether the response may be served as it is.
func (p Policy) Fresh(now int64) bool { return p.TTL(now) > 0 }

// ServesWhileRevalidating reports whether it may be served during a background fetch.
func (p Policy) ServesWhileRevalidating(now int64) bool {
	return p.TTL(now)+int64(p.StaleWhileRevalidate) > 0
}

// ServesOnError reports whether it may be served when the origin fails.
func (p Policy) ServesOnError(now int64) bool { return p.TTL(now)+int64(p.StaleIfError) > 0 }
