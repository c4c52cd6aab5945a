//go:build unix && !linux

package store

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func avoidHugePages([]byte) {}

// decommit gives pages back by mapping new ones over them: madvise only hints here.
func decommit(memory []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&memory[0]), uintptr(len(memory)), readWrite, anonymous|unix.MAP_FIXED)
	return err
}
