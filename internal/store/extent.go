package store

import (
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"
)

// extentID is an extent's offset in the address space of all extents.
type extentID int64

const (
	noExtent extentID = -1
	// regionSize is the unit in which that space is mapped.
	regionSize = 64 << 20
	minSpan    = 64 << 10
)

var pageSize = int64(os.Getpagesize())

func roundToPages(n int64) int64 { return (n + pageSize - 1) &^ (pageSize - 1) }

// extents allocates the memory of large bodies. A plain extent spans a power of
// two of address space and uses only the small pages written. A packed one lies
// beside others in huge pages.
//
// A send returns while the kernel still refers to those pages. So freed pages go
// back to the kernel, and the next user of their address gets new ones.
type extents struct {
	regions atomic.Pointer[[]region]

	// Guarded by Store.mu.
	mappings [][]byte
	unused   [64][]extentID // plain ones, by the logarithm of their span
	inUse    map[extentID]extentUse
}

// region is regionSize of the address space.
type region struct {
	memory []byte // from here to the end of the mapping
	packed bool
}

type extentUse struct {
	size  int64 // in whole pages
	refs  int32
	owner entryID // the latest entry to be published with it
	shift uint8
}

func (x *extents) init() {
	x.inUse = map[extentID]extentUse{}
	x.regions.Store(new([]region))
}

func (x *extents) close() {
	for _, memory := range x.mappings {
		unmap(memory)
	}
}

func (x *extents) region(id extentID) *region { return &(*x.regions.Load())[id/regionSize] }

func (x *extents) bytes(id extentID, size int64) []byte {
	return x.region(id).memory[id%regionSize:][:size:size]
}

// newExtent returns a plain extent with one reference, and its span; or noExtent.
func (s *Store) newExtent(size, span int64) (extentID, int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.charge(size) {
		return noExtent, 0
	}
	x, shift := &s.extents, bits.Len64(uint64(max(span, minSpan)-1))
	if len(x.unused[shift]) == 0 && !x.addSpans(shift) {
		s.used -= size
		return noExtent, 0
	}
	id := pop(&x.unused[shift])
	x.inUse[id] = extentUse{size: size, refs: 1, shift: uint8(shift)}
	return id, 1 << shift
}

func pop[T any](stack *[]T) (top T) {
	last := len(*stack) - 1
	top, *stack = (*stack)[last], (*stack)[:last]
	return top
}

func (x *extents) addSpans(shift int) bool {
	span := int64(1) << shift
	size := max(span, regionSize)
	start := x.addRegions(size, false)
	for offset := size - span; offset >= 0 && start != noExtent; offset -= span {
		x.unused[shift] = append(x.unused[shift], start+extentID(offset))
	}
	return start != noExtent
}

// addRegions maps more address space and returns its start, or noExtent.
func (x *extents) addRegions(size int64, packed bool) extentID {
	memory, err := reserve(size + hugePage)
	if err != nil {
		return noExtent
	}
	if x.mappings = append(x.mappings, memory); packed {
		preferHugePages(memory)
	}
	aligned := memory[-uintptr(unsafe.Pointer(&memory[0]))%hugePage:]
	regions := *x.regions.Load()
	start := extentID(len(regions)) * regionSize
	for offset := int64(0); offset < size; offset += regionSize {
		regions = append(regions, region{aligned[offset:], packed})
	}
	x.regions.Store(&regions)
	return start
}

func (x *extents) setSize(id extentID, size int64) {
	use := x.inUse[id]
	use.size = size
	x.inUse[id] = use
}

func (x *extents) setOwner(id extentID, owner entryID) {
	use := x.inUse[id]
	use.owner = owner
	x.inUse[id] = use
}

func (x *extents) retain(id extentID) {
	use := x.inUse[id]
	use.refs++
	x.inUse[id] = use
}

func (s *Store) dropExtent(id extentID) {
	x := &s.extents
	use := x.inUse[id]
	if use.refs--; use.refs > 0 {
		x.inUse[id] = use
		return
	}
	delete(x.inUse, id)
	if x.region(id).packed {
		s.freePacked(id, use.size)
	} else if decommit(x.bytes(id, use.size)) == nil { // or else they stay charged, and are never reused
		x.unused[use.shift] = append(x.unused[use.shift], id)
		s.used -= use.size
	}
}
