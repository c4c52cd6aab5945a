//go:build !linux

package store

import "os"

// Without a file to send from, extents are ordinary mapped memory.

func newExtentFile() (*os.File, error) { return nil, nil }

func mapExtents(_ *os.File, _, size int64) ([]byte, error) { return reserve(size) }

func populate(memory []byte) error { return commit(memory) }

func discardExtent(memory []byte) error {
	decommit(memory)
	return nil
}
