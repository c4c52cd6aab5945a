package store

import (
	"math"
	"sync/atomic"
)

const (
	// maxUses is the most uses that protect an object from eviction, and useWeight
	// what each after the first adds to the patience with it.
	maxUses   = 8
	useWeight = 0.5
	// maxCorrection is also where that starts, on the side of the hot set.
	maxCorrection = 4
	leastMultiple = 1.1
	// ticksPerTurn is how far the clock moves while as much is stored as the memory holds.
	ticksPerTurn = 1 << 16
	// An eviction looks at so many proven objects. It promotes at most maxPromoted
	// others, and passes over at most maxPinned that are being read.
	samples     = 8
	maxPromoted = 1024
	maxPinned   = 4096
)

// The queues.
const (
	probation = iota
	proven
)

// policy chooses what to evict. A new object is on probation, and proven once it
// is used again. The oldest on probation goes first, unless a proven one has been
// idle for some multiple of its age, which grows with the uses.
//
// At a multiple near 1 that is LRU, which suits popularity that moves fast. A large
// one goes by frequency, and lets no crawl or loop flush the hot set. It is the
// inverse of the share of new objects that prove themselves, corrected by which
// queue's victims are missed. A hit changes no list. Store.mu guards it.
type policy struct {
	queues [2]struct {
		oldest, newest entryID
		evicted        int64 // bytes
	}
	limit  float64
	stored int64         // bytes, ever
	now    atomic.Uint32 // that in ticks

	proving    float64 // the recent share of new objects that do
	correction float64 // a power of two
	age        float64 // of the oldest on probation, in ticks, at the last eviction
	multiple   float64

	ghosts []ghosts // up to one for each entry; room for more follows
	memory []byte
}

// ghost remembers an evicted key.
type ghost struct {
	lastUse uint32
	tag     uint16 // some of its hash, and its queue in the lowest bit
	evicted uint16 // what that queue had evicted by then, in 256ths of the memory
}

// ghosts are those whose hashes lead to one place.
type ghosts [4]ghost

const ghostsSize = 32

func (p *policy) init(limit int64, entries int) (err error) {
	p.limit, p.proving, p.correction, p.multiple = float64(limit), 0.2, maxCorrection, 1
	p.memory, err = reserve(int64(entries) * ghostsSize)
	if err == nil {
		p.ghosts, err = view[ghosts](p.memory)[:1], commit(p.memory[:ghostsSize])
	}
	return err
}

// grow follows the number of entries, but by leaps, since each forgets the ghosts.
func (p *policy) grow(entries int) {
	if entries > len(p.ghosts)+len(p.ghosts)/8 && commit(p.memory[:entries*ghostsSize]) == nil {
		p.ghosts = p.ghosts[:entries]
	}
}

// ghostOf returns a key's ghost, which has its tag, or else the one to replace.
func (p *policy) ghostOf(e *entry) (g *ghost, tag uint16) {
	hash := e.urlHash.Load() ^ e.scope.Load() ^ uint64(e.variantHash.Load())
	set, tag := &p.ghosts[hash%uint64(len(p.ghosts))], uint16(hash>>48)&^1|2
	g = &set[0]
	for i := range set {
		if other := &set[i]; other.tag&^1 == tag {
			return other, tag
		} else if other.tag == 0 || g.tag != 0 && p.idle(other.lastUse) > p.idle(g.lastUse) {
			g = other
		}
	}
	return g, tag
}

func (p *policy) evictedFrom(queue uint32) uint16 {
	return uint16(uint64(float64(p.queues[queue].evicted) / p.limit * 256))
}

// idle returns the ticks since a time.
func (p *policy) idle(since uint32) float64 { return float64(p.now.Load() - since) }

// patience returns how long an object with so many uses may be idle.
func (p *policy) patience(uses uint32) float64 {
	return p.age * (1 + (p.multiple-1)*(1+useWeight*float64(min(max(uses, 1), maxUses)-1)))
}

// observe notes whether a new object has proven itself.
func (p *policy) observe(e *entry, outcome float64) {
	const span = 0.3 // of the memory, over which the share is taken
	p.proving += (outcome - p.proving) * min(float64(e.size())/(span*p.limit), 0.25)
}

// add queues a new entry, which inherits the standing of one that it replaces.
func (p *policy) add(entries []entry, id, replaced entryID) {
	e := &entries[id]
	queue, uses := uint32(probation), uint32(0)
	if replaced != noEntry {
		queue, uses = entries[replaced].queue, min(entries[replaced].uses.Load()+1, maxUses)
	} else if p.stored += e.size(); p.welcomesBack(e) {
		queue, uses = proven, 1
		p.observe(e, 1)
	}
	p.now.Store(uint32(uint64(float64(p.stored) / p.limit * ticksPerTurn)))
	e.uses.Store(uses)
	e.lastUse.Store(p.now.Load())
	p.push(entries, id, queue)
}

// welcomesBack learns from a key that returns, and reports whether it would have lasted as a proven one.
func (p *policy) welcomesBack(e *entry) bool {
	// A victim that returns within a tenth of the memory would have been a hit
	// with a little more room for its queue.
	const narrowly, rate = 256 / 10, 200
	g, tag := p.ghostOf(e)
	if g.tag&^1 != tag {
		return false
	}
	if queue := uint32(g.tag & 1); p.evictedFrom(queue)-g.evicted <= narrowly {
		if step := min(rate*float64(e.size())/p.limit, 0.25); queue == proven {
			p.correction = min(p.correction+step, maxCorrection)
		} else if p.multiple > leastMultiple {
			p.correction = max(p.correction-step, -maxCorrection)
		}
	}
	g.tag = 0
	return p.idle(g.lastUse) < p.patience(1)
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
}

func (p *policy) requeue(entries []entry, id entryID, queue uint32) {
	p.remove(entries, id)
	p.push(entries, id, queue)
}

// victim returns the entry to evict, or noEntry if all that it tried are being read.
func (p *policy) victim(entries []entry) entryID {
	id, tries := p.oldestUnused(entries), samples
	if p.age = 0; id != noEntry {
		p.age = p.idle(entries[id].lastUse.Load()) + 1
	} else {
		tries = maxPinned
	}
	p.multiple = max(math.Exp2(p.correction)/max(p.proving, 1e-4), leastMultiple)
	if idle := p.idleProven(entries, tries); idle != noEntry {
		id = idle
	} else if id != noEntry {
		p.observe(&entries[id], 0)
	} else {
		return noEntry
	}
	e := &entries[id]
	p.queues[e.queue].evicted += e.size()
	g, tag := p.ghostOf(e)
	*g = ghost{e.lastUse.Load(), tag | uint16(e.queue), p.evictedFrom(e.queue)}
	return id
}

// oldestUnused returns that on probation, and promotes the used ones ahead of it.
func (p *policy) oldestUnused(entries []entry) entryID {
	for promoted, pinned := 0, 0; promoted < maxPromoted && pinned < maxPinned; {
		id := p.queues[probation].oldest
		switch e := &entries[id]; {
		case id == noEntry:
			return noEntry
		case e.uses.Load() > 0:
			promoted++
			p.observe(e, 1)
			p.requeue(entries, id, proven)
		case e.isRead():
			pinned++
			p.requeue(entries, id, probation)
		default:
			return id
		}
	}
	return noEntry
}

// idleProven takes turns among the proven entries, and returns one that has outlasted the patience.
func (p *policy) idleProven(entries []entry, tries int) entryID {
	for ; tries > 0 && p.queues[proven].oldest != noEntry; tries-- {
		id := p.queues[proven].oldest
		if e := &entries[id]; !e.isRead() && p.idle(e.lastUse.Load()) >= p.patience(e.uses.Load()) {
			return id
		}
		p.requeue(entries, id, proven)
	}
	return noEntry
}
