package diskcache

import (
	"bytes"
	"errors"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"sync"

	"edgego/internal/purge"
)

// The journal is the one file that is synced. It has its full size from the
// start and is changed in place, so a purge needs no free space. Its header and
// each slot lie within one sector, which a crash leaves either old or new.
const (
	journalName = "journal"
	headerSize  = 64
	slotSize    = 32
	journalSize = headerSize + purge.Capacity*slotSize
)

// header says which files count.
type header struct {
	seed  uint64 // of hashes and checksums, and so a new one voids all other files
	owner uint64
	run   uint32         // counts the starts, and is the high part of sequences
	first uint32         // segments before this one are gone, even if a crash brings them back
	floor purge.Sequence // of the ledger
}

const runShift = 40

// journal keeps a ledger and a header through crashes.
type journal struct {
	file    File
	isNew   bool // at the start, so that any segments are not its own
	ledger  purge.Ledger
	syncing sync.Mutex

	mu              sync.Mutex
	header          header
	slots           map[uint64]slot // by the id of their mark
	free            []uint32
	unwritten       map[int64][]byte // by offset
	changes, synced uint64
	failure         error
	freedUpTo       purge.Sequence
}

type slot struct {
	sequence purge.Sequence
	index    uint32
}

var errDamaged = errors.New("a checksum does not match")

// sealed pads p to a size, of which the last four bytes are its checksum.
func sealed(p []byte, size int) []byte {
	p = append(p, make([]byte, size-crc32.Size-len(p))...)
	return order.AppendUint32(p, crc32.ChecksumIEEE(p))
}

func isIntact(p []byte) bool {
	end := len(p) - crc32.Size
	return order.Uint32(p[end:]) == crc32.ChecksumIEEE(p[:end])
}

func parseHeader(p []byte) (header, error) {
	if len(p) != journalSize || !isIntact(p[:headerSize]) {
		return header{}, errDamaged
	}
	return header{order.Uint64(p), order.Uint64(p[8:]), order.Uint32(p[16:]), order.Uint32(p[20:]), purge.Sequence(order.Uint64(p[24:]))}, nil
}

func (j *journal) load() error {
	data, err := readAll(j.file)
	if err != nil {
		return err
	} else if j.header, err = parseHeader(data); err != nil {
		return err
	}
	j.slots, j.freedUpTo = map[uint64]slot{}, j.header.floor
	j.ledger.Retire(j.header.floor)
	for index := range uint32(purge.Capacity) {
		p := data[slotAt(index):][:slotSize]
		m := purge.Mark{Hash: order.Uint64(p), Length: order.Uint32(p[20:]), Kind: purge.Kind(p[24]), Soft: p[25] != 0}
		stamp := purge.Stamp{Sequence: purge.Sequence(order.Uint64(p[8:])), Second: int64(order.Uint32(p[16:]))}
		if !bytes.Equal(p, make([]byte, slotSize)) && !isIntact(p) {
			return errDamaged
		} else if stamp.Sequence <= max(j.header.floor, j.slots[m.ID()].sequence) {
			j.free = append(j.free, index)
			continue
		}
		j.slots[m.ID()] = slot{stamp.Sequence, index}
		j.ledger.Add(stamp, m)
	}
	return nil
}

func slotAt(index uint32) int64 { return headerSize + int64(index)*slotSize }

// renew starts an empty journal with another seed.
func (j *journal) renew(file File) error {
	j.syncing.Lock()
	if j.file != nil && j.file != file {
		_ = j.file.Close()
	}
	j.file = file
	_, err := j.file.WriteAt(make([]byte, journalSize), 0)
	if err == nil {
		err = j.file.Sync() // the old marks must not outlast a crash under the new header
	}
	if j.syncing.Unlock(); err != nil {
		return err
	}
	j.update(func(h *header) {
		h.seed, j.slots, j.unwritten, j.free, j.failure = rand.Uint64(), map[uint64]slot{}, map[int64][]byte{}, nil, nil
		for index := range uint32(purge.Capacity) {
			j.free = append(j.free, index)
		}
	})
	return j.sync()
}

func (j *journal) current() header {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.header
}

// update changes the header, which takes effect on the disk with the next sync.
func (j *journal) update(change func(*header)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := &j.header
	change(h)
	p := order.AppendUint32(order.AppendUint32(order.AppendUint64(order.AppendUint64(nil, h.seed), h.owner), h.run), h.first)
	j.write(0, sealed(order.AppendUint64(p, uint64(h.floor)), headerSize))
}

func (j *journal) write(offset int64, p []byte) {
	j.unwritten[offset] = p
	j.changes++
}

// retire raises the floor. The slots under it are free once that is synced.
func (j *journal) retire(upTo purge.Sequence) {
	j.ledger.Retire(upTo)
	j.update(func(h *header) { h.floor = max(h.floor, upTo) })
}

// room returns how many marks can be added.
func (j *journal) room() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.free)
}

// add enters a mark, or without room purges everything. A repeated one keeps its slot.
func (j *journal) add(stamp purge.Stamp, m purge.Mark) {
	if m.CoversAll() || j.room() == 0 {
		j.retire(stamp.Sequence)
		return
	}
	j.ledger.Add(stamp, m)
	j.mu.Lock()
	defer j.mu.Unlock()
	s, ok := j.slots[m.ID()]
	if last := len(j.free) - 1; !ok {
		s.index, j.free = j.free[last], j.free[:last]
	}
	j.slots[m.ID()] = slot{stamp.Sequence, s.index}
	p := order.AppendUint64(order.AppendUint64(make([]byte, 0, slotSize), m.Hash), uint64(stamp.Sequence))
	if p = append(order.AppendUint32(order.AppendUint32(p, uint32(stamp.Second)), m.Length), byte(m.Kind), 0); m.Soft {
		p[len(p)-1] = 1
	}
	j.write(slotAt(s.index), sealed(p, slotSize))
}

func (j *journal) isSynced() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.synced == j.changes
}

// sync returns once all changes so far are on the disk. Callers share the waits.
// After a failure it keeps failing until renew, since what was lost is not known.
func (j *journal) sync() error {
	j.mu.Lock()
	needed := j.changes
	j.mu.Unlock()
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.mu.Lock()
	if j.synced >= needed || j.failure != nil {
		defer j.mu.Unlock()
		return j.failure
	}
	writes, changes, floor := j.unwritten, j.changes, j.header.floor
	j.unwritten = map[int64][]byte{}
	j.mu.Unlock()

	err := j.flush(writes)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure = err; err == nil {
		j.synced = changes
		j.freeSlots(floor)
	}
	return err
}

func (j *journal) flush(writes map[int64][]byte) error {
	for offset, p := range writes {
		if _, err := j.file.WriteAt(p, offset); err != nil {
			return err
		}
	}
	return j.file.Sync()
}

func (j *journal) freeSlots(floor purge.Sequence) {
	if floor == j.freedUpTo {
		return
	}
	j.freedUpTo = floor
	maps.DeleteFunc(j.slots, func(_ uint64, s slot) bool {
		if s.sequence <= floor {
			j.free = append(j.free, s.index)
		}
		return s.sequence <= floor
	})
}
