package diskcache

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"edgego/internal/purge"
	"edgego/internal/store"
)

// format names the folder of the files that this release writes.
const format = "v1"

var order = binary.LittleEndian

// Object is what the tier keeps beside a body.
type Object struct {
	store.Key
	Tags purge.Tags
	Meta []byte
	// Content is the same for two objects of a key only if their bodies are.
	Content uint64
}

// place is where something starts on the disk.
type place struct{ segment, offset uint32 }

// head starts a record. The body follows, unless an earlier record has it.
type head struct {
	Object
	clear    purge.Sequence
	body     place
	bodySize int64
	bodySum  uint64
	removal  bool // the record only hides the earlier ones of its key
}

// The fixed part of a head. The URL, variant, tags and metadata follow.
const (
	headSumAt     = 0 // of the rest of the head
	lengthsAt     = 8 // of those four, in 16 bits each
	scopeAt       = 16
	clearAt       = 24
	contentAt     = 32
	bodySizeAt    = 40
	bodySumAt     = 48
	bodySegmentAt = 56
	bodyOffsetAt  = 60
	removalAt     = 64
	fixedSize     = 65
)

func (h *head) parts() [4]*[]byte {
	return [...]*[]byte{&h.URL, &h.Variant, (*[]byte)(&h.Tags), &h.Meta}
}

func (h *head) size() int { return fixedSize + len(h.URL) + len(h.Variant) + len(h.Tags) + len(h.Meta) }

// salt ties a checksum to one place in one tier, so that neither a block left
// over from another file nor a body that looks like a record passes for one.
func salt(seed uint64, at place) uint64 { return seed ^ (uint64(at.segment)<<32 | uint64(at.offset)) }

func (h *head) appendTo(p []byte, salt uint64) []byte {
	start := len(p)
	p = order.AppendUint64(p, 0)
	for _, part := range h.parts() {
		p = order.AppendUint16(p, uint16(len(*part)))
	}
	for _, n := range [...]uint64{h.Scope, uint64(h.clear), h.Content, uint64(h.bodySize), h.bodySum} {
		p = order.AppendUint64(p, n)
	}
	if p = append(order.AppendUint32(order.AppendUint32(p, h.body.segment), h.body.offset), 0); h.removal {
		p[start+removalAt] = 1
	}
	for _, part := range h.parts() {
		p = append(p, *part...)
	}
	order.PutUint64(p[start+headSumAt:], xxh3.HashSeed(p[start+lengthsAt:], salt))
	return p
}

// headSize returns the size that a head's fixed part claims for it.
func headSize(p []byte) int {
	size := fixedSize
	for at := lengthsAt; at < scopeAt; at += 2 {
		size += int(order.Uint16(p[at:]))
	}
	return size
}

// parse reads a head of its claimed size, and reports whether it is intact. It keeps slices of p.
func (h *head) parse(p []byte, salt uint64) bool {
	if order.Uint64(p[headSumAt:]) != xxh3.HashSeed(p[lengthsAt:], salt) {
		return false
	}
	h.Scope, h.clear, h.Content = order.Uint64(p[scopeAt:]), purge.Sequence(order.Uint64(p[clearAt:])), order.Uint64(p[contentAt:])
	h.bodySize, h.bodySum = int64(order.Uint64(p[bodySizeAt:])), order.Uint64(p[bodySumAt:])
	h.body, h.removal = place{order.Uint32(p[bodySegmentAt:]), order.Uint32(p[bodyOffsetAt:])}, p[removalAt] != 0
	rest := p[fixedSize:]
	for i, part := range h.parts() {
		n := order.Uint16(p[lengthsAt+2*i:])
		*part, rest = rest[:n:n], rest[n:]
	}
	return true
}

// recordSize returns what the record takes, if it starts at a place.
func (h *head) recordSize(at place) int64 {
	if h.body == (place{at.segment, at.offset + uint32(h.size())}) {
		return int64(h.size()) + h.bodySize
	}
	return int64(h.size())
}
