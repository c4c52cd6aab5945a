package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// avoidHugePages keeps a page from spanning two owners: part of a huge page
// cannot be given back while the kernel holds any of it.
func avoidHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) }

func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// hasHugePages reports whether the kernel gives pages of that size on request.
func hasHugePages() bool {
	const settings = "/sys/kernel/mm/transparent_hugepage/"
	enabled, _ := os.ReadFile(settings + "enabled")
	size, _ := os.ReadFile(settings + "hpage_pmd_size")
	return string(size) == fmt.Sprintln(hugePage) && !bytes.Contains(enabled, []byte("[never]"))
}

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
