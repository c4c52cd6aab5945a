package pipeline

import (
	"slices"

	"edgego/internal/config"
	"edgego/internal/hostmap"
	"edgego/internal/keylist"
)

// Keys returns the URLs under which the cache may hold what clients fetched as u.
func (p *Pipeline) Keys(u keylist.URL) (keys []string) {
	for _, target := range u.Spellings() {
		keys = append(keys, u.Authority()+target)
	}
	return keys
}

// Prefixes is Keys for all the URLs that start with u.
func (p *Pipeline) Prefixes(u keylist.URL) []string { return p.Keys(u) }

// Serves reports whether some site takes the requests for a host.
func (p *Pipeline) Serves(host string) bool {
	return slices.ContainsFunc(p.config.Sites, func(s *config.Site) bool {
		var hosts hostmap.Map[bool]
		for _, name := range s.Hosts {
			hosts.Add(name, true)
		}
		_, named := hostmap.Find(&hosts, host)
		return named || hosts.IsEmpty()
	})
}
