package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// isURL tells a proxy's URL from a pool's name.
func isURL(proxy string) bool { return strings.ContainsAny(proxy, ":/") }

func (d *decoder) resolvePool(name string, p *Pool) {
	p.Name = name
	if name == "" || isURL(name) {
		d.failf(d.at[p], "a pool's name cannot be empty or have : or / in it, as %q does", name)
	}
	if p.TLS != (OriginTLS{}) && !slices.ContainsFunc(p.Servers, func(o Origin) bool { return o.TLS || o.URL == "" }) {
		d.failf(d.at[&p.TLS], "tls: no server of this pool is https://, so its traffic would not be encrypted")
	}
	if p.Protocol == ProtocolHTTP1 && slices.ContainsFunc(p.Servers, func(o Origin) bool { return o.H2C }) {
		d.failf(d.at[&p.Protocol], "protocol: an h2c:// server speaks HTTP/2; write http:// for HTTP/1.1")
	}
	d.checkCA("ca", &p.TLS.CA)
}

// poolFor returns the pool that the value of a key names, or nil if that is wrong.
// All who name one URL share a pool, which joins the named ones in pools.
func (d *decoder) poolFor(pools map[string]*Pool, key, nameOrURL string, at Position) *Pool {
	if p := pools[nameOrURL]; p != nil || nameOrURL == "" {
		return p
	}
	if !isURL(nameOrURL) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(pools)), isURL)
		d.failf(at, "%s: %q is neither a pool nor a URL%s", key, nameOrURL,
			cmp.Or(suggest(nameOrURL, names), suggestion(withScheme(nameOrURL))))
		return nil
	}
	origin, err := parseOrigin(nameOrURL, filepath.Dir(at.File))
	if err != nil {
		d.failf(at, "%s: %v", key, err)
		return nil
	}
	if pools[origin.URL] == nil {
		p := defaults[Pool](d.machine)
		p.Name, p.Servers = origin.URL, []Origin{origin}
		pools[p.Name] = p
	}
	return pools[origin.URL]
}
