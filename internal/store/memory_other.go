//go:build !linux

package store

func preferHugePages([]byte) {}

func hasHugePages() bool { return false }

func populate(memory []byte) error { return commit(memory) }
