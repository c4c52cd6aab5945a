package cache

import (
	"errors"

	"edgego/internal/msg"
)

// Purge names what to invalidate. URLs and prefixes are an authority, as in
// msg.Request, followed by a target, and cover both schemes.
type Purge struct {
	URLs, Prefixes []string
	Hosts          []string // without a port, which cover every port
	Tags           []string
	All            bool
	Soft           bool     // leave the objects stale instead of removing them
	Within         []string // if set, Tags cover only the objects of these hosts
}

// Purge returns once no request can get what p names, also after a crash. It may wait for the disk.
func (c *Cache) Purge(p Purge) error {
	for _, url := range p.URLs {
		c.store.Purge([]byte(url))
	}
	if p.All || len(p.Prefixes)+len(p.Hosts)+len(p.Tags) > 0 {
		return errors.New("only URLs can be purged")
	}
	return nil
}

// Invalidate removes every object of a request's URL.
func (c *Cache) Invalidate(req *msg.Request) { c.store.Purge(urlKey(req, req.Target)) }
