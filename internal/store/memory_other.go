//go:build !linux

package store

func populate(memory []byte) error { return commit(memory) }
