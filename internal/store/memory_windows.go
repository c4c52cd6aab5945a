package store

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

func addressOf(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// reserve maps address space, whose pages cost nothing until committed.
func reserve(size int64) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, os.NewSyscallError("VirtualAlloc", err)
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size), nil
}

// commit must precede the first use of reserved memory.
func commit(memory []byte) error {
	if len(memory) == 0 {
		return nil
	}
	_, err := windows.VirtualAlloc(addressOf(memory), uintptr(len(memory)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return os.NewSyscallError("VirtualAlloc", err)
}

// decommit gives pages back to the system.
func decommit(memory []byte) error {
	return windows.VirtualFree(addressOf(memory), uintptr(len(memory)), windows.MEM_DECOMMIT)
}

func unmap(memory []byte) {
	if memory != nil {
		_ = windows.VirtualFree(addressOf(memory), 0, windows.MEM_RELEASE)
	}
}
