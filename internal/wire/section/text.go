package section

import (
	"bytes"
	"encoding/binary"
)

// AppendInt writes n in the low bits of first, and in more bytes if it must, as
// HPACK and QPACK both do (RFC 7541, section 5.1).
func AppendInt(p []byte, first byte, bits, n int) []byte {
	full := 1<<bits - 1
	if n < full {
		return append(p, first|byte(n))
	}
	return binary.AppendUvarint(append(p, first|byte(full)), uint64(n-full))
}

// ReadInt reads what AppendInt writes. It is negative if it is cut short, or
// too large to be of any use.
func ReadInt(p []byte, bits int) (n int, rest []byte) {
	const longest = 9 // bytes after the first, which hold the 62 bits that QPACK allows
	if len(p) == 0 {
		return -1, nil
	}
	full := 1<<bits - 1
	if n = int(p[0]) & full; n < full {
		return n, p[1:]
	}
	more, size := binary.Uvarint(p[1:])
	if size <= 0 || size > longest || more > 1<<30 {
		return -1, nil
	}
	return n + int(more), p[1+size:]
}

// AppendString writes a string as it is. A Huffman code would save a fifth of a
// head, but seldom a packet.
func AppendString[S string | []byte](p []byte, s S) []byte {
	return append(AppendInt(p, 0, 7, len(s)), s...)
}

// Text holds the decoded strings of a message.
type Text struct{ chunk []byte }

// Reset lets the strings be overwritten.
func (t *Text) Reset() {
	const largestKept = 4 << 10
	if t.chunk = t.chunk[:0]; cap(t.chunk) > largestKept {
		t.chunk = nil
	}
}

// Read decodes a string whose length has so many bits, after the Huffman bit.
// If it is invalid, it is nil and nothing follows it.
func (t *Text) Read(p []byte, bits int) (s, rest []byte) {
	n, rest := ReadInt(p, bits)
	if n < 0 || n > len(rest) {
		return nil, nil
	}
	if longest := n * 8 / shortestCode; t.chunk == nil || longest > cap(t.chunk)-len(t.chunk) {
		t.chunk = make([]byte, 0, max(longest, 2*cap(t.chunk), 256))
	}
	room := t.chunk[len(t.chunk):]
	if p[0]&(1<<bits) == 0 {
		s = append(room, rest[:n]...)
	} else if s = appendDecoded(room, rest[:n]); s == nil {
		return nil, nil
	}
	t.chunk = t.chunk[:len(t.chunk)+len(s)]
	return s[:len(s):len(s)], rest[n:]
}

// ReadOwn is Read for a string that outlives the message.
func (t *Text) ReadOwn(p []byte, bits int) (s, rest []byte) {
	s, rest = t.Read(p, bits)
	t.chunk = t.chunk[:len(t.chunk)-len(s)]
	s = bytes.Clone(s)
	return s[:len(s):len(s)], rest
}
