package config

import "cmp"

// checkPath claims the path and conditions of r among those of its site.
func (d *decoder) checkPath(r *Route, paths map[string]Position) {
	at, name := cmp.Or(d.at[&r.Path], d.at[r]), r.String()
	if first, taken := paths[name]; taken && r.Path != "" {
		d.failf(at, "this site already has a route for %q, on line %d", r, first.Line)
		return
	}
	paths[name] = at
}

// checkListeners finds addresses that could not all be bound. Sites share a
// listener only if they have the same canonical address and scheme.
func (d *decoder) checkListeners(c *Config) {
	type placed struct {
		Listener
		at Position
	}
	claimed := claimedAddresses[placed]{}
	for _, s := range c.Sites {
		for i, l := range s.Listen {
			if l.Address == "" {
				continue
			}
			at := d.at[&s.Listen[i]]
			switch other, found := claimed.overlapping(TCP, l.Address); {
			case !c.Admin.Off && overlap(l.Address, c.Admin.Listen):
				d.failf(at, "listen: %s overlaps the admin API's address, %s", l.Address, c.Admin.Listen)
			case !found:
				claimed.add(TCP, l.Address, placed{l, at})
			case other.TLS != l.TLS:
				d.failf(at, "listen: %s overlaps %s at %s; a port has TLS or it does not", l, other.Listener, other.at)
			case other.Address != l.Address:
				d.failf(at, "listen: %s overlaps %s at %s; to share a port, write the same address", l.Address, other.Address, other.at)
			}
		}
	}
}

// checkHosts finds requests that two sites would claim.
func (d *decoder) checkHosts(sites []*Site) {
	claims := hostClaims[Listener]{}
	for _, s := range sites {
		claims.add(d, d.at[s], &s.Listen, &s.Hosts, func(l Listener, host string, at, first Position) {
			if host == "" {
				d.failf(at, "the site at %s already takes any host on %s; give one of them hosts", first, l.Address)
			} else {
				d.failf(at, "hosts: %s on %s is already claimed at %s", host, l.Address, first)
			}
		})
	}
}

// hostClaims has where each host was first claimed on each address. The empty host stands for all others.
type hostClaims[A comparable] map[hostClaim[A]]Position

type hostClaim[A comparable] struct {
	address A
	host    string
}

// add enters the claims of the site or stream that starts at a position, and calls clash
// for those that are taken. It drops what the lists repeat, so that each pair is left once.
func (c hostClaims[A]) add(d *decoder, start Position, addresses *[]A, hosts *[]string, clash func(address A, host string, at, first Position)) {
	claimed := distinct(d, hosts)
	if claimed == nil {
		claimed = map[string]Position{"": start}
	}
	distinct(d, addresses)
	for _, address := range *addresses {
		for host, at := range claimed {
			if first, taken := c[hostClaim[A]{address, host}]; taken {
				clash(address, host, at, first)
			} else {
				c[hostClaim[A]{address, host}] = at
			}
		}
	}
}

// distinct removes repeats and failed items from a list, and returns where each
// one left was written. It returns nil only for a list that was empty.
func distinct[T comparable](d *decoder, list *[]T) map[T]Position {
	if len(*list) == 0 {
		return nil
	}
	at := make(map[T]Position)
	var kept []T
	var failed T
	for i, item := range *list {
		if _, seen := at[item]; !seen && item != failed {
			at[item] = d.at[&(*list)[i]]
			kept = append(kept, item)
		}
	}
	for i, item := range kept {
		d.at[&kept[i]] = at[item]
	}
	*list = kept
	return at
}
