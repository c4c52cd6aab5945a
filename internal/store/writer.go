package store

import (
	"edgego/internal/buf"
	"edgego/internal/msg"
	"edgego/internal/purge"
)

// populateAhead gets a body's pages in runs, which tend to lie together and are
// then cheaper to send.
const populateAhead = 1 << 20

// Writer takes in a body, and counts against the store's limit while it does.
// It is not safe for concurrent use, and must not be copied once written to.
type Writer struct {
	store     *Store
	size      int64
	room      int64    // what has been charged for, to the extent if there is one
	small     *buf.Buf // the body, until it needs an extent
	extent    extentID
	span      int64 // the address space of the extent
	populated int64 // how much of it has pages
}

// NewWriter returns a writer for a body of this length, or of unknown length if negative.
func (s *Store) NewWriter(length int64) (Writer, error) {
	w := Writer{store: s, extent: noExtent}
	if room := roundToPages(length); length <= s.maxObject.Load() {
		if w.extent = s.packFill(room); w.extent != noExtent {
			w.room, w.span = room, room
		}
	}
	if err := w.grow(length, length); err != nil {
		return Writer{}, err
	}
	return w, nil
}

// Bytes returns the body so far. It is valid until the next Write or Release.
func (w *Writer) Bytes() []byte {
	if w.extent != noExtent {
		return w.store.extents.bytes(w.extent, w.size)
	} else if w.small != nil {
		return w.small.B
	}
	return nil
}

// Write adds all of p, or on error nothing.
func (w *Writer) Write(p []byte) error {
	end := w.size + int64(len(p))
	if err := w.grow(end, 4*end); err != nil { // address space is free, and moving is not
		return err
	}
	if w.extent == noExtent {
		w.small, w.size = buf.Append(w.small, p), end
		return nil
	}
	return w.appendToExtent(p)
}

func (w *Writer) appendToExtent(p []byte) error {
	memory, end := w.store.extents.bytes(w.extent, w.room), w.size+int64(len(p))
	if end > w.populated {
		ahead := min(roundToPages(end)+populateAhead, w.room)
		if populate(memory[w.populated:ahead]) != nil {
			return ErrNoRoom
		}
		w.populated = ahead
	}
	w.size += int64(copy(memory[w.size:], p))
	return nil
}

// grow makes room for a body of size bytes. If that takes a new extent, it has
// the given span.
func (w *Writer) grow(size, span int64) error {
	s := w.store
	room := roundToPages(size)
	switch {
	case size > s.maxObject.Load():
		return ErrTooLarge
	case size <= w.room:
		return nil
	case room >= msg.ZeroCopyFrom && room > w.span:
		return w.move(room, span)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.charge(room - w.room) {
		return ErrNoRoom
	}
	if w.room = room; w.extent != noExtent {
		s.extents.setSize(w.extent, room)
	}
	return nil
}

// move copies the body to a new extent.
func (w *Writer) move(room, span int64) error {
	next := Writer{store: w.store, room: room}
	if next.extent, next.span = w.store.newExtent(room, span); next.extent == noExtent {
		return ErrNoRoom
	}
	if next.appendToExtent(w.Bytes()) != nil {
		next.Release()
		return ErrNoRoom
	}
	w.Release()
	*w = next
	return nil
}

// Commit stores the body, which is clear of purges up to a sequence. The writer
// can still be read afterwards, and must still be released.
func (w *Writer) Commit(key Key, meta []byte, clear purge.Sequence) (*Object, error) {
	return w.store.insert(key, meta, w.Bytes(), w.extent, clear, func() bool { return true })
}

// CommitIfAbsent is Commit for a copy that must not replace another, which may be newer.
func (w *Writer) CommitIfAbsent(key Key, meta []byte, clear purge.Sequence) (*Object, error) {
	s, p := w.store, w.store.probeFor(key)
	return s.insert(key, meta, w.Bytes(), w.extent, clear, func() bool {
		for _, e := range s.chain(p.urlHash) {
			if p.matches(e) {
				return false
			}
		}
		return true
	})
}

// Release gives up the writer's memory, which the zero Writer has none of.
func (w *Writer) Release() {
	if w.store == nil {
		return
	}
	if w.small != nil {
		w.small.Release()
	}
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.extent != noExtent {
		s.dropExtent(w.extent)
	} else {
		s.used -= w.room
	}
	*w = Writer{}
}
