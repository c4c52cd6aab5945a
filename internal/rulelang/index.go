package rulelang

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// indexFrom is the number of branches from which finding them beats trying each.
const indexFrom = 6

// An index finds the branches of a sequence that may matter to a request. It holds
// only hashes, and may find too many: their conditions are still tested.
type index struct {
	shapes   []shape
	heads    map[uint64]uint32 // the first posting for each hash of a key
	postings []posting         // from 1 on
}

// A posting is a link in a list of branches, which are in order.
type posting struct{ branch, next uint32 }

// A form is the pieces of the host and path that some keys compare.
type form struct{ host, path cut }

// A shape is a form that is in use. A request takes at most one look-up for each.
type shape struct {
	form
	edges [4]uint64 // the set of bytes at which the paths of its keys are cut
}

type cut struct {
	kind cutKind
	size int // unless it is whole
}

func (t test) cut() cut {
	if t.kind == whole {
		return cut{kind: whole}
	}
	return cut{t.kind, t.text.size()}
}

func (c cut) of(text []byte) (piece []byte, ok bool) {
	switch {
	case c.kind == whole:
		return text, true
	case c.size > len(text):
		return nil, false
	case c.kind == suffix:
		return text[len(text)-c.size:], true
	}
	return text[:c.size], true
}

// edge returns the byte of a piece that is next to the cut.
func (c cut) edge(piece []byte) byte {
	switch {
	case len(piece) == 0:
		return 0
	case c.kind == suffix:
		return piece[0]
	}
	return piece[len(piece)-1]
}

var seed = maphash.MakeSeed()

func hashOf(salt int, host, path []byte) uint64 {
	return bits.RotateLeft64(maphash.Bytes(seed, host), 1) ^ maphash.Bytes(seed, path) + uint64(salt)
}

func newIndex(steps []step, text []byte) index {
	x := index{heads: make(map[uint64]uint32, len(steps)), postings: make([]posting, 1, 1+len(steps))}
	numbers := map[form]int{}
	for branch, s := range slices.Backward(steps) {
		if s.scope == nil {
			s.scope = scope{{}}
		}
		for _, k := range s.scope {
			f := form{k.host.cut(), k.path.cut()}
			n, ok := numbers[f]
			if !ok {
				n = len(x.shapes)
				numbers[f], x.shapes = n, append(x.shapes, shape{form: f})
			}
			path := k.path.text.in(text)
			edge, hash := f.path.edge(path), hashOf(n, k.host.text.in(text), path)
			x.shapes[n].edges[edge/64] |= 1 << (edge % 64)
			x.postings = append(x.postings, posting{uint32(branch), x.heads[hash]})
			x.heads[hash] = uint32(len(x.postings) - 1)
		}
	}
	return x
}

// find appends to lists the first posting of each list for a request.
func (x *index) find(lists []posting, host, path []byte) []posting {
	for n := range x.shapes {
		s := &x.shapes[n]
		ofPath, ok := s.path.of(path)
		if edge := s.path.edge(ofPath); !ok || s.edges[edge/64]&(1<<(edge%64)) == 0 {
			continue
		}
		if ofHost, ok := s.host.of(host); ok {
			if head := x.heads[hashOf(n, ofHost, ofPath)]; head != 0 {
				lists = append(lists, x.postings[head])
			}
		}
	}
	return lists
}

// take returns the earliest branch of some lists, and what is left of them.
func (x *index) take(lists []posting) (branch uint32, rest []posting) {
	branch = lists[0].branch
	for _, p := range lists[1:] {
		branch = min(branch, p.branch)
	}
	rest = lists[:0]
	for _, p := range lists {
		for p.branch == branch && p.next != 0 {
			p = x.postings[p.next]
		}
		if p.branch != branch {
			rest = append(rest, p)
		}
	}
	return branch, rest
}
