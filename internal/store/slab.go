package store

import (
	"slices"
	"unsafe"

	"edgego/internal/buf"
)

const (
	slabSize  = 128 << 10
	maxRecord = 64 << 10
)

// sizesFor returns the sizes of slots. Closer ones waste less within a slot, but
// each may leave a slab unused, so they grow by an eighth to a 32nd.
func sizesFor(limit int64) (sizes []int) {
	steps := int(min(max(limit/(16<<20), 8), 32))
	for size := 128; size < maxRecord; size = (size + size/steps + 15) &^ 15 {
		sizes = append(sizes, size)
	}
	return append(sizes, maxRecord)
}

// slot is where a record lies.
type slot struct {
	slab         slabID
	class, index uint16
}

type slabID = uint32

const (
	noSlab slabID = 0
	noSlot        = ^uint16(0)
)

// slab is a run of equal slots. Only those below touched have used memory.
type slab struct {
	prev, next    slabID // among the class's slabs with free slots
	touched, live uint16
	firstFree     uint16
}

// slabClass is the slabs of one slot size.
type slabClass struct {
	growing slabID // has untouched slots
	partial slabID // a ring of the slabs with free slots
	idle    int    // free slots in that ring
}

// slabs allocates records. Slots are reused, so their bytes are always copied
// to the kernel, never lent. Store.mu guards all but memory and sizes.
type slabs struct {
	memory    []byte
	sizes     []int // by class; fixed
	table     []slab
	unused    []slabID
	classes   []slabClass
	idleBytes int64 // charged for, but in free slots
}

func (a *slabs) init(limit int64) (err error) {
	a.sizes = sizesFor(limit)
	// A slab that has stopped growing is more than half touched.
	a.memory, err = reserve((2*limit/slabSize + int64(len(a.sizes)) + 2) * slabSize)
	a.table, a.classes = make([]slab, 1), make([]slabClass, len(a.sizes))
	return err
}

func (a *slabs) bytes(s slot) []byte {
	size := a.sizes[s.class]
	return a.memory[int(s.slab)*slabSize+int(s.index)*size:][:size:size]
}

func (a *slabs) header(s slot) *recordHeader { return (*recordHeader)(unsafe.Pointer(&a.bytes(s)[0])) }

func (a *slabs) touchedBytes(class, slots uint16) int64 {
	return roundToPages(int64(slots) * int64(a.sizes[class]))
}

// allocate returns a slot and the memory that it newly uses, which is at most room.
func (a *slabs) allocate(size int, room int64) (s slot, charge int64, ok bool) {
	class, _ := slices.BinarySearch(a.sizes, size)
	s.class = uint16(class)
	c := &a.classes[class]
	if c.partial != noSlab {
		return a.takeFree(s.class), 0, true
	}
	s.index = a.table[c.growing].touched
	if charge = a.touchedBytes(s.class, s.index+1) - a.touchedBytes(s.class, s.index); charge > room {
		return s, 0, false
	}
	if c.growing == noSlab {
		if c.growing = a.newSlab(); c.growing == noSlab {
			return s, 0, false
		}
	}
	s.slab = c.growing
	b := &a.table[s.slab]
	b.live++
	if b.touched++; int(b.touched+1)*a.sizes[class] > slabSize {
		c.growing = noSlab
	}
	return s, charge, true
}

func (a *slabs) newSlab() slabID {
	if len(a.unused) == 0 {
		a.unused, a.table = append(a.unused, slabID(len(a.table))), append(a.table, slab{})
	}
	last := len(a.unused) - 1
	id := a.unused[last]
	if commit(a.slabMemory(id)) != nil {
		return noSlab
	}
	a.unused, a.table[id] = a.unused[:last], slab{firstFree: noSlot}
	return id
}

func (a *slabs) slabMemory(id slabID) []byte { return a.memory[int(id)*slabSize:][:slabSize] }

func (a *slabs) takeFree(class uint16) slot {
	c := &a.classes[class]
	b := &a.table[c.partial]
	s := slot{c.partial, class, b.firstFree}
	b.live++
	a.countIdle(class, -1)
	if b.firstFree = a.header(s).nextFree; b.firstFree == noSlot {
		a.leaveRing(c, s.slab)
	}
	return s
}

// free returns the memory that went back to the system.
func (a *slabs) free(s slot) (released int64) {
	c, b := &a.classes[s.class], &a.table[s.slab]
	buf.Poison(a.bytes(s))
	if *a.header(s) = (recordHeader{nextFree: b.firstFree}); b.firstFree == noSlot {
		a.joinRing(c, s.slab)
	}
	b.firstFree = s.index
	a.countIdle(s.class, 1)
	if b.live--; b.live > 0 {
		return 0
	}
	a.leaveRing(c, s.slab)
	a.countIdle(s.class, -int(b.touched))
	if c.growing == s.slab {
		c.growing = noSlab
	}
	_ = decommit(a.slabMemory(s.slab))
	a.unused = append(a.unused, s.slab)
	return a.touchedBytes(s.class, b.touched)
}

func (a *slabs) countIdle(class uint16, slots int) {
	a.classes[class].idle += slots
	a.idleBytes += int64(slots * a.sizes[class])
}

// joinRing makes a slab the last of its class to be filled.
func (a *slabs) joinRing(c *slabClass, id slabID) {
	if c.partial == noSlab {
		c.partial, a.table[id].prev = id, id
	}
	first, last := c.partial, a.table[c.partial].prev
	a.table[id].prev, a.table[id].next = last, first
	a.table[last].next, a.table[first].prev = id, id
}

func (a *slabs) leaveRing(c *slabClass, id slabID) {
	b := a.table[id]
	a.table[b.prev].next, a.table[b.next].prev = b.next, b.prev
	if b.next == id {
		c.partial = noSlab
	} else if c.partial == id {
		c.partial = b.next
	}
}

// evacuate tries to empty one sparse slab into the free slots of the others,
// and returns the memory released. It offers each record to relocate, which
// calls move if the record may move.
func (a *slabs) evacuate(relocate func(owner entryID, move func() slot)) (released int64) {
	from, ok := a.sparsest()
	if !ok {
		return 0
	}
	c := &a.classes[from.class]
	a.leaveRing(c, from.slab)
	a.joinRing(c, from.slab) // last, so that the others' slots are taken first
	move := func() slot {
		to := a.takeFree(from.class)
		copy(a.bytes(to), a.bytes(from))
		released = a.free(from)
		return to
	}
	for ; released == 0 && from.index < a.table[from.slab].touched; from.index++ {
		if owner := a.header(from).owner; owner != noEntry {
			relocate(owner, move)
		}
	}
	if released == 0 { // a reader pins it, so fill it instead of trying it again
		c.partial = from.slab
	}
	return released
}

// sparsest samples the class with the most idle memory for a slab whose records
// fit into the rest. It passes over the one that is being filled.
func (a *slabs) sparsest() (best slot, ok bool) {
	const samples = 8
	mostIdle := 0
	for class, c := range a.classes {
		if idle := c.idle * a.sizes[class]; idle > mostIdle && c.idle >= slabSize/a.sizes[class] {
			mostIdle, best = idle, slot{slab: a.table[c.partial].next, class: uint16(class)}
		}
	}
	for id, i := best.slab, 0; mostIdle > 0 && i < samples; id, i = a.table[id].next, i+1 {
		if id != a.classes[best.class].partial && a.table[id].live < a.table[best.slab].live {
			best.slab = id
		}
	}
	return best, mostIdle > 0
}
