//go:build unix

package store

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	anonymous = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_NORESERVE
)

// reserve maps zeroed address space, whose pages cost nothing until touched.
func reserve(size int64) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, int(size), readWrite, anonymous)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	avoidHugePages(memory)
	return memory, nil
}

// commit must precede the first use of reserved memory.
func commit([]byte) error { return nil }

func unmap(memory []byte) { _ = unix.Munmap(memory) }
