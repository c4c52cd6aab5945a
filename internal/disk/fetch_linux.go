package disk

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Scattered has the kernel read no more of a file than is asked for.
func Scattered(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM) }

// Fetch has the kernel start reading a range. It may wait for room in the disk's queue.
func Fetch(f *os.File, offset, length int64) {
	const step = 1 << 20 // it takes no more at once than the disk does, or than it would read ahead
	for end := offset + length; offset < end; offset += step {
		_ = unix.Fadvise(int(f.Fd()), offset, min(step, end-offset), unix.FADV_WILLNEED)
	}
}

// ResidenceTest returns Resident or, if it works for a file that has just been read,
// a test that is exact and fetches nothing. That takes Linux 6.5, and no overlay.
func ResidenceTest(cached *os.File) func(f *os.File, offset, length int64) bool {
	if isCached(cached, 0, 1) {
		return isCached
	}
	return Resident
}

func isCached(f *os.File, offset, length int64) bool {
	var stat unix.Cachestat_t
	span, page := unix.CachestatRange{Off: uint64(offset), Len: uint64(length)}, int64(os.Getpagesize())
	_, _, errno := unix.RawSyscall6(unix.SYS_CACHESTAT, f.Fd(), uintptr(unsafe.Pointer(&span)), uintptr(unsafe.Pointer(&stat)), 0, 0, 0)
	return errno == 0 && int64(stat.Cache) > (offset+length-1)/page-offset/page
}

// ReadResident fills p, which is not empty, if that takes no waiting for the disk.
func ReadResident(f *os.File, p []byte, offset int64) bool {
	n, errno := readWithoutWaiting(f, p, offset)
	return errno == 0 && n == len(p)
}

var (
	waiting atomic.Int32
	line    = make(chan struct{}, 1)
)

// Await is ReadResident for a range that is being fetched. While a crowd waits for
// the disk, only the first in line looks, once a millisecond, and finds many ready:
// a thread that sleeps for each would cost more than the read. If it returns false,
// the caller does that after all.
func Await(f *os.File, p []byte, offset int64) bool {
	const crowd, patience = 8, 10
	defer waiting.Add(-1)
	if waiting.Add(1)+int32(len(readers)) < crowd {
		return false
	}
	line <- struct{}{}
	defer func() { <-line }()
	for range patience {
		var last [1]byte
		if _, errno := readWithoutWaiting(f, last[:], offset+int64(len(p))-1); errno != unix.EAGAIN {
			return ReadResident(f, p, offset)
		}
		time.Sleep(time.Millisecond)
	}
	return false
}
