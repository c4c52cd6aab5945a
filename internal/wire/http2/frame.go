// Package http2 is the HTTP/2 codec (RFC 9113) and its header compression
// (RFC 7541), without I/O. Frames are read in place, and a field that the
// peer's table holds is checked once and never copied.
package http2

import (
	"encoding/binary"
	"fmt"
)

// Preface is what a client sends first.
const Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// The protocol's sizes.
const (
	HeaderSize    = 9
	MaxPayload    = 16 << 10 // we neither send nor ask for larger frames
	DefaultWindow = 1<<16 - 1
	MaxWindow     = 1<<31 - 1
	MaxStream     = 1<<31 - 1
)

// Type is a frame's type.
type Type uint8

// The frame types.
const (
	Data Type = iota
	Headers
	Priority
	Reset
	Settings
	PushPromise
	Ping
	GoAway
	WindowUpdate
	Continuation
	PriorityUpdate Type = 0x10
)

// Flags are a frame's flags.
type Flags uint8

// The flags.
const (
	EndStream   Flags = 0x1
	Ack         Flags = 0x1
	EndHeaders  Flags = 0x4
	padded      Flags = 0x8
	prioritized Flags = 0x20
)

// The settings.
const (
	HeaderTableSize      = 1
	EnablePush           = 2
	MaxConcurrentStreams = 3
	InitialWindowSize    = 4
	MaxFrameSize         = 5
	NoRFC7540Priorities  = 9
)

// Code says why a stream or a connection is ended.
type Code uint32

// The codes.
const (
	NoError Code = iota
	ProtocolError
	InternalError
	FlowControlError
	_
	StreamClosed
	FrameSizeError
	RefusedStream
	Cancel
	CompressionError
	_
	EnhanceYourCalm
	_
	HTTP11Required
)

func (c Code) String() string {
	names := [...]string{
		"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED",
		"FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM",
		"INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
	}
	if c < Code(len(names)) {
		return names[c]
	}
	return fmt.Sprintf("code %d", uint32(c))
}

// Error is a breach of the protocol.
type Error struct {
	Code  Code
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%v)", e.Cause, e.Code) }

var (
	errTooLarge = &Error{FrameSizeError, "a frame exceeds 16 KiB"}
	errSize     = &Error{FrameSizeError, "a frame has the wrong size for its type"}
	errStream   = &Error{ProtocolError, "a frame is on the wrong stream for its type"}
	errPadding  = &Error{ProtocolError, "a frame's padding exceeds it"}
)

// Frame is a frame whose size and stream suit its type.
type Frame struct {
	Payload []byte // without padding and the priority of RFC 7540
	Size    int    // of the whole payload, as flow control counts it
	Stream  uint32
	Type    Type
	Flags   Flags
	// SelfDependent is the one use left for such a priority: it is an error.
	SelfDependent bool
}

// Has reports whether a flag is set.
func (f *Frame) Has(flag Flags) bool { return f.Flags&flag != 0 }

// Uint31 reads a stream id or a window's increment.
func Uint31(p []byte) uint32 { return binary.BigEndian.Uint32(p) & MaxStream }

// Parse reads the frame at the start of p, and returns its length, or 0 if it is incomplete.
func (f *Frame) Parse(p []byte) (int, *Error) {
	if len(p) < HeaderSize {
		return 0, nil
	}
	size := int(binary.BigEndian.Uint32(p) >> 8)
	if size > MaxPayload {
		return 0, errTooLarge
	} else if len(p) < HeaderSize+size {
		return 0, nil
	}
	f.Payload, f.Size, f.Stream = p[HeaderSize:HeaderSize+size], size, Uint31(p[5:])
	f.Type, f.Flags, f.SelfDependent = Type(p[3]), Flags(p[4]), false
	return HeaderSize + size, f.check()
}

func (f *Frame) check() *Error {
	placed, sized := f.Stream != 0, true
	switch f.Type {
	case Data, Headers:
		if placed {
			return f.unwrap()
		}
	case Priority:
		sized = f.Size == 5
		f.SelfDependent = sized && Uint31(f.Payload) == f.Stream
	case Reset:
		sized = f.Size == 4
	case PushPromise, Continuation:
	case Settings:
		placed, sized = !placed, f.Size%6 == 0 && (f.Size == 0 || !f.Has(Ack))
	case Ping:
		placed, sized = !placed, f.Size == 8
	case GoAway:
		placed, sized = !placed, f.Size >= 8
	case PriorityUpdate:
		placed, sized = !placed, f.Size >= 4
	case WindowUpdate:
		placed, sized = true, f.Size == 4
	default:
		placed = true
	}
	if !placed {
		return errStream
	} else if !sized {
		return errSize
	}
	return nil
}

func (f *Frame) unwrap() *Error {
	if f.Has(padded) {
		if f.Size == 0 || int(f.Payload[0]) >= f.Size {
			return errPadding
		}
		f.Payload = f.Payload[1 : f.Size-int(f.Payload[0])]
	}
	if f.Type == Headers && f.Has(prioritized) {
		if len(f.Payload) < 5 {
			return errPadding
		}
		f.SelfDependent, f.Payload = Uint31(f.Payload) == f.Stream, f.Payload[5:]
	}
	return nil
}

// AppendHeader writes the header of a frame with so large a payload.
func AppendHeader(p []byte, size int, t Type, flags Flags, stream uint32) []byte {
	return append(p, byte(size>>16), byte(size>>8), byte(size), byte(t), byte(flags),
		byte(stream>>24), byte(stream>>16), byte(stream>>8), byte(stream))
}

// AppendWords writes a frame whose payload is 32-bit words and then text.
func AppendWords(p []byte, t Type, flags Flags, stream uint32, text string, words ...uint32) []byte {
	p = AppendHeader(p, 4*len(words)+len(text), t, flags, stream)
	for _, word := range words {
		p = binary.BigEndian.AppendUint32(p, word)
	}
	return append(p, text...)
}

// AppendSettings writes a frame of settings, given as id and value.
func AppendSettings(p []byte, settings ...[2]uint32) []byte {
	p = AppendHeader(p, 6*len(settings), Settings, 0, 0)
	for _, s := range settings {
		p = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(p, uint16(s[0])), s[1])
	}
	return p
}

// FrameBlock makes frames of the field block that follows HeaderSize spare bytes at p[start].
func FrameBlock(p []byte, start int, t Type, flags Flags, stream uint32) []byte {
	block := p[start+HeaderSize:]
	if len(block) <= MaxPayload {
		AppendHeader(p[:start], len(block), t, flags|EndHeaders, stream)
		return p
	}
	block, p = append([]byte(nil), block...), p[:start]
	for ; len(block) > 0; t, flags = Continuation, 0 {
		n := min(len(block), MaxPayload)
		if n == len(block) {
			flags |= EndHeaders
		}
		p, block = append(AppendHeader(p, n, t, flags, stream), block[:n]...), block[n:]
	}
	return p
}
