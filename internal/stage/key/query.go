package key

import (
	"bytes"
	"slices"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// query puts the query of a target into its normal form.
type query struct {
	sorts      bool
	keep, drop wildcards
}

func newQuery(k *config.CacheKey) query {
	return query{k.SortQuery, compile(k.KeepQuery...), compile(k.DropQuery...)}
}

// Target returns the path and query under which a route, whose cache may be nil, stores a target.
func Target(c *config.RouteCache, target []byte) []byte {
	if c == nil {
		return target
	}
	q, req := newQuery(&c.Key), msg.Request{Target: target}
	q.apply(&req)
	return req.Target
}

type param struct{ name, text []byte }

// apply leaves each parameter its spelling, and those of one name their order.
func (q *query) apply(req *msg.Request) {
	if !q.sorts && q.keep == nil && q.drop == nil || len(req.Path()) == len(req.Target) {
		return
	}
	const usualParams = 24
	kept := make([]param, 0, usualParams)
	for name, text := range req.Params() {
		if (q.keep == nil || q.keep.match(name)) && !q.drop.match(name) {
			kept = append(kept, param{name, text})
		}
	}
	if q.sorts {
		slices.SortStableFunc(kept, func(a, b param) int { return bytes.Compare(a.name, b.name) })
	}
	target, separator := append(req.Buffer(len(req.Target)), req.Path()...), byte('?')
	for _, p := range kept {
		target, separator = append(append(target, separator), p.text...), '&'
	}
	if bytes.Equal(target, req.Target) {
		return
	}
	if req.Retarget(target); req.Trace != nil {
		req.Trace.Note("key", "cache.key changes the query: the cache and the origin get %s", target)
	}
}
