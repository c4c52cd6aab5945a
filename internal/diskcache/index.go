package diskcache

import (
	"iter"
	"math"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"edgego/internal/purge"
	"edgego/internal/store"
)

// The index is a table of buckets, each the start of a chain of entries from the
// newest to the oldest. An entry lies in its segment's own memory, so a chain
// simply ends where it reaches a segment that is gone, and dropping one costs
// nothing. None of it holds pointers or lies on the Go heap.
//
// An entry stays even when its record is of no use, because a crash could bring
// that back: a purge of a URL goes to the journal only if the index knows the URL.

// name is the hashes of a key.
type name struct {
	url            uint64
	scope, variant uint32
}

// link is a segment's number and the position of one of its entries. None is 0.
type link uint64

type entry struct {
	name
	offset, size uint32 // of the record; the size is capped
	next         link
	flags        atomic.Uint32
	lastRead     atomic.Uint32 // on the tier's odometer; 0 if never
}

// The flags of an entry.
const (
	dead      = 1 << iota
	journaled // the journal has a hard purge of its URL
	recurring // its last hit came soon after the one before
	verified  // its body was intact when it last came from the disk
)

const (
	entrySize  = 40
	bucketSize = 8
	// maxVariants bounds the entries of one URL, which all share a chain.
	maxVariants = 256
	// suffixScope is that of the entry which says that a URL has objects with suffixes.
	suffixScope = math.MaxUint32
)

func (e *entry) has(flag uint32) bool { return e.flags.Load()&flag != 0 }

// nameOf is called under one of the tier's locks, like all that follows.
func (t *Tier) nameOf(key store.Key) name {
	return name{xxh3.HashSeed(key.URL, t.seed), uint32(key.Scope), uint32(xxh3.HashSeed(key.Variant, t.seed))}
}

func (t *Tier) bucket(url uint64) *link { return &t.buckets[url&uint64(len(t.buckets)-1)] }

// entries yields those of a URL from the newest, with the link that leads to each.
func (t *Tier) entries(url uint64) iter.Seq2[*link, *entry] {
	return func(yield func(*link, *entry) bool) {
		for from := t.bucket(url); *from != 0; {
			s := t.segmentAt(*from)
			if s == nil {
				return
			}
			e := &s.entries[uint32(*from)]
			if e.url == url && !yield(from, e) {
				return
			}
			from = &e.next
		}
	}
}

func (t *Tier) segmentAt(l link) *segment { return t.numbered[uint32(l>>32)] }

// find returns the newest entry with a name, or with any variant.
func (t *Tier) find(n name, anyVariant bool) (*segment, *entry) {
	for from, e := range t.entries(n.url) {
		if e.scope == n.scope && (anyVariant || e.variant == n.variant) {
			return t.segmentAt(*from), e
		}
	}
	return nil, nil
}

// index adds the entries of a record. The segment has room for two.
func (t *Tier) index(s *segment, h *head, at place) {
	size := uint32(min(h.recordSize(at), math.MaxUint32))
	if h.removal {
		size = 0
	}
	t.add(s, t.nameOf(h.Key), at.offset, size)
	if url := purge.URLOf(h.URL); len(url) < len(h.URL) {
		t.add(s, t.nameOf(store.Key{URL: url, Scope: suffixScope}), at.offset, 0)
	}
}

// add puts an entry, which is dead without a size, in place of the one with its name.
func (t *Tier) add(s *segment, n name, offset, size uint32) {
	variants := 0
	for from, e := range t.entries(n.url) {
		if variants++; e.name == n || variants >= maxVariants {
			*from = e.next
			t.kill(e)
			break
		}
	}
	bucket, e := t.bucket(n.url), &s.entries[s.count]
	e.name, e.offset, e.size, e.next = n, offset, size, *bucket
	if *bucket = link(s.number)<<32 | link(s.count); size == 0 {
		e.flags.Store(dead)
	} else {
		t.objects.Add(1)
	}
	s.count++
	t.taken.entries++
}

func (t *Tier) kill(e *entry) {
	if e.flags.Or(dead)&dead == 0 {
		t.objects.Add(-1)
	}
}
