package route

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// A table holds routes by path. Those of one path are listed in the order that they are tried.
type table struct {
	exact    map[string][]*Route
	subtrees map[string][]*Route // by their path without the final slash
	root     []*Route
	longest  int // of the keys above
}

func (t *table) add(path string, r *Route) {
	if t.exact == nil {
		t.exact, t.subtrees = map[string][]*Route{}, map[string][]*Route{}
	}
	top, subtree := strings.CutSuffix(path, "/")
	switch t.longest = max(t.longest, len(top)); {
	case top == "":
		t.root = enlist(t.root, r)
	case subtree:
		t.subtrees[top] = enlist(t.subtrees[top], r)
	default:
		t.exact[top] = enlist(t.exact[top], r)
	}
}

// enlist adds a route to those of its path, where one without conditions stays last.
func enlist(routes []*Route, r *Route) []*Route {
	if last := len(routes) - 1; last >= 0 && routes[last].match == nil {
		return slices.Insert(routes, last, r)
	}
	return append(routes, r)
}

// candidates yields the routes whose path covers a decoded one, from the longest.
func (t *table) candidates(path []byte) iter.Seq[*Route] {
	return func(yield func(*Route) bool) {
		var routes []*Route
		if len(path) > t.longest {
			path = parent(path[:t.longest+1])
		} else {
			routes = t.exact[string(path)]
		}
		for done := false; ; {
			for _, r := range routes {
				if !yield(r) {
					return
				}
			}
			switch {
			case done:
				return
			case len(path) == 0:
				routes, done = t.root, true
			default:
				routes, path = t.subtrees[string(path)], parent(path)
			}
		}
	}
}

func parent(path []byte) []byte { return path[:max(bytes.LastIndexByte(path, '/'), 0)] }
