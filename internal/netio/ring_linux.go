package netio

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The part of <linux/io_uring.h> that the uring engine uses.
const (
	opPollAdd     = 6
	opSendmsg     = 9
	opAccept      = 13
	opAsyncCancel = 14
	opClose       = 19
	opSend        = 26
	opRecv        = 27

	setupCQSize      = 1 << 3
	setupSubmitAll   = 1 << 7
	setupCoopTaskrun = 1 << 8

	enterGetEvents = 1 << 0

	sqeBufferSelect = 1 << 5
	sqeSkipSuccess  = 1 << 6

	pollAddMulti    = 1 << 0
	acceptMultishot = 1 << 0
	recvMultishot   = 1 << 1

	cqeBuffer      = 1 << 0
	cqeMore        = 1 << 1
	cqeBufferShift = 16

	offsetSQEs       = 0x10000000
	registerPbufRing = 22
)

const (
	ringEntries     = 512
	ringCompletions = 4096
	ringBuffers     = 512
	ringBufferSize  = 4096
)

type ringParams struct {
	sqEntries, cqEntries, flags uint32
	_                           [7]uint32
	sq                          struct{ head, tail, _, _, _, _, array, _, _, _ uint32 }
	cq                          struct{ head, tail, _, _, _, cqes, _, _, _, _ uint32 }
}

type sqe struct {
	opcode, flags uint8
	ioprio        uint16
	fd            int32
	_             uint64
	addr          uint64
	length        uint32
	opFlags       uint32
	userData      uint64
	_             [3]uint64 // buffer group 0, and fields that stay unused
}

type cqe struct {
	userData uint64
	result   int32
	flags    uint32
}

type providedBuffer struct {
	addr   uint64
	length uint32
	id     uint16
	tail   uint16 // of the whole ring, in its first entry
}

// ring is a thin binding to one io_uring with provided receive buffers.
type ring struct {
	fd       int
	mappings [][]byte

	sqHead, sqTail *uint32
	sqes           *[ringEntries]sqe
	prepared       uint32 // the tail, including entries not yet submitted

	cqHead, cqTail *uint32
	cqes           *[ringCompletions]cqe

	provided     *[ringBuffers]providedBuffer
	providedTail uint16
	buffers      []byte
}

func address[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

func at[T any](memory []byte, offset uint32) *T { return (*T)(unsafe.Pointer(&memory[offset])) }

func newRing() (*ring, error) {
	params := ringParams{cqEntries: ringCompletions, flags: setupCQSize | setupSubmitAll | setupCoopTaskrun}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, ringEntries, uintptr(unsafe.Pointer(&params)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &ring{fd: int(fd)}
	if err := r.mapMemory(&params); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *ring) mapMemory(p *ringParams) (err error) {
	mmap := func(fd int, offset int64, size uintptr, flags int) []byte {
		memory, failure := unix.Mmap(fd, offset, int(size), unix.PROT_READ|unix.PROT_WRITE, flags)
		if err = errors.Join(err, os.NewSyscallError("mmap", failure)); failure == nil {
			r.mappings = append(r.mappings, memory)
		}
		return memory
	}
	const private = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	size := max(uintptr(p.sq.array)+4*ringEntries, uintptr(p.cq.cqes)+unsafe.Sizeof(*r.cqes))
	rings := mmap(r.fd, 0, size, unix.MAP_SHARED)
	sqes := mmap(r.fd, offsetSQEs, unsafe.Sizeof(*r.sqes), unix.MAP_SHARED)
	provided := mmap(-1, 0, unsafe.Sizeof(*r.provided), private)
	r.buffers = mmap(-1, 0, ringBuffers*ringBufferSize, private)
	if err != nil {
		return err
	}
	r.sqHead, r.sqTail = at[uint32](rings, p.sq.head), at[uint32](rings, p.sq.tail)
	r.cqHead, r.cqTail = at[uint32](rings, p.cq.head), at[uint32](rings, p.cq.tail)
	r.sqes, r.cqes = at[[ringEntries]sqe](sqes, 0), at[[ringCompletions]cqe](rings, p.cq.cqes)
	for i := range uint32(ringEntries) {
		*at[uint32](rings, p.sq.array+4*i) = i
	}

	r.provided = at[[ringBuffers]providedBuffer](provided, 0)
	for id := range uint16(ringBuffers) {
		r.provide(id)
	}
	r.publishBuffers()
	registration := struct {
		addr    uint64
		entries uint32
		_       [7]uint32
	}{addr: address(r.provided), entries: ringBuffers}
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(r.fd), registerPbufRing,
		uintptr(unsafe.Pointer(&registration)), 1, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("io_uring_register", errno)
	}
	return nil
}

func (r *ring) buffer(id uint16) []byte { return r.buffers[int(id)*ringBufferSize:][:ringBufferSize] }

// provide gives a receive buffer back; the kernel sees it after publishBuffers.
func (r *ring) provide(id uint16) {
	b := &r.provided[r.providedTail%ringBuffers]
	b.addr, b.length, b.id = address(&r.buffer(id)[0]), ringBufferSize, id
	r.providedTail++
}

// publishBuffers stores the 16-bit tail atomically, with the field before it.
func (r *ring) publishBuffers() {
	first := &r.provided[0]
	word := struct {
		_    [0]uint32
		pair [2]uint16
	}{pair: [2]uint16{first.id, r.providedTail}}
	atomic.StoreUint32((*uint32)(unsafe.Pointer(&first.id)), *(*uint32)(unsafe.Pointer(&word)))
}

func (r *ring) unsubmitted() uint32 { return r.prepared - atomic.LoadUint32(r.sqHead) }

// slot returns the index that the next push will use, making room if needed.
func (r *ring) slot() uint32 {
	for r.unsubmitted() == ringEntries {
		r.enter(false)
	}
	return r.prepared % ringEntries
}

func (r *ring) push(e sqe) {
	r.sqes[r.slot()] = e
	r.prepared++
}

// enter submits what was pushed, and may wait for a completion. It keeps the
// thread from other goroutines, so one must be coming soon.
func (r *ring) enter(wait bool) {
	atomic.StoreUint32(r.sqTail, r.prepared)
	var wanted uintptr
	if wait {
		wanted = 1
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(r.unsubmitted()), wanted, enterGetEvents, 0, 0)
	switch errno {
	case 0, unix.EINTR, unix.EBUSY, unix.EAGAIN:
	default:
		must("io_uring_enter", errno)
	}
}

func (r *ring) hasCompletions() bool { return *r.cqHead != atomic.LoadUint32(r.cqTail) }

// completions yields those that have arrived so far.
func (r *ring) completions(yield func(cqe) bool) {
	head := *r.cqHead
	for tail := atomic.LoadUint32(r.cqTail); head != tail; head++ {
		if !yield(r.cqes[head%ringCompletions]) {
			break
		}
	}
	atomic.StoreUint32(r.cqHead, head)
}

func (r *ring) close() {
	_ = unix.Close(r.fd)
	for _, memory := range r.mappings {
		_ = unix.Munmap(memory)
	}
}
