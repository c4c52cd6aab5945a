// Package store keeps cached objects in mapped memory, outside the Go heap.
//
// An object is an immutable record (key, metadata and a small body) in a slab,
// an entry in a pointer-free index and, for a large body, an extent. One limit
// covers them all, and the fills under way. Hits take no lock; changes take
// Store.mu and then the lock of one index shard.
package store

import (
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// Key names an object.
type Key struct {
	URL     []byte // the objects with the same URL share a bucket
	Scope   uint64 // tells apart the sources of one URL
	Variant []byte
}

// The reasons why an object is not stored.
var (
	ErrTooLarge = errors.New("the object is too large for the cache")
	ErrNoRoom   = errors.New("the cache's memory is held by fills and readers")
	ErrOutdated = errors.New("the object has been removed or replaced meanwhile")
)

// Store is a memory cache.
type Store struct {
	seed maphash.Seed
	index

	maxObject atomic.Int64
	mover     mover

	mu        sync.Mutex
	limit     int64
	used      int64
	aside     int64 // the part of used that lies elsewhere
	lent      int64 // and that of the disk's index
	objects   int64
	evictions int64
	slabs     slabs
	extents   extents
	packer    packer
	policy    policy
}

// Stats describes a Store.
type Stats struct {
	Objects, Bytes, Limit, Evictions int64
	// Index is the part of Bytes that finds objects and ranks them, here and on the disk.
	Index int64
}

// New returns an empty store of limit bytes, for bodies of up to maxObject.
func New(limit, maxObject int64) (*Store, error) {
	s := &Store{seed: maphash.MakeSeed(), limit: limit}
	s.maxObject.Store(maxObject)
	s.extents.init()
	if err := errors.Join(s.initIndex(limit), s.policy.init(limit, len(s.entries)), s.slabs.init(limit)); err != nil {
		s.Close()
		return nil, fmt.Errorf("map %d bytes of cache memory: %w", limit, err)
	}
	s.used = int64(len(s.bucketMemory))
	if limit >= packFrom && hasHugePages() {
		s.startMover()
	}
	return s, nil
}

// Rest ends the work in the background. The store can still be used.
func (s *Store) Rest() { s.mover.stop() }

// Close unmaps the memory. Nothing may use the store or its objects afterwards.
func (s *Store) Close() {
	s.mover.stop()
	for _, memory := range [][]byte{s.entryMemory, s.bucketMemory, s.policy.memory, s.slabs.memory} {
		unmap(memory)
	}
	s.extents.close()
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := int64(len(s.bucketMemory)) + int64(s.usedEntries)*(entrySize+ghostsSize) + s.objects*int64(recordHeaderSize) + s.lent
	return Stats{s.objects, s.used, s.limit, s.evictions, index}
}

// Hash is a keyed hash that clients cannot predict.
func (s *Store) Hash(p []byte) uint64 { return maphash.Bytes(s.seed, p) }

// RemoveURL removes every object whose key has this URL.
func (s *Store) RemoveURL(url []byte) {
	hash := s.Hash(url)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, e := range s.chain(hash) {
		if e.urlHash.Load() == hash {
			s.remove(id)
		}
	}
}

// Remove takes o out of the store. Its holders can still read it.
func (s *Store) Remove(o *Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.Stored() {
		s.remove(o.id)
	}
}

// remove unlinks an entry, and frees it unless it is being read.
func (s *Store) remove(id entryID) {
	s.objects--
	s.policy.remove(s.entries, id)
	if s.unlink(id) {
		s.free(id)
	}
}

func (s *Store) free(id entryID) {
	e := &s.entries[id]
	if header := s.slabs.header(e.slot); header.extent != noExtent {
		s.dropExtent(header.extent)
	}
	s.used -= s.slabs.free(e.slot)
	s.freeEntry(id)
}

// charge counts n more bytes against the limit, evicting to make room.
func (s *Store) charge(n int64) bool {
	for s.used+n > s.limit {
		if !s.reclaim() {
			return false
		}
	}
	s.used += n
	return true
}

// Lend counts more bytes of the disk's index against the limit, or fewer if
// negative, and evicts to make room for them.
func (s *Store) Lend(more int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used, s.lent = s.used+more, s.lent+more
	s.charge(0)
}

// SetAside counts size bytes that are kept elsewhere against the limit, in place
// of those of the last call, and evicts to make room for them.
func (s *Store) SetAside(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used, s.aside = s.used+size-s.aside, size
	s.charge(0)
}

// reclaim takes one step towards free memory. Evicting frees slots of one size
// only, so once many lie unused they are gathered into whole slabs instead.
func (s *Store) reclaim() bool {
	return s.slabs.idleBytes > s.limit/32 && s.compact() || s.evict() || s.compact()
}

func (s *Store) evict() bool {
	id := s.policy.victim(s.entries)
	if id == noEntry {
		return false
	}
	s.evictions++
	s.remove(id)
	return true
}

// compact moves the records of a sparse slab to others, and reports whether
// that freed one. A record that is being read stays where it is.
func (s *Store) compact() bool {
	const attempts = 4
	for range attempts {
		released := s.slabs.evacuate(func(id entryID, move func() slot) {
			s.whileUnread(id, func(e *entry) { e.slot = move() })
		})
		if s.used -= released; released > 0 {
			return true
		}
	}
	return false
}

// MaxObject returns the size of the largest body that a fill may store.
func (s *Store) MaxObject() int64 { return s.maxObject.Load() }

// SetMaxObject changes the size of the largest body that new fills may store.
func (s *Store) SetMaxObject(size int64) { s.maxObject.Store(size) }
