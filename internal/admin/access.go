package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// access says who may use the API. It is immutable; a reload replaces it.
type access struct {
	// Digests are compared, not tokens, so that timing hides the length too.
	digest [sha256.Size]byte
	openTo []netip.Prefix
}

func newAccess(token string, openTo []netip.Prefix) *access {
	return &access{digest: sha256.Sum256([]byte(token)), openTo: openTo}
}

// hasToken reports whether r carries the bearer token.
func (a *access) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(digest[:], a.digest[:]) == 1
}

// mayScrape reports whether r may read the metrics. A forwarded request does
// not count as coming from its peer's address: a proxy on this machine would
// otherwise open the metrics to everyone who can reach that proxy.
func (a *access) mayScrape(r *http.Request) bool {
	if a.hasToken(r) {
		return true
	}
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || forwarded(r.Header) {
		return false
	}
	addr := peer.Addr().Unmap().WithZone("")
	return slices.ContainsFunc(a.openTo, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func forwarded(h http.Header) bool {
	for name := range h {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return false
}
