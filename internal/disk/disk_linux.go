package disk

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func details(info fs.FileInfo) (Identity, int64) {
	s := stampOf(info.Sys().(*syscall.Stat_t))
	return s.Identity, s.Changed
}

func stampOf(st *syscall.Stat_t) Stamp {
	return Stamp{Identity{uint64(st.Dev), st.Ino}, st.Size, st.Mtim.Nano(), st.Ctim.Nano()} //nolint:unconvert // narrower on some processors
}

// Restamp returns the present stamp of an open file.
func Restamp(f *os.File) (Stamp, error) {
	var st syscall.Stat_t
	err := syscall.Fstat(int(f.Fd()), &st)
	return stampOf(&st), os.NewSyscallError("fstat", err)
}

// Resident guesses whether a range of a file is in the kernel's memory. It takes
// samples, at random because each has the kernel fetch the place it tried.
func Resident(f *os.File, offset, length int64) bool {
	const spacing, maxSamples = 1 << 20, 16
	var sample [1]byte
	samples := min((length+spacing-1)/spacing, maxSamples)
	for i := range samples {
		stride := length / samples
		at := offset + i*stride + rand.Int64N(stride)
		if _, errno := readWithoutWaiting(f, sample[:], at); errno != 0 {
			return errno != unix.EAGAIN // else the file system cannot tell
		}
	}
	return true
}

// SyncData is Sync without the times of the file, which would cost a journal entry.
func SyncData(f *os.File) error { return os.NewSyscallError("fdatasync", unix.Fdatasync(int(f.Fd()))) }

// readWithoutWaiting is unix.Preadv2 without its allocation, and without telling the scheduler.
func readWithoutWaiting(f *os.File, p []byte, offset int64) (int, unix.Errno) {
	vector := unix.Iovec{Base: &p[0]}
	vector.SetLen(len(p))
	n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, f.Fd(), uintptr(unsafe.Pointer(&vector)), 1,
		uintptr(offset), uintptr(offset>>32), unix.RWF_NOWAIT)
	return int(n), errno
}
