package diskcache

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"edgego/internal/buf"
	"edgego/internal/clock"
	"edgego/internal/disk"
	"edgego/internal/msg"
	"edgego/internal/purge"
	"edgego/internal/store"
)

const (
	// usualHead is how much of a large record is read at first.
	usualHead = 2 << 10
	// pieceSize is how much of a large body is read at a time.
	pieceSize = 256 << 10
	// fetchAhead is how much of a large body the disk is asked for at once.
	fetchAhead = 2 << 20
	// odometerUnit is the step in which bytes read are counted.
	odometerUnit = 256
)

// Record is an object that was found. Its bytes last until Release.
type Record struct {
	head
	// StaleAt is the Unix second of a soft purge that covers it, or 0.
	StaleAt int64
	// Aging says that it is among the next to be dropped, and may be written again.
	Aging bool

	tier            *Tier
	seed            uint64
	segment, holder *segment // of the head and of the body
	entry           *entry
	buffer          *buf.Buf
	small           []byte // the body, if it was read with the head
}

var records = sync.Pool{New: func() any { return new(Record) }}

// Get returns the object with a key, or nil. The worker, which may be nil, is
// detached before any wait.
func (t *Tier) Get(w msg.Worker, key store.Key) *Record { return t.get(w, key, false) }

// Newest returns the latest variant of a URL in a scope, or nil.
func (t *Tier) Newest(w msg.Worker, url []byte, scope uint64) *Record {
	return t.get(w, store.Key{URL: url, Scope: scope}, true)
}

func (t *Tier) get(w msg.Worker, key store.Key, anyVariant bool) *Record {
	if !t.patientTo.Expired() && !t.is(working) {
		detach(w)
		select {
		case <-t.loaded:
		case <-time.After(t.patientTo.Sub(clock.Now())):
		}
	}
	return t.open(w, key, anyVariant)
}

func detach(w msg.Worker) {
	if w != nil {
		w.Detach()
	}
}

func (t *Tier) open(w msg.Worker, key store.Key, anyVariant bool) *Record {
	r, swept := t.locate(key, anyVariant)
	if r == nil {
		return nil
	}
	size := int64(r.entry.size)
	if size > msg.ZeroCopyFrom+usualHead {
		r.expect(w, r.segment, int64(r.entry.offset), size)
		size = usualHead
	}
	if err := r.readHead(w, r.entry.offset, size); err != nil {
		r.discard(err)
	} else if r.Scope == key.Scope && bytes.Equal(r.URL, key.URL) && (anyVariant || bytes.Equal(r.Variant, key.Variant)) && r.admit(swept) {
		return r
	}
	r.Release()
	return nil
}

func (t *Tier) locate(key store.Key, anyVariant bool) (r *Record, swept purge.Sequence) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.state != working {
		return nil, 0
	}
	s, e := t.find(t.nameOf(key), anyVariant)
	if e == nil {
		return nil, 0
	}
	// A sweep kills entries before it advances this, so it is read first.
	if swept = purge.Sequence(s.swept.Load()); e.has(dead) || int64(e.offset) >= s.written.Load() {
		return nil, 0
	}
	r = records.Get().(*Record)
	r.tier, r.seed, r.segment, r.entry = t, t.seed, s.retain(), e
	return r, swept
}

// expect has a large body fetched if the kernel lacks it, and then it must be verified again.
func (r *Record) expect(w msg.Worker, s *segment, offset, size int64) {
	if w == nil || r.entry.has(verified) && r.tier.isResident(s.file.OS(), offset, size) {
		return
	}
	r.entry.flags.And(^uint32(verified))
	w.Detach()
	disk.Fetch(s.file.OS(), offset, min(size, fetchAhead))
}

// readHead reads the first size bytes of a record, or its whole head if that is longer.
func (r *Record) readHead(w msg.Worker, offset uint32, size int64) error {
	for size = max(size, fixedSize); ; size = int64(headSize(r.buffer.B)) {
		r.dropBuffer()
		r.buffer = buf.Get(int(size))
		r.buffer.B = r.buffer.B[:size]
		if err := read(w, r.segment.file, r.buffer.B, int64(offset)); err != nil {
			return err
		} else if headSize(r.buffer.B) <= int(size) {
			break
		}
	}
	at, p := place{r.segment.number, offset}, r.buffer.B
	if !r.parse(p[:headSize(p)], salt(r.seed, at)) {
		return errDamaged
	}
	if end := r.recordSize(at); end == int64(r.size())+r.bodySize && end <= size {
		r.small = p[r.size():end]
	}
	return nil
}

func read(w msg.Worker, f File, p []byte, offset int64) error {
	if w != nil && disk.ReadResident(f.OS(), p, offset) {
		return nil
	}
	detach(w)
	if disk.Fetch(f.OS(), offset, int64(len(p))); w != nil && disk.Await(f.OS(), p, offset) {
		return nil
	}
	defer disk.Turn()()
	_, err := f.ReadAt(p, offset)
	return err
}

// admit applies the purges, and takes hold of the body.
func (r *Record) admit(swept purge.Sequence) bool {
	t := r.tier
	verdict := t.journal.ledger.Judge(r.URL, r.Tags, max(r.clear, swept))
	t.mu.RLock()
	defer t.mu.RUnlock()
	holder := t.numbered[r.body.segment]
	if verdict.Gone || holder == nil || t.state != working {
		t.kill(r.entry)
		return false
	}
	r.holder, r.StaleAt, r.Aging = holder.retain(), verdict.StaleAt, t.isAging(holder)
	return true
}

func (t *Tier) isAging(s *segment) bool {
	since := t.since(s)
	return t.renews.Load() && (since.bytes > t.most.bytes/8*7 || since.entries > t.most.entries/8*7)
}

// discard gives up a record that cannot be read.
func (r *Record) discard(err error) {
	r.entry.flags.And(^uint32(verified))
	r.tier.kill(r.entry)
	r.tier.fail(fmt.Errorf("read %s: %w", recordsName(r.segment.number), err))
}

// Size returns that of the body.
func (r *Record) Size() int64 { return r.bodySize }

// Body returns the body, which owns the record. It must not be sent before Verify.
func (r *Record) Body() msg.Body {
	if r.small != nil {
		return msg.Body{Length: r.bodySize, Bytes: r.small, Owner: r}
	}
	return msg.Body{Length: r.bodySize, File: r.holder.file.OS(), Offset: int64(r.body.offset), Owner: r}
}

// Verify reports whether the body is intact. A large one is read for that only
// when it comes from the disk, and is then in the kernel's memory to be sent from.
func (r *Record) Verify(w msg.Worker) bool {
	if r.small != nil {
		return r.Read(w, nil) == nil
	}
	e := r.entry
	if int64(e.size) < r.bodySize { // an earlier record has it
		r.expect(w, r.holder, int64(r.body.offset), r.bodySize)
	}
	if e.has(verified) {
		return true
	}
	detach(w)
	turn := &r.tier.verifying[e.url%uint64(len(r.tier.verifying))]
	turn.Lock()
	defer turn.Unlock()
	if !e.has(verified) && r.Read(w, nil) != nil { // unless another request has just done it
		return false
	}
	e.flags.Or(verified)
	return true
}

// Read passes the body to take, which may be nil. It is intact only if there is no error.
func (r *Record) Read(w msg.Worker, take func([]byte) error) (err error) {
	if take == nil {
		take = func([]byte) error { return nil }
	}
	var sum uint64
	if r.small != nil {
		sum, err = xxh3.Hash(r.small), take(r.small)
	} else {
		sum, err = r.readLarge(w, take)
	}
	if err == nil && sum != r.bodySum {
		err = errDamaged
		r.discard(err)
	}
	return err
}

func (r *Record) readLarge(w msg.Worker, take func([]byte) error) (sum uint64, err error) {
	if r.bodySize > pieceSize {
		detach(w)
	}
	piece, hasher := buf.Get(int(min(r.bodySize, pieceSize))), xxh3.New()
	defer piece.Release()
	for done := int64(0); done < r.bodySize && err == nil; done += pieceSize {
		p := piece.B[:min(r.bodySize-done, pieceSize)]
		if next := done + fetchAhead - pieceSize; next < r.bodySize {
			disk.Fetch(r.holder.file.OS(), int64(r.body.offset)+next, min(r.bodySize-next, pieceSize))
		}
		if err := read(w, r.holder.file, p, int64(r.body.offset)+done); err != nil {
			r.discard(err)
			return 0, err
		}
		_, _ = hasher.Write(p)
		err = take(p)
	}
	return hasher.Sum64(), err
}

// Use counts a hit. It reports whether the last one was so recent that the object
// would have lasted in memory from then until now. For a large body, which costs
// several hits to copy, that must hold twice in a row.
func (r *Record) Use() (popular bool) {
	t := r.tier
	t.hits.Add(1)
	now := uint32(t.odometer.Add(uint64(int64(r.size())+r.bodySize))/odometerUnit) | 1
	last := r.entry.lastRead.Swap(now)
	if last == 0 || now-last >= t.recent {
		r.entry.flags.And(^uint32(recurring))
		return false
	}
	return r.entry.flags.Or(recurring)&recurring != 0 || r.small != nil
}

func (r *Record) dropBuffer() {
	if r.buffer != nil {
		r.buffer.Release()
		r.buffer, r.small = nil, nil
	}
}

// Release ends the use of the record. It does not wait.
func (r *Record) Release() {
	r.dropBuffer()
	if r.tier.release(r.segment); r.holder != nil {
		r.tier.release(r.holder)
	}
	*r = Record{}
	records.Put(r)
}

// Forget hides the object with a key, and reports whether there was one.
func (t *Tier) Forget(key store.Key) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.state != working {
		return t.state == loading
	}
	_, e := t.find(t.nameOf(key), false)
	if e == nil || e.has(dead) {
		return false
	}
	t.kill(e)
	return true
}

// Lacks reports whether the tier has no object with this key, or soon will not.
func (t *Tier) Lacks(key store.Key) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.state != working {
		return t.state == failed || t.state == voided
	}
	s, e := t.find(t.nameOf(key), false)
	return e == nil || e.has(dead) || t.isAging(s)
}
