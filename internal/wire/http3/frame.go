// Package http3 is the server's codec for the frames of HTTP/3 (RFC 9114) and
// for QPACK without a dynamic table (RFC 9204).
package http3

import (
	"fmt"

	"github.com/quic-go/quic-go/quicvarint"
)

// Code is the reason for ending a stream or a connection.
type Code uint64

// The codes.
const (
	NoError Code = 0x100 + iota
	GeneralProtocolError
	InternalError
	StreamCreationError
	ClosedCriticalStream
	FrameUnexpected
	FrameError
	ExcessiveLoad
	IDError
	SettingsError
	MissingSettings
	RequestRejected
	RequestCancelled
	RequestIncomplete
	MessageError
)

// The codes of QPACK.
const (
	DecompressionFailed Code = 0x200 + iota
	EncoderStreamError
	DecoderStreamError
)

// Error is a breach of the protocol that ends the connection.
type Error struct {
	Code  Code
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (HTTP/3 error %#x)", e.Cause, uint64(e.Code)) }

// The errors in the framing of any stream.
var (
	ErrUnexpected = &Error{FrameUnexpected, "a frame is out of place"}
	ErrTruncated  = &Error{FrameError, "a frame differs from its length"}
)

// FrameType says what a frame carries.
type FrameType uint64

// The frame types.
const (
	Data       FrameType = 0x0
	Headers    FrameType = 0x1
	cancelPush FrameType = 0x3
	settings   FrameType = 0x4
	goAway     FrameType = 0x7
	maxPushID  FrameType = 0xd
)

// Ignored reports whether frames of this type are skipped. All others up to 9
// are HTTP/3's own, or HTTP/2's and forbidden.
func (t FrameType) Ignored() bool { return t > 0x9 && t != maxPushID }

// Padding is an empty frame of a type that is reserved for being ignored.
const Padding = "\x21\x00"

// MaxFrameHeader is the longest that a frame's type and length can be.
const MaxFrameHeader = 16

// ParseFrameHeader reads the start of a frame. Size is 0 if p has only part of it.
func ParseFrameHeader(p []byte) (t FrameType, length int64, size int) {
	kind, first, err := quicvarint.Parse(p)
	if err != nil {
		return 0, 0, 0
	}
	n, second, err := quicvarint.Parse(p[first:])
	if err != nil {
		return 0, 0, 0
	}
	return FrameType(kind), int64(n), first + second
}

// AppendFrameHeader writes the start of a frame.
func AppendFrameHeader(p []byte, t FrameType, length int) []byte {
	return quicvarint.Append(quicvarint.Append(p, uint64(t)), uint64(length))
}

// JoinData returns the content of p, moved to its start, if p is whole DATA
// frames and nothing else. Otherwise it leaves p as it is.
func JoinData(p []byte) (content []byte, ok bool) {
	for rest := p; len(rest) > 0; {
		t, length, size := ParseFrameHeader(rest)
		if size == 0 || t != Data || length > int64(len(rest)-size) {
			return nil, false
		}
		rest = rest[size+int(length):]
	}
	for content = p[:0]; len(p) > 0; {
		_, length, size := ParseFrameHeader(p)
		content, p = append(content, p[size:][:length]...), p[size+int(length):]
	}
	return content, true
}
