package purge

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Kind is what a purge goes by.
type Kind uint8

// The kinds. They and the hashes below are stored on disk.
const (
	All Kind = iota
	Host
	Prefix
	URL
	Tag
	SiteTag // a tag, among the objects whose first tag names one site
	kinds
)

// Mark stands for the objects that a purge covers. Two that collide only purge too much.
type Mark struct {
	Hash   uint64
	Length uint32 // of a prefix
	Kind   Kind
	Soft   bool
}

// MarkOf returns the mark of a host name, prefix, URL or tag, or with no text that of All.
func MarkOf(kind Kind, text []byte) Mark {
	m := Mark{Hash: xxh3.Hash(text), Kind: kind}
	if kind == Prefix {
		m.Length = uint32(len(text))
	}
	return m
}

// MarkOfSiteTag returns the mark of a tag among the objects of one site.
func MarkOfSiteTag(site, tag string) Mark {
	return Mark{Hash: join(xxh3.HashString(site), xxh3.HashString(tag)), Kind: SiteTag}
}

func join(site, tag uint64) uint64 { return bits.RotateLeft64(site, 1) ^ tag }

// ID tells marks of all kinds apart.
func (m Mark) ID() uint64 {
	const odd = 0x9e3779b97f4a7c15
	if m.Soft {
		return m.Hash + uint64(m.Kind+kinds)*odd
	}
	return m.Hash + uint64(m.Kind)*odd
}

// Tags is the tags of an object, as hashes.
type Tags []byte

const tagSize = 8

// Add adds a tag.
func (t Tags) Add(tag []byte) Tags { return binary.LittleEndian.AppendUint64(t, xxh3.Hash(tag)) }

// SuffixFollows ends the URL in the key of an object that shares it with others. No URL has this byte.
const SuffixFollows = 0

// URLOf returns the URL in a key, which is an authority and a target.
func URLOf(key []byte) []byte {
	if end := bytes.IndexByte(key, SuffixFollows); end >= 0 {
		return key[:end]
	}
	return key
}
