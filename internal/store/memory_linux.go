package store

import (
	"errors"

	"golang.org/x/sys/unix"
)

// avoidHugePages keeps a page from spanning two owners: part of a huge page
// cannot be given back while the kernel holds any of it.
func avoidHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) }

// decommit gives pages back to the system. It only unmaps them, so those that a
// socket still refers to keep their bytes until it is done.
func decommit(memory []byte) error { return unix.Madvise(memory, unix.MADV_DONTNEED) }

// populate gets an extent's pages in one call instead of a fault for each.
func populate(memory []byte) error {
	if err := unix.Madvise(memory, unix.MADV_POPULATE_WRITE); !errors.Is(err, unix.EINVAL) { // before Linux 5.14
		return err
	}
	return nil
}
