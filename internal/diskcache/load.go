package diskcache

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"edgego/internal/disk"
)

// load builds the index from the segments, oldest first.
func (t *Tier) load() {
	defer close(t.loaded)
	t.writing.Lock()
	defer t.writing.Unlock()
	numbers, err := t.listSegments()
	if err != nil {
		t.breakDown(err)
	}
	first := t.journal.current().first
	t.next = max(t.next, first, 1)
	for _, number := range numbers {
		if t.next = max(t.next, number+1); t.closing.Load() || t.is(failed) {
			return
		} else if number < first || t.journal.isNew {
			t.removeFiles(number)
		} else if err := t.loadSegment(number); err != nil {
			// It may be readable next time, with records that no purge of a URL knew of.
			t.fail(err)
			t.dropBefore(number + 1)
			t.removeFiles(number)
		}
		t.makeRoom(load{})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state == loading {
		t.state = working
	}
}

// is reports whether the tier has come to a state, or a later one.
func (t *Tier) is(s state) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.state >= s
}

func (t *Tier) listSegments() (numbers []uint32, err error) {
	names, err := t.folder.List()
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		if n, err := strconv.ParseUint(digits, 16, 32); err == nil && (name == recordsName(uint32(n)) || name == listName(uint32(n))) {
			numbers = append(numbers, uint32(n))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

// loadSegment makes a segment the one that is appended to.
func (t *Tier) loadSegment(number uint32) error {
	listed, err := t.loadList(number)
	if err != nil {
		return err
	}
	file, err := t.folder.Open(recordsName(number), true)
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	unlisted := max(size-listed.end, 0) / fixedSize * 2
	s, err := newSegment(number, file, len(listed.entries)/listedSize+int(min(unlisted, maxPerSegment)+t.each.entries))
	if err != nil {
		return err
	}
	s.latest = t.Start()
	s.swept.Store(listed.swept)
	t.mu.Lock()
	t.append(s)
	t.grow(s, max(size, listed.end))
	t.mu.Unlock()
	s.reached = size
	s.written.Store(s.size)
	t.indexListed(s, listed.entries)
	if size == listed.end {
		return nil
	} else if err := t.scan(s, listed.end); err != nil {
		return err
	}
	// What is appended from now on may follow a torn record, where a scan ends.
	if err := t.saveList(s, false); err != nil {
		t.fail(err)
	}
	return nil
}

func (t *Tier) indexListed(s *segment, entries []byte) {
	const atOnce = 4096
	for some := range slices.Chunk(entries, atOnce*listedSize) {
		t.mu.Lock()
		for p := range slices.Chunk(some, listedSize) {
			n, offset, size := parseListed(p)
			t.add(s, n, offset, size)
		}
		t.mu.Unlock()
	}
}

// scan indexes the records from an offset up to the first damaged head.
func (t *Tier) scan(s *segment, offset int64) error {
	r := &Record{tier: t, segment: s, seed: t.seed}
	defer r.dropBuffer()
	for fetchedTo := offset; offset < s.size && s.count+2 <= len(s.entries); {
		at := place{s.number, uint32(offset)}
		if offset >= fetchedTo && r.bodySize < pieceSize { // among larger records, only the heads are read
			fetchedTo = min(offset+fetchAhead, s.size)
			disk.Fetch(s.file.OS(), offset, fetchedTo-offset)
		}
		if err := r.readHead(nil, at.offset, min(s.size-offset, usualHead)); errors.Is(err, errDamaged) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A record that is cut short will seem whole once the file has grown, and one from
		// before a sweep was left by a failed write. Purges must still know of their URLs.
		offset += r.recordSize(at)
		r.removal = r.removal || offset > s.size || uint64(r.clear) < s.swept.Load()
		t.mu.Lock()
		t.index(s, &r.head, at)
		t.mu.Unlock()
	}
	return nil
}
