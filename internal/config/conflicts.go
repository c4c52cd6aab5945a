package config

import (
	"cmp"
	"slices"
)

// checkPath claims the path of r among those of its site.
func (d *decoder) checkPath(r *Route, paths map[string]Position) {
	at := cmp.Or(d.at[&r.Path], d.at[r])
	if first, taken := paths[r.Path]; taken && r.Path != "" {
		d.failf(at, "this site already has a route for %q, on line %d", r.Path, first.Line)
		return
	}
	paths[r.Path] = at
}

// checkListeners finds addresses that could not all be bound. Sites share a
// listener only if they have the same canonical address.
func (d *decoder) checkListeners(c *Config) {
	type listener struct {
		addr string
		at   Position
	}
	byPort := make(map[string][]listener)
	for _, s := range c.Sites {
		for i, addr := range s.Listen {
			if addr == "" {
				continue
			}
			at := d.at[&s.Listen[i]]
			_, port := splitBound(addr)
			others := byPort[port]
			switch j := slices.IndexFunc(others, func(l listener) bool { return l.addr == addr || overlap(l.addr, addr) }); {
			case !c.Admin.Off && overlap(addr, c.Admin.Listen):
				d.failf(at, "listen: %s overlaps the admin API's address, %s", addr, c.Admin.Listen)
			case j < 0:
				byPort[port] = append(others, listener{addr, at})
			case others[j].addr != addr:
				d.failf(at, "listen: %s overlaps %s at %s; to share a port, write the same address", addr, others[j].addr, others[j].at)
			}
		}
	}
}

// checkHosts finds requests that two sites would claim. It also drops what a
// site repeats, so that each pair of address and host is left once.
func (d *decoder) checkHosts(sites []*Site) {
	type claim struct{ addr, host string }
	claims := make(map[claim]Position)
	for _, s := range sites {
		hosts := d.distinct(&s.Hosts)
		if hosts == nil {
			hosts = map[string]Position{"": d.at[s]}
		}
		d.distinct(&s.Listen)
		for _, addr := range s.Listen {
			for host, at := range hosts {
				switch first, taken := claims[claim{addr, host}]; {
				case !taken:
					claims[claim{addr, host}] = at
				case host == "":
					d.failf(at, "the site at %s already takes any host on %s; give one of them hosts", first, addr)
				default:
					d.failf(at, "hosts: %s on %s is already claimed at %s", host, addr, first)
				}
			}
		}
	}
}

// distinct removes repeats and failed items from a list, and returns where each
// one left was written. It returns nil only for a list that was empty.
func (d *decoder) distinct(list *[]string) map[string]Position {
	if len(*list) == 0 {
		return nil
	}
	at := make(map[string]Position)
	var kept []string
	for i, item := range *list {
		if _, seen := at[item]; !seen && item != "" {
			at[item] = d.at[&(*list)[i]]
			kept = append(kept, item)
		}
	}
	*list = kept
	return at
}
