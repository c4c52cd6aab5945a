package store

import "iter"

const (
	hugePage = 2 << 20
	// packFrom is the smallest store that can spare the slack of huge pages.
	packFrom = 32 << 20
	// packAtOnce is the size of a body that is packed as it arrives. It shares its
	// pages with so few others that sorting them by popularity gains little.
	packAtOnce = hugePage / 4
	// holeShare is the part of the memory that holes may take before pages are emptied.
	holeShare = 32
	// maxCopiesPerByte bounds what is copied to win back the holes of a page.
	maxCopiesPerByte = 8
)

// packer lays extents end to end in huge pages. Lending a run of one costs the
// kernel one reference count, instead of one for every 4 KiB.
//
// Part of a huge page cannot be given back while a socket refers to any of it. So
// a page is charged and given back as a whole, and its holes are never filled.
// Store.mu guards it.
type packer struct {
	pages  map[extentID]*packedPage // the charged ones, by their start
	live   int64                    // the bytes of extents
	unused []extentID               // empty regions
	// Moved bodies outlive most fills, so the two share no pages.
	fills, moves cursor
}

// cursor is what is left of a region that is being filled.
type cursor struct{ next, end extentID }

func (c *cursor) isIn(page extentID) bool { return c.end > 0 && page == c.next&^(hugePage-1) }

type packedPage struct {
	extents []extentID // that have lain here, until the mover is told to empty it
	live    int64      // their bytes that still do
	weight  int64      // the whole size of those
}

// pagesOf yields the start of each huge page under an extent, and the bytes in it.
func pagesOf(id extentID, size int64) iter.Seq2[extentID, int64] {
	return func(yield func(extentID, int64) bool) {
		for end := id + extentID(size); id < end; {
			start := id &^ (hugePage - 1)
			next := min(start+hugePage, end)
			if !yield(start, int64(next-id)) {
				return
			}
			id = next
		}
	}
}

func (p *packer) charged() int64 { return int64(len(p.pages)) * hugePage }

// maxPacked is the memory that huge pages may take. The rest is freed at once
// when it is evicted.
func (s *Store) maxPacked() int64 { return s.limit / 4 * 3 }

// packFill returns a packed extent for a fill of known size, or noExtent. In a
// full store most fills are soon evicted, and their holes would cost hits.
func (s *Store) packFill(size int64) extentID {
	if size < packAtOnce || size > int64(s.mover.maxBody) || s.Stats().Bytes >= s.maxPacked() {
		return noExtent
	}
	return s.newPacked(&s.packer.fills, size)
}

// newPacked returns a packed extent with one reference, or noExtent.
func (s *Store) newPacked(c *cursor, size int64) extentID {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Evicting may free the page being filled, so room is made for the worst case.
	worst := (size/hugePage + 2) * hugePage
	if !s.charge(worst) {
		return noExtent
	}
	s.used -= worst
	p := &s.packer
	if int64(c.end-c.next) < size && !s.nextPackedRegion(c) {
		return noExtent
	}
	id := c.next
	c.next, p.live = id+extentID(size), p.live+size
	for start, part := range pagesOf(id, size) {
		page := p.pages[start]
		if page == nil {
			page = new(packedPage)
			p.pages[start] = page
			s.used += hugePage
		}
		page.extents, page.live, page.weight = append(page.extents, id), page.live+part, page.weight+size
	}
	s.extents.inUse[id] = extentUse{size: size, refs: 1}
	s.mover.hasRoom.Store(p.charged() < s.maxPacked())
	return id
}

func (s *Store) nextPackedRegion(c *cursor) bool {
	p := &s.packer
	var start extentID
	if len(p.unused) > 0 {
		start = pop(&p.unused)
	} else if start = s.extents.addRegions(regionSize, true); start == noExtent {
		return false
	}
	lastEnd := c.end
	if c.next, c.end = start, start+regionSize; lastEnd > 0 {
		p.reuseIfEmpty(lastEnd - regionSize)
	}
	return true
}

func (p *packer) reuseIfEmpty(region extentID) {
	for start := range pagesOf(region, regionSize) {
		if p.pages[start] != nil {
			return
		}
	}
	if end := region + regionSize; end != p.fills.end && end != p.moves.end {
		p.unused = append(p.unused, region)
	}
}

func (s *Store) freePacked(id extentID, size int64) {
	p := &s.packer
	p.live -= size
	for start, part := range pagesOf(id, size) {
		page := p.pages[start]
		page.live, page.weight = page.live-part, page.weight-size
		if page.live == 0 && decommit(s.extents.bytes(start, hugePage)) == nil {
			delete(p.pages, start)
			s.used -= hugePage
			p.reuseIfEmpty(start &^ (regionSize - 1))
		}
	}
	if s.mover.hasRoom.Store(p.charged() < s.maxPacked()); s.hasManyHoles() {
		s.mover.reportHoles()
	}
}

func (s *Store) hasManyHoles() bool { return s.packer.charged()-s.packer.live > s.limit/holeShare }

// vacate samples the pages for the one that is cheapest to empty, and returns the
// extents that may lie in it. It returns none if no page is worth that.
func (s *Store) vacate() (extents []extentID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasManyHoles() {
		return nil
	}
	samples, best := 256, &packedPage{live: hugePage - 1, weight: maxCopiesPerByte}
	for start, page := range s.packer.pages {
		filling := s.packer.fills.isIn(start) || s.packer.moves.isIn(start)
		if page.extents != nil && !filling && page.weight*(hugePage-best.live) < best.weight*(hugePage-page.live) {
			best = page
		}
		if samples--; samples == 0 {
			break
		}
	}
	extents, best.extents = best.extents, nil
	return extents
}
