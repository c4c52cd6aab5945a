package netio

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The part of <linux/io_uring.h> that the uring engine uses.
const (
	opSendmsg = 9
	opSend    = 26
	opRecv    = 27

	enterGetEvents = 1 << 0
	offsetCQ       = 0x8000000
	offsetSQEs     = 0x10000000
)

// ringEntries has room for a receive and a send for each socket of a batch.
const ringEntries = 2 * batchSize

type ringParams struct {
	_  [10]uint32
	sq struct{ head, tail, _, _, _, _, array, _, _, _ uint32 }
	cq struct{ head, tail, _, _, _, cqes, _, _, _, _ uint32 }
}

type sqe struct {
	opcode   uint8
	_        [3]uint8
	fd       int32
	_        uint64
	addr     uint64
	length   uint32
	flags    uint32 // of the operation
	userData uint64
	_        [3]uint64
}

type cqe struct {
	userData uint64
	result   int32
	_        uint32
}

// ring is a thin binding to one io_uring, for operations that never wait.
type ring struct {
	fd       int
	mappings [][]byte

	sqHead, sqTail, cqHead, cqTail *uint32

	sqes   *[ringEntries]sqe
	cqes   *[2 * ringEntries]cqe
	pushed uint32 // the tail, with the entries that are not yet submitted
}

func address[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

func at[T any](memory []byte, offset uint32) *T { return (*T)(unsafe.Pointer(&memory[offset])) }

func newRing() (*ring, error) {
	var p ringParams
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, ringEntries, uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &ring{fd: int(fd)}
	sq, errSQ := r.mmap(0, uintptr(p.sq.array)+4*ringEntries)
	cq, errCQ := r.mmap(offsetCQ, uintptr(p.cq.cqes)+unsafe.Sizeof(*r.cqes))
	sqes, errSQEs := r.mmap(offsetSQEs, unsafe.Sizeof(*r.sqes))
	if err := errors.Join(errSQ, errCQ, errSQEs); err != nil {
		r.close()
		return nil, err
	}
	r.sqHead, r.sqTail = at[uint32](sq, p.sq.head), at[uint32](sq, p.sq.tail)
	r.cqHead, r.cqTail = at[uint32](cq, p.cq.head), at[uint32](cq, p.cq.tail)
	r.sqes, r.cqes = at[[ringEntries]sqe](sqes, 0), at[[2 * ringEntries]cqe](cq, p.cq.cqes)
	for i := range uint32(ringEntries) {
		*at[uint32](sq, p.sq.array+4*i) = i
	}
	return r, nil
}

func (r *ring) mmap(offset int64, size uintptr) ([]byte, error) {
	memory, err := unix.Mmap(r.fd, offset, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err == nil {
		r.mappings = append(r.mappings, memory)
	}
	return memory, os.NewSyscallError("mmap", err)
}

// push prepares an operation. What it points to must not move until it completes.
func (r *ring) push(opcode uint8, fd int, addr uint64, length, flags int, userData uint64) {
	e := &r.sqes[r.pushed%ringEntries]
	e.opcode, e.fd, e.addr, e.length = opcode, int32(fd), addr, uint32(length)
	e.flags, e.userData = uint32(flags|unix.MSG_DONTWAIT), userData
	r.pushed++
}

// submit hands over what was pushed, and reports how many operations are
// incomplete. With wait it blocks for them.
func (r *ring) submit(wait bool) (incomplete uint32, errno unix.Errno) {
	atomic.StoreUint32(r.sqTail, r.pushed)
	var wanted uint32
	if wait {
		wanted = r.pushed - *r.cqHead
	}
	_, _, errno = syscall.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd),
		uintptr(r.pushed-atomic.LoadUint32(r.sqHead)), uintptr(wanted), enterGetEvents, 0, 0)
	return r.pushed - atomic.LoadUint32(r.cqTail), errno
}

// run carries out all that was pushed, and yields each result.
func (r *ring) run(done func(userData uint64, n int, errno unix.Errno)) {
	for incomplete := r.pushed - *r.cqHead; incomplete > 0; {
		var errno unix.Errno
		if incomplete, errno = r.submit(true); errno != 0 && !errno.Temporary() && errno != unix.ENOMEM {
			must("io_uring_enter", errno)
		}
	}
	for head := *r.cqHead; head != r.pushed; head++ {
		e := &r.cqes[head%uint32(len(r.cqes))]
		done(e.userData, max(int(e.result), 0), unix.Errno(max(-e.result, 0)))
	}
	atomic.StoreUint32(r.cqHead, r.pushed)
}

func (r *ring) close() {
	sysClose(r.fd)
	for _, memory := range r.mappings {
		_ = unix.Munmap(memory)
	}
}
