package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// avoidHugePages keeps a page from spanning two owners. Part of a huge page
// cannot be given back while the kernel holds it, and is overwritten instead.
func avoidHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) }

// decommit gives pages back to the system.
func decommit(memory []byte) { _ = unix.Madvise(memory, unix.MADV_DONTNEED) }

func newExtentFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("edgego-cache", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "edgego-cache"), nil
}

func mapExtents(file *os.File, offset, size int64) ([]byte, error) {
	if err := file.Truncate(offset + size); err != nil {
		return nil, err
	}
	return mapMemory(int(file.Fd()), offset, size, unix.MAP_SHARED)
}

// populate gets an extent's pages in one call instead of a fault for each.
func populate(memory []byte) error {
	if err := unix.Madvise(memory, unix.MADV_POPULATE_WRITE); !errors.Is(err, unix.EINVAL) { // before Linux 5.14
		return err
	}
	return nil
}

// discardExtent takes pages out of the file. Those that a socket still refers
// to keep their bytes until it is done.
func discardExtent(memory []byte) error { return unix.Madvise(memory, unix.MADV_REMOVE) }
