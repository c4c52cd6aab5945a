package config

import (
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
