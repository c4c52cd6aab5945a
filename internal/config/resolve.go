package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const defaultCacheMemory, minCacheMemory Size = 256 << 20, 1 << 20

// resolve does what takes more than one value: derived defaults, references
// and conflicts. It runs even if decoding failed in places, and passes over
// the zero values left there.
func (d *decoder) resolve(c *Config) {
	d.resolveDataDir(c)
	d.resolveCache(&c.Cache)
	d.resolveLimits(&c.Limits)

	c.Sites = slices.DeleteFunc(c.Sites, func(s *Site) bool { return s == nil })
	if len(c.Sites) == 0 && len(d.errs) == 0 {
		d.failf(cmp.Or(d.at[&c.Sites], d.at[c]), "there is nothing to serve: add a site under sites")
	}
	if c.Pools == nil {
		c.Pools = make(map[string]*Pool)
	}
	names := slices.Sorted(maps.Keys(c.Pools))
	for _, name := range names {
		d.resolvePool(name, c.Pools[name])
	}
	d.resolveAdminTLS(c.Admin.TLS)
	for _, s := range c.Sites {
		d.resolveSite(s, &c.ACME)
		paths := make(map[string]Position)
		for _, r := range s.Routes {
			if r != nil {
				d.checkPath(r, paths)
				d.resolveRoute(r, c.Pools, names)
			}
		}
	}
	d.checkACME(c)
	d.checkListeners(c)
	d.checkHosts(c.Sites)
}

func (d *decoder) resolveDataDir(c *Config) {
	if d.given(&c.DataDir) {
		return
	}
	dir, err := d.stateDir()
	if err != nil {
		d.failf(d.at[c], "set data_dir or $XDG_STATE_HOME, as this user has no home folder: %v", err)
	}
	c.DataDir = filepath.Join(dir, "edgego")
}

func (d *decoder) resolveCache(c *Cache) {
	if !d.given(&c.Memory) {
		c.Memory = defaultCacheMemory
		if limit, err := d.memoryLimit(); err == nil && limit/4 < uint64(c.Memory) {
			c.Memory = max(Size(limit/4), minCacheMemory)
		}
	}
	switch {
	case !d.given(&c.MaxObject):
		c.MaxObject = c.Memory / 8
	case c.Memory != 0 && c.MaxObject > c.Memory/2:
		d.failf(d.at[&c.MaxObject], "max_object: must be at most %s, which is half of cache.memory", c.Memory/2)
	}
}

func (d *decoder) resolveLimits(l *Limits) {
	switch {
	case l.HeadSize == 0, l.TargetSize <= l.HeadSize:
	case d.given(&l.TargetSize):
		d.failf(d.at[&l.TargetSize], "target_size: must be at most head_size, which is %s", l.HeadSize)
	default:
		l.TargetSize = l.HeadSize
	}
}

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
