package diskcache

import (
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"edgego/internal/purge"
	"edgego/internal/store"
)

// A segment is a file of records. Bytes that may have been read are never
// written again, since the kernel may still be sending them.
type segment struct {
	number     uint32
	file       File
	entries    []entry // with room for all that it may get
	free       func()
	references atomic.Int32
	dropped    atomic.Bool
	written    atomic.Int64  // the records before this offset can be read
	swept      atomic.Uint64 // the sequence up to which its live entries are clear

	reached int64 // the size of the file, under the writer's lock

	// These change under both of the tier's locks.
	count  int
	size   int64
	latest purge.Sequence // no record is clear beyond it
	before load           // all that the tier took in ahead of it
}

// load is what a tier is limited in.
type load struct{ bytes, entries int64 }

const recordsSuffix = ".records"

func recordsName(number uint32) string { return fmt.Sprintf("%08x%s", number, recordsSuffix) }

func listName(number uint32) string { return fmt.Sprintf("%08x.list", number) }

func newSegment(number uint32, file File, room int) (_ *segment, err error) {
	s := &segment{number: number, file: file}
	s.references.Store(1)
	if s.entries, s.free, err = store.Table[entry](room); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// retain is called under the tier's lock, while that has its own reference.
func (s *segment) retain() *segment {
	s.references.Add(1)
	return s
}

// release may run on a loop, and removing a large file takes long.
func (t *Tier) release(s *segment) {
	if s.references.Add(-1) > 0 {
		return
	}
	s.free()
	t.cleaning.Add(1)
	go func() {
		defer t.cleaning.Add(-1)
		if _ = s.file.Close(); s.dropped.Load() {
			t.removeFiles(s.number)
		}
	}()
}

func (t *Tier) removeFiles(number uint32) {
	for _, name := range []string{listName(number), recordsName(number)} {
		if err := t.folder.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.fail(err)
		}
	}
}

// A segment's list has the entries of its records up to some offset, so that a
// start need not read them. It can be lost: then they are read.
const (
	listSumAt   = 0
	listSweptAt = 8
	listEndAt   = 16
	listCountAt = 24
	listAt      = 28
	listedSize  = 24
)

// saveList writes a segment's list. The writer's lock is held, and nothing is pending.
func (t *Tier) saveList(s *segment, sync bool) error {
	p := order.AppendUint64(make([]byte, 0, listAt+s.count*listedSize), 0)
	p = order.AppendUint32(order.AppendUint64(order.AppendUint64(p, s.swept.Load()), uint64(s.size)), uint32(s.count))
	for i := range s.count {
		e := &s.entries[i]
		size := e.size
		if e.has(dead) {
			size = 0
		}
		p = order.AppendUint32(order.AppendUint32(order.AppendUint64(p, e.url), e.scope), e.variant)
		p = order.AppendUint32(order.AppendUint32(p, e.offset), size)
	}
	order.PutUint64(p[listSumAt:], xxh3.HashSeed(p[listSweptAt:], salt(t.seed, place{segment: s.number})))
	file, err := t.folder.Open(listName(s.number), true)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(p, 0); err == nil && sync {
		err = errors.Join(file.Sync(), t.folder.Sync())
	}
	return errors.Join(err, file.Close())
}

// list is a list that has been read.
type list struct {
	swept   uint64
	end     int64
	entries []byte
}

// loadList returns an empty list in place of a missing or damaged one.
func (t *Tier) loadList(number uint32) (list, error) {
	file, err := t.folder.Open(listName(number), false)
	if errors.Is(err, fs.ErrNotExist) {
		return list{}, nil
	} else if err != nil {
		return list{}, err
	}
	defer file.Close()
	p, err := readAll(file)
	if err != nil || len(p) < listAt {
		return list{}, err
	}
	end := listAt + int64(order.Uint32(p[listCountAt:]))*listedSize
	if end > int64(len(p)) || order.Uint64(p[listSumAt:]) != xxh3.HashSeed(p[listSweptAt:end], salt(t.seed, place{segment: number})) {
		return list{}, nil
	}
	return list{order.Uint64(p[listSweptAt:]), int64(order.Uint64(p[listEndAt:])), p[listAt:end]}, nil
}

func parseListed(p []byte) (name, uint32, uint32) {
	return name{order.Uint64(p), order.Uint32(p[8:]), order.Uint32(p[12:])}, order.Uint32(p[16:]), order.Uint32(p[20:])
}
