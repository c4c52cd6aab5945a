package store

import (
	"math/bits"
	"os"
	"sync/atomic"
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

// extents allocates the memory of large bodies. Each spans a power of two of
// address space and uses only the pages written.
//
// A send returns while the kernel still refers to those pages. So a freed
// extent's pages go back to the kernel, and its next user gets new ones.
type extents struct {
	// regions has for each regionSize of address space the mapping from there on.
	regions atomic.Pointer[[][]byte]

	// Guarded by Store.mu.
	mappings [][]byte
	unused   [64][]extentID // by the logarithm of their span
	inUse    map[extentID]extentUse
}

type extentUse struct {
	charge int64
	refs   int32
	shift  uint8
}

func (x *extents) init() {
	x.inUse = map[extentID]extentUse{}
	x.regions.Store(new([][]byte))
}

func (x *extents) close() {
	for _, memory := range x.mappings {
		unmap(memory)
	}
}

func (x *extents) bytes(id extentID, size int64) []byte {
	return (*x.regions.Load())[id/regionSize][id%regionSize:][:size:size]
}

// newExtent returns an extent with one reference, and its span; or noExtent.
func (s *Store) newExtent(charge, span int64) (extentID, int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.charge(charge) {
		return noExtent, 0
	}
	x, shift := &s.extents, bits.Len64(uint64(max(span, minSpan)-1))
	if len(x.unused[shift]) == 0 && x.addRegion(shift) != nil {
		s.used -= charge
		return noExtent, 0
	}
	last := len(x.unused[shift]) - 1
	id := x.unused[shift][last]
	x.unused[shift] = x.unused[shift][:last]
	x.inUse[id] = extentUse{charge: charge, refs: 1, shift: uint8(shift)}
	return id, 1 << shift
}

func (x *extents) addRegion(shift int) error {
	regions, span := *x.regions.Load(), int64(1)<<shift
	start, size := int64(len(regions))*regionSize, max(span, regionSize)
	memory, err := reserve(size)
	if err != nil {
		return err
	}
	x.mappings = append(x.mappings, memory)
	for offset := int64(0); offset < size; offset += regionSize {
		regions = append(regions, memory[offset:])
	}
	x.regions.Store(&regions)
	for offset := size - span; offset >= 0; offset -= span {
		x.unused[shift] = append(x.unused[shift], extentID(start+offset))
	}
	return nil
}

func (x *extents) setCharge(id extentID, charge int64) {
	use := x.inUse[id]
	use.charge = charge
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
	// If the pages cannot be given back, they stay charged and are never reused.
	if decommit(x.bytes(id, use.charge)) == nil {
		x.unused[use.shift] = append(x.unused[use.shift], id)
		s.used -= use.charge
	}
}
