package freshness

import (
	"net/http"
	"time"

	"edgego/internal/msg"
)

// Options are the lifetimes that a route lets the cache invent, and for whom.
type Options struct {
	TTL       time.Duration
	StatusTTL map[int]time.Duration // ahead of TTL and Heuristic
	Stale     time.Duration
	Heuristic bool
	Shared    bool // among the clients that edgego itself admits
	// KeysCookie, if set, reports whether each value of a cookie has objects of its own.
	KeysCookie func(name []byte) bool
}

// maxHeuristic bounds a lifetime derived from Last-Modified.
const maxHeuristic = 24 * time.Hour

// Exchange is the circumstances of a response.
type Exchange struct {
	Credentials    Credentials
	Sent, Received time.Time
}

// Judge returns the policy for a response to GET, and any reason not to store it.
// Even then the policy has the response's age.
func Judge(resp *msg.Response, x Exchange, o Options) (Policy, msg.CacheReason) {
	h := &resp.Header
	date, ok := h.Time(msg.Date)
	if !ok {
		date = x.Received
	}
	p := Policy{Born: x.Received.Add(-initialAge(h, date, x)).UnixNano()}

	d, targeted := parse(h, msg.CacheControl), false
	// The most specific field sets the lifetime, but any of them may forbid storing.
	noStore, private := d.noStore, d.private
	for _, specific := range [...]directives{parseSurrogate(h), parseCDN(h)} {
		if specific != (directives{}) {
			d, targeted = specific, true
			noStore, private = noStore || d.noStore, private || d.private
		}
	}
	switch {
	case noStore:
		return p, msg.ReasonNoStore
	case private:
		return p, msg.ReasonPrivate
	case h.Has(msg.SetCookie):
		return p, msg.ReasonSetCookie
	case variesOnAll(h):
		return p, msg.ReasonVaryAll
	case dependsOnRequest(resp.Status), d.mustUnderstand && http.StatusText(resp.Status) == "":
		return p, msg.ReasonStatus
	}

	lifetime, explicit := explicitLifetime(h, &d, targeted, date)
	if !explicit {
		_, named := o.StatusTTL[resp.Status]
		if !named && !d.public && !cacheableByDefault(resp.Status) {
			return p, msg.ReasonStatus
		} else if named && resp.Status >= http.StatusBadRequest { // an error is meant to be brief
			o.Stale = 0
		}
		lifetime = inventedLifetime(resp, date, o)
	}
	if !d.noCache {
		p.Lifetime = lifetime
		p.allowStale(&d, o)
	}
	reusable := p.Lifetime > 0 || p.StaleWhileRevalidate > 0 || p.StaleIfError > 0
	// "max-age=0" is how many origins mark a personal page, whose validators may
	// well be the same for everyone.
	if explicit && (reusable || d.public) {
		p.Allows |= Cookie
	}
	if explicit && d.sharesAuthorized() {
		p.Allows |= Authorization
	}
	if reason := p.Refuses(x.Credentials); reason != msg.NoReason {
		return p, reason
	}
	if !reusable && !h.HasAny(Validators) {
		return p, msg.ReasonNoLifetime
	}
	return p, msg.NoReason
}

// Validators are the fields by which a stale response can be revalidated.
var Validators = msg.Fields(msg.ETag, msg.LastModified)

func (d *directives) sharesAuthorized() bool {
	return d.public || d.sharedMaxAge.set || d.mustRevalidate
}

// dependsOnRequest reports whether a status answers a request's conditions or range.
func dependsOnRequest(status int) bool {
	return status < http.StatusOK || status == http.StatusPartialContent || status == http.StatusNotModified ||
		status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable
}

// isLasting reports whether a status describes the resource, so that ttl applies to it.
func isLasting(status int) bool {
	switch status {
	case 200, 203, 204, 300, 301, 308, 410:
		return true
	}
	return false
}

// cacheableByDefault is the list of RFC 9110, section 15.1.
func cacheableByDefault(status int) bool {
	return isLasting(status) || status == 404 || status == 405 || status == 414 || status == 501
}

func wholeSeconds(d time.Duration) uint32 { return uint32(min(max(d/time.Second, 0), maxSeconds)) }

func explicitLifetime(h *msg.Header, d *directives, targeted bool, date time.Time) (lifetime uint32, ok bool) {
	switch {
	case d.sharedMaxAge.set:
		return d.sharedMaxAge.n, true
	case d.maxAge.set:
		return d.maxAge.n, true
	case targeted || !h.Has(msg.Expires):
		return 0, false
	}
	expires, _ := h.Time(msg.Expires) // an invalid one is long past
	return wholeSeconds(expires.Sub(date)), true
}

func inventedLifetime(resp *msg.Response, date time.Time, o Options) uint32 {
	if pragma := parse(&resp.Header, msg.Pragma); pragma.noCache || resp.IsEventStream() {
		return 0
	}
	ttl, named := o.StatusTTL[resp.Status]
	if !named && isLasting(resp.Status) {
		ttl = o.TTL
	}
	if ttl > 0 {
		return max(wholeSeconds(ttl), 1)
	}
	if o.Heuristic && !named {
		if modified, ok := resp.Header.Time(msg.LastModified); ok {
			return wholeSeconds(min(date.Sub(modified)/10, maxHeuristic))
		}
	}
	return 0
}

// initialAge follows RFC 9111, section 4.2.3. Date is cut to the second, so it
// proves an age only when it lies more than a second back.
func initialAge(h *msg.Header, date time.Time, x Exchange) time.Duration {
	first, _ := msg.NextElement(h.Get(msg.Age))
	age, _ := msg.ParseUint(first)
	corrected := time.Duration(min(age, maxSeconds))*time.Second + x.Received.Sub(x.Sent)
	return max(corrected, min(x.Received.Sub(date), maxSeconds*time.Second)-time.Second)
}

// allowStale sets the windows for serving stale. s-maxage forbids that unless
// the origin names a window beside it.
func (p *Policy) allowStale(d *directives, o Options) {
	if d.mustRevalidate || d.proxyRevalidate {
		return
	}
	if p.Lifetime > 0 && !d.sharedMaxAge.set {
		p.StaleWhileRevalidate, p.StaleIfError = wholeSeconds(o.Stale), wholeSeconds(o.Stale)
	}
	if d.staleWhileRevalidate.set {
		p.StaleWhileRevalidate = d.staleWhileRevalidate.n
	}
	if d.staleIfError.set {
		p.StaleIfError = d.staleIfError.n
	}
}
