package pipeline

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"edgego/internal/config"
	"edgego/internal/keylist"
	"edgego/internal/msg"
	"edgego/internal/stage/cache"
	"edgego/internal/stage/purge"
)

// withPurges returns the stage that takes the purges of a listener's sites, if any of them allows that.
func (p *Pipeline) withPurges(l config.Listener, next msg.Handler) (_ msg.Handler, err error) {
	stage, sites := &purge.Stage{Next: next}, map[*door]*purge.Site{}
	doors := slices.DeleteFunc(slices.Clone(p.doors), func(d *door) bool { return d.listener != l })
	for _, d := range doors {
		if d.site.Purge != nil {
			sites[d] = &purge.Site{
				Config: d.site.Purge, Metrics: p.counters(label(d.site), ""),
				Purge: func(o purge.Order) (string, error) { return p.purgeSite(d, o) },
			}
			stage.Sites = append(stage.Sites, sites[d])
		}
	}
	if len(sites) == 0 {
		return next, nil
	}
	stage.Find = func(host string) (*purge.Site, bool) {
		d := slices.MaxFunc(doors, func(a, b *door) int { return a.closeness(host) - b.closeness(host) })
		if d.closeness(host) == 0 {
			return nil, false
		}
		return sites[d], d.closeness(host) > anyHost
	}
	stage.Identify, err = p.withClient(place{}, msg.HandlerFunc(func(*msg.Request) (*msg.Response, error) { return nil, nil }))
	return stage, err
}

// purgeSite carries out an order within the site of a door.
func (p *Pipeline) purgeSite(d *door, o purge.Order) (report string, err error) {
	hosts, everyHost := o.Hosts, o.Hosts == nil
	if everyHost {
		hosts = append(slices.DeleteFunc(slices.Clone(d.site.Hosts), func(host string) bool { return host[0] == '*' }), o.Asked)
	}
	bases := p.authorities(d, hosts)
	// Where no other site has a cache, all of it is this one's, also under hosts that it does not list.
	everything := everyHost && !slices.ContainsFunc(p.config.Sites, func(s *config.Site) bool {
		return s != d.site && slices.ContainsFunc(s.Routes, func(r *config.Route) bool { return r.Cache != nil })
	})
	all := cache.Purge{Tags: o.Tags, Soft: o.Soft, All: everything && slices.Contains(o.Prefixes, "/")}
	if len(bases) == 0 && !all.All && (!everything || len(o.Tags) == 0) {
		return "", msg.Refuse(http.StatusMisdirectedRequest, "the purge names no host of this site; send one in Host")
	} else if n := len(bases) * (len(o.URLs) + len(o.Prefixes) + len(o.Tags)); n > purge.MaxItems {
		return "", msg.Refuse(http.StatusBadRequest, "over the site's hosts this comes to %d purges, and the limit is %d", n, purge.MaxItems)
	}
	var names []string
	for _, base := range bases {
		for _, target := range o.URLs {
			all.URLs = append(all.URLs, keysAt([]*door{d}, base.At(target))...)
		}
		for _, target := range o.Prefixes {
			all.Prefixes = append(all.Prefixes, prefixesAt([]*door{d}, base.At(target))...)
		}
		names = append(names, base.Host)
	}
	where := "the whole site"
	if names = slices.Compact(names); !everything {
		all.Within = names
	}
	if !everything || !all.All && len(o.Tags) == 0 {
		where = strings.Join(names, ", ")
	}
	return fmt.Sprintf("purged on %s: %s\n", where, o), p.shared.Cache.Purge(all)
}

// authorities returns those that lead to a door's site under the hosts that are its own. They
// have each of its ports, since an application may purge through another than browsers use.
func (p *Pipeline) authorities(own *door, hosts []string) (bases []keylist.URL) {
	ours := func(d *door) bool { return d.site == own.site }
	ports := []string{""}
	for _, d := range p.doors {
		if ours(d) && d.port != "80" && d.port != "443" {
			ports = append(ports, d.port)
		}
	}
	for _, host := range hosts {
		u, err := keylist.Parse(host)
		if err != nil || slices.ContainsFunc(p.doors, func(d *door) bool { return d.closeness(u.Host) > own.closeness(u.Host) }) {
			continue
		}
		for _, port := range append(slices.Clip(ports), u.Port) {
			if base := (keylist.URL{Host: u.Host, Port: port}); slices.ContainsFunc(p.doorsFor(base), ours) {
				bases = append(bases, base)
			}
		}
	}
	slices.SortFunc(bases, func(a, b keylist.URL) int { return strings.Compare(a.Host+" "+a.Port, b.Host+" "+b.Port) })
	return slices.Compact(bases)
}
