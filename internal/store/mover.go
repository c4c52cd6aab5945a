package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// popularUses is about the number of hits that it takes to repay a move.
	popularUses = 16
	// The mover rests after each burst of copying, so that requests come first.
	burst = 512 << 10
	rest  = time.Millisecond
	// readerWait is how often it looks whether a moved body's readers have left.
	readerWait = 20 * time.Millisecond
)

// mover copies bodies in the background: popular ones into huge pages, and the
// survivors of a sparse huge page out of it. The zero mover does nothing.
type mover struct {
	hasRoom atomic.Bool // for more packed extents
	maxBody int         // that is packed
	popular chan extentID
	holes   chan struct{}
	closing chan struct{}
	running sync.WaitGroup

	// Owned by its goroutine.
	copied  int // since the last rest
	vacated []vacated
}

// vacated is an entry's former extent, which its earlier readers may still use.
type vacated struct {
	extent     extentID
	owner      entryID
	generation uint64
}

func (s *Store) startMover() {
	m := &s.mover
	s.packer.pages = map[extentID]*packedPage{}
	m.maxBody = int(min(s.limit/16, regionSize/4)) // it is stored twice for a while
	m.popular, m.holes, m.closing = make(chan extentID, 1024), make(chan struct{}, 1), make(chan struct{})
	m.hasRoom.Store(true)
	m.running.Go(s.runMover)
}

func (m *mover) stop() {
	if m.closing != nil {
		close(m.closing)
		m.running.Wait()
		m.closing = nil
	}
}

// suggestMove reports a hit on a popular body. If the mover is behind, a later hit will.
func (s *Store) suggestMove(id extentID, size int) {
	if m := &s.mover; m.hasRoom.Load() && size <= m.maxBody && !s.extents.region(id).packed {
		select {
		case m.popular <- id:
		default:
		}
	}
}

func (m *mover) reportHoles() {
	select {
	case m.holes <- struct{}{}:
	default:
	}
}

func (s *Store) runMover() {
	m := &s.mover
	var retry <-chan time.Time
	for {
		select {
		case id := <-m.popular:
			s.move(id, false)
		case <-m.holes:
			for _, id := range s.vacate() {
				s.move(id, true)
				m.reportHoles()
			}
		case <-retry:
			retry = nil
			s.dropVacated()
		case <-m.closing:
			return
		}
		if retry == nil && len(m.vacated) > 0 {
			retry = time.After(readerWait)
		}
	}
}

// move gives a stored body a new extent: a packed one if it is in demand and there
// is room, or else a plain one if it must leave.
func (s *Store) move(from extentID, mustLeave bool) {
	body, packed := s.beginMove(from, mustLeave)
	if body == nil {
		return
	}
	size, to := roundToPages(int64(len(body))), noExtent
	if packed {
		to = s.newPacked(&s.packer.moves, size)
	}
	if to == noExtent && mustLeave {
		to, _ = s.newExtent(size, size)
	}
	copied := to != noExtent && s.mover.copy(s.extents.bytes(to, size), body)
	s.endMove(from, to, copied)
	if s.dropVacated(); !copied {
		time.Sleep(readerWait) // memory is short, and the next hit suggests it again
	}
}

// beginMove retains an extent and returns its body, if that is to move.
func (s *Store) beginMove(from extentID, mustLeave bool) (body []byte, packed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	owner, header := s.ownerOf(from)
	if owner == noEntry || header.bodyLen > int64(s.mover.maxBody) {
		return nil, false
	}
	uses := s.entries[owner].uses.Load()
	packed = (uses == popularUses || mustLeave && uses > 0) && s.mover.hasRoom.Load()
	if !packed && !mustLeave {
		return nil, false
	}
	s.extents.retain(from)
	return s.extents.bytes(from, header.bodyLen), packed
}

// ownerOf returns the stored entry whose body is in an extent, if there is one.
func (s *Store) ownerOf(id extentID) (entryID, *recordHeader) {
	owner := s.extents.inUse[id].owner
	if e := &s.entries[owner]; owner != noEntry && e.state.Load()&linked != 0 && s.slabs.header(e.slot).extent == id {
		return owner, s.slabs.header(e.slot)
	}
	return noEntry, nil
}

func (m *mover) copy(to, body []byte) bool {
	for len(body) > 0 {
		if m.copied >= burst {
			m.copied = 0
			time.Sleep(rest)
		}
		part := to[:min(len(to), burst)]
		if populate(part) != nil {
			return false
		}
		n := copy(part, body)
		to, body, m.copied = to[n:], body[n:], m.copied+n
	}
	return true
}

// endMove gives the copy to whichever entry has the original by now.
func (s *Store) endMove(from, to extentID, copied bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if owner, header := s.ownerOf(from); copied && owner != noEntry {
		atomic.StoreInt64((*int64)(&header.extent), int64(to))
		s.extents.setOwner(to, owner)
		s.mover.vacated = append(s.mover.vacated, vacated{from, owner, s.entries[owner].state.Load() / generation})
	} else if to != noExtent {
		s.dropExtent(to)
	}
	s.dropExtent(from)
}

// dropVacated frees the former extents of entries that are seen without readers.
func (s *Store) dropVacated() {
	s.mover.vacated = slices.DeleteFunc(s.mover.vacated, func(v vacated) bool {
		state := s.entries[v.owner].state.Load()
		if state/generation == v.generation && state&refsMask > 0 {
			return false
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dropExtent(v.extent)
		return true
	})
}
