package store

import "errors"

const (
	// maxUses is the most uses that protect an object from eviction.
	maxUses = 3
	// probationShare is the part of the memory that new objects must prove themselves in.
	probationShare = 10
	// bytesPerGhost sizes the memory of evicted keys.
	bytesPerGhost = 2048
	// maxSpared bounds the popular objects that one eviction passes over, and
	// maxPinned those that are being read.
	maxSpared = 1024
	maxPinned = 4096
)

// The queues.
const (
	probation = iota
	protected
)

// policy chooses what to evict, by S3-FIFO: a new object waits in a short
// queue and joins the long one only if it is used again, so a crawl cannot
// flush the hot set. A hit changes no list. Store.mu guards it.
type policy struct {
	queues [2]struct {
		oldest, newest entryID
		cost           int64
	}
	// ghosts remembers keys that left probation unused. One that returns has
	// been asked for twice, and skips it.
	ghosts []uint32
	memory []byte
}

func (p *policy) init(limit int64) (err error) {
	p.memory, err = reserve(4 * (limit/bytesPerGhost + 1))
	p.ghosts = view[uint32](p.memory)
	return errors.Join(err, commit(p.memory))
}

func (p *policy) ghost(e *entry) (place *uint32, fingerprint uint32) {
	hash := e.urlHash.Load() ^ e.scope.Load() ^ uint64(e.variantHash.Load())
	return &p.ghosts[hash%uint64(len(p.ghosts))], uint32(hash>>32) | 1
}

// add queues a new entry, which inherits the standing of one that it replaces.
func (p *policy) add(entries []entry, id, replaced entryID) {
	e := &entries[id]
	queue, uses := uint32(probation), uint32(0)
	if replaced != noEntry {
		queue, uses = entries[replaced].queue, min(entries[replaced].uses.Load()+1, maxUses)
	} else if place, fingerprint := p.ghost(e); *place == fingerprint {
		queue, *place = protected, 0
	}
	e.uses.Store(uses)
	p.push(entries, id, queue)
}

func (p *policy) push(entries []entry, id entryID, queue uint32) {
	e, q := &entries[id], &p.queues[queue]
	e.queue, e.older, e.newer = queue, q.newest, noEntry
	if q.newest == noEntry {
		q.oldest = id
	} else {
		entries[q.newest].newer = id
	}
	q.newest = id
	q.cost += e.cost
}

func (p *policy) remove(entries []entry, id entryID) {
	e := &entries[id]
	q := &p.queues[e.queue]
	if e.older == noEntry {
		q.oldest = e.newer
	} else {
		entries[e.older].newer = e.newer
	}
	if e.newer == noEntry {
		q.newest = e.older
	} else {
		entries[e.newer].older = e.older
	}
	q.cost -= e.cost
}

// victim returns the entry to evict, or noEntry if all that it tried are being read.
func (p *policy) victim(entries []entry, limit int64) entryID {
	for spared, pinned := 0, 0; pinned < maxPinned; {
		id := p.queues[protected].oldest
		if q := &p.queues[probation]; id == noEntry || q.cost > limit/probationShare || pinned > maxPinned/2 && q.cost > 0 {
			id = q.oldest
		}
		if id == noEntry {
			break
		}
		switch e := &entries[id]; {
		case e.state.Load()&refsMask > 0:
			pinned++
		case e.uses.Load() > 0 && spared < maxSpared:
			spared++
			e.uses.Store(min(e.uses.Load(), maxUses) - 1)
		case e.queue == probation:
			place, fingerprint := p.ghost(e)
			*place = fingerprint
			return id
		default:
			return id
		}
		p.remove(entries, id)
		p.push(entries, id, protected)
	}
	return noEntry
}
