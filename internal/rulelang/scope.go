package rulelang

import (
	"go/ast"
	"iter"
	"slices"
	"strings"
)

// A cutKind says which piece of a host or path is compared.
type cutKind uint8

const (
	nothing cutKind = iota
	prefix
	suffix
	whole
)

// A test holds if a piece of the host or path is this text. The zero test always does.
type test struct {
	kind cutKind
	text span
}

// A key is two tests that must both hold.
type key struct{ host, path test }

// A scope is a bound on requests: each has one of its keys. Nil bounds nothing.
type scope []key

func scopeOf(part Part, t test) scope {
	switch part {
	case Host:
		return scope{{host: t}}
	case Path:
		return scope{{path: t}}
	}
	return nil
}

// or may use the spare room of s.
func (s scope) or(t scope) scope {
	if s == nil || t == nil {
		return nil
	}
	return append(s, t...)
}

func unionOf(steps []step) (union scope) {
	for _, s := range steps {
		if s.scope == nil {
			return nil
		}
		union = append(union, s.scope...)
	}
	return union
}

func (s scope) and(t scope) scope {
	if len(s) < len(t) {
		s, t = t, s
	}
	const largestProduct = 64
	if t == nil || len(t) > 1 && len(s)*len(t) > largestProduct { // either alone is a bound too
		return slices.Clip(s)
	}
	both := make(scope, 0, len(s)*len(t))
	for _, a := range s {
		for _, b := range t {
			both = append(both, key{tighter(a.host, b.host), tighter(a.path, b.path)})
		}
	}
	return both
}

func tighter(a, b test) test {
	if a.kind == whole || b.kind != whole && a.text.size() >= b.text.size() {
		return a
	}
	return b
}

// PoolName is a pool that rules choose, with the first place that names it.
type PoolName struct {
	Name string
	Place
}

// A choice is a UsePool, with some of the paths that may come to it.
type choice struct {
	pool  uint32
	place Place
	paths test
}

// A rewrite is a Rewrite, with some of the paths that may come to it, and those that it makes.
type rewrite struct{ from, to test }

// choose notes a UsePool, and returns the pool's number.
func (c *compiler) choose(at ast.Expr, name string, place Place) uint32 {
	if name == "" {
		c.failf(at, "expected the name of a pool")
	}
	pool, ok := c.pools[name]
	if !ok {
		pool = len(c.Pools)
		c.pools[name], c.Pools = pool, append(c.Pools, PoolName{name, c.locate(c.offset(at.Pos()))})
	}
	for paths := range c.enclosingPaths() {
		c.choices = append(c.choices, choice{uint32(pool), place, paths})
	}
	return uint32(pool)
}

// enclosingPaths yields tests, one of which every path passes that reaches the statement in hand.
func (c *compiler) enclosingPaths() iter.Seq[test] {
	return func(yield func(test) bool) {
		bound := scope{{}}
		for _, s := range c.enclosing {
			if len(s) <= maxSharedScope || len(c.enclosing) == 1 {
				bound = bound.and(s)
			}
		}
		for _, k := range bound {
			if !yield(k.path) {
				return
			}
		}
	}
}

// Paths is one decoded path, or all that start with a text.
type Paths struct {
	Text  string
	Whole bool
}

// Overlaps reports whether some path is among both.
func (p Paths) Overlaps(q Paths) bool { return p.Covers(q) || q.Covers(p) }

// Covers reports whether all of q is among p.
func (p Paths) Covers(q Paths) bool { return p == q || !p.Whole && strings.HasPrefix(q.Text, p.Text) }

func (p *Program) paths(t test) Paths {
	if t.kind == nothing || t.kind == suffix || t.text.size() == 0 {
		return Paths{Text: "/"}
	}
	return Paths{string(t.text.in(p.text)), t.kind == whole}
}

// Choices yields the place of each rule that chooses Pools[pool], with the paths
// that its requests may have in the end. Of those, it yields only the wanted.
func (p *Program) Choices(pool int, wanted func(Paths) bool) iter.Seq2[Place, Paths] {
	return func(yield func(Place, Paths) bool) {
		var rewrites [][2]Paths
		for _, r := range p.rewrites {
			if to := p.paths(r.to); wanted(to) {
				rewrites = append(rewrites, [2]Paths{p.paths(r.from), to})
			}
		}
		for _, c := range p.choices {
			if int(c.pool) != pool {
				continue
			}
			paths := p.paths(c.paths)
			if !wanted(paths) {
				i := slices.IndexFunc(rewrites, func(r [2]Paths) bool { return r[0].Overlaps(paths) })
				if i < 0 {
					continue
				}
				paths = rewrites[i][1]
			}
			if !yield(c.place, paths) {
				return
			}
		}
	}
}
