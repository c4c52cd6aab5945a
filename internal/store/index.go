package store

import (
	"errors"
	"iter"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// entryID is a position in the entry table.
type entryID = uint32

const noEntry entryID = 0

// entry is an object's place in the index: one cache line, with no pointers.
// Entries are reused but never unmapped, so a stale id is safe to look at.
type entry struct {
	// state is a generation, the linked bit and the number of references.
	state       atomic.Uint64
	urlHash     atomic.Uint64
	scope       atomic.Uint64
	variantHash atomic.Uint32
	next        atomic.Uint32 // in the bucket, newest first; or among the free entries
	uses        atomic.Uint32 // hits, up to popularUses
	lastUse     atomic.Uint32 // on the policy's clock

	// Written under Store.mu. A reference keeps slot from changing.
	slot         slot
	older, newer entryID
	queue        uint32
	cost         uint32 // in costUnits
}

const costUnit = 16

// size returns about what the object takes of the memory.
func (e *entry) size() int64 { return int64(e.cost) * costUnit }

func (e *entry) isRead() bool { return e.state.Load()&refsMask > 0 }

const (
	entrySize = int64(unsafe.Sizeof(entry{}))

	linked     = 1 << 31
	refsMask   = linked - 1
	generation = 1 << 32

	// bytesPerBucket sizes the table for small objects.
	bytesPerBucket = 1024
	// indexShare is the part of the memory that entries may take, and their ghosts half as much. Their pages are
	// never given back, so this is what tiny objects can cost later large ones.
	indexShare = 6
	// maxVariants bounds the objects of one URL, which all share a bucket.
	maxVariants = 256
)

// index finds entries by the hash of their URL.
type index struct {
	buckets []atomic.Uint32
	entries []entry
	shards  [64]struct {
		sync.Mutex
		_ [56]byte
	}

	// Guarded by Store.mu.
	entryMemory, bucketMemory []byte
	freeEntries               entryID
	usedEntries               entryID // have been touched, and stay charged
}

// view lays a table without pointers over mapped memory.
func view[T any](memory []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory))/unsafe.Sizeof(element))
}

// Table returns n zeroed elements without pointers outside the Go heap, which
// cost nothing until they are written, and the function that frees them.
func Table[T any](n int) (table []T, free func(), err error) {
	var element T
	memory, err := reserve(int64(n) * int64(unsafe.Sizeof(element)))
	if err != nil {
		return nil, nil, err
	} else if err = commit(memory); err != nil {
		unmap(memory)
		return nil, nil, err
	}
	return view[T](memory), func() { unmap(memory) }, nil
}

func (x *index) initIndex(limit int64) error {
	var errEntries, errBuckets error
	x.entryMemory, errEntries = reserve(min(limit/indexShare, math.MaxUint32*entrySize))
	x.bucketMemory, errBuckets = reserve(4 << bits.Len64(uint64(limit-1)/bytesPerBucket))
	x.entries, x.buckets = view[entry](x.entryMemory), view[atomic.Uint32](x.bucketMemory)
	return errors.Join(errEntries, errBuckets, commit(x.bucketMemory))
}

func (x *index) bucket(urlHash uint64) *atomic.Uint32 {
	return &x.buckets[urlHash&uint64(len(x.buckets)-1)]
}

func (x *index) shard(urlHash uint64) *sync.Mutex {
	return &x.shards[urlHash%uint64(len(x.shards))].Mutex
}

// chain yields a bucket's entries. Store.mu is held; the entry may be removed.
func (x *index) chain(urlHash uint64) iter.Seq2[entryID, *entry] {
	return func(yield func(entryID, *entry) bool) {
		for id := x.bucket(urlHash).Load(); id != noEntry; {
			next := x.entries[id].next.Load()
			if !yield(id, &x.entries[id]) {
				return
			}
			id = next
		}
	}
}

// probe is what a lookup compares without touching records.
type probe struct {
	urlHash, scope uint64
	variantHash    uint32
	anyVariant     bool
}

func (p *probe) matches(e *entry) bool {
	return e.urlHash.Load() == p.urlHash && e.scope.Load() == p.scope &&
		(p.anyVariant || e.variantHash.Load() == p.variantHash)
}

// acquire takes a reference to the newest entry that matches. Without a lock a
// change may lead the walk astray, so a miss is confirmed under the shard's.
func (x *index) acquire(p *probe) entryID {
	if id := x.walk(p, 2*maxVariants); id != noEntry {
		return id
	}
	shard := x.shard(p.urlHash)
	shard.Lock()
	defer shard.Unlock()
	return x.walk(p, math.MaxInt)
}

func (x *index) walk(p *probe, steps int) entryID {
	for id := x.bucket(p.urlHash).Load(); id != noEntry && steps > 0; steps-- {
		e := &x.entries[id]
		if e.acquire(p.matches) {
			return id
		}
		id = e.next.Load()
	}
	return noEntry
}

// acquire takes a reference if the entry is linked and wanted. The swap fails if
// it was reused since it was looked at.
func (e *entry) acquire(wanted func(*entry) bool) bool {
	for state := e.state.Load(); state&linked != 0 && wanted(e); state = e.state.Load() {
		if e.state.CompareAndSwap(state, state+1) {
			return true
		}
	}
	return false
}

// link puts an entry at the front of its bucket.
func (x *index) link(id entryID) {
	e := &x.entries[id]
	hash := e.urlHash.Load()
	shard, bucket := x.shard(hash), x.bucket(hash)
	shard.Lock()
	defer shard.Unlock()
	e.next.Store(bucket.Load())
	e.state.Or(linked)
	bucket.Store(id)
}

// unlink takes an entry out of its bucket, and reports whether nobody refers to it.
func (x *index) unlink(id entryID) (unused bool) {
	e := &x.entries[id]
	hash := e.urlHash.Load()
	shard, from := x.shard(hash), x.bucket(hash)
	shard.Lock()
	defer shard.Unlock()
	for from.Load() != id {
		from = &x.entries[from.Load()].next
	}
	from.Store(e.next.Load())
	return e.state.And(^uint64(linked))&refsMask == 0
}

// whileUnread calls change if the entry is linked and has no readers, and keeps
// readers away meanwhile.
func (x *index) whileUnread(id entryID, change func(*entry)) {
	e := &x.entries[id]
	shard := x.shard(e.urlHash.Load())
	shard.Lock()
	defer shard.Unlock()
	if state := e.state.Load(); state&(linked|refsMask) == linked && e.state.CompareAndSwap(state, state&^linked) {
		change(e)
		e.state.Store(state)
	}
}

// newEntry returns an unlinked entry with one reference, or noEntry.
func (s *Store) newEntry() entryID {
	perPage := entryID(pageSize / entrySize)
	charge := int64(perPage) * (entrySize + ghostsSize)
	for s.freeEntries == noEntry {
		from := int64(s.usedEntries) * entrySize
		if s.used+charge > s.limit || from+pageSize > int64(len(s.entryMemory)) {
			if !s.reclaim() {
				return noEntry
			}
			continue
		}
		if commit(s.entryMemory[from:from+pageSize]) != nil {
			return noEntry
		}
		s.used += charge
		s.usedEntries += perPage
		s.policy.grow(int(s.usedEntries))
		for id := s.usedEntries - 1; id != noEntry && id >= s.usedEntries-perPage; id-- {
			s.freeEntry(id)
		}
	}
	id := s.freeEntries
	e := &s.entries[id]
	s.freeEntries = e.next.Load()
	e.state.Add(1)
	return id
}

func (x *index) freeEntry(id entryID) {
	e := &x.entries[id]
	e.state.Store(e.state.Load()&^(linked|refsMask) + generation)
	e.next.Store(x.freeEntries)
	x.freeEntries = id
}
