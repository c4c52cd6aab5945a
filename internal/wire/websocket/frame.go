// Package websocket is the server's side of RFC 6455 and RFC 7692, without I/O.
package websocket

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/gobwas/ws"
)

// Op is the type of a frame.
type Op = ws.OpCode

// The types that messages and control frames have.
const (
	Text   = ws.OpText
	Binary = ws.OpBinary
	Close  = ws.OpClose
	Ping   = ws.OpPing
	Pong   = ws.OpPong
)

// The close codes of the protocol that a server sends.
const (
	GoingAway     = int(ws.StatusGoingAway)
	ProtocolError = int(ws.StatusProtocolError)
	InvalidData   = int(ws.StatusInvalidFramePayloadData)
	TooBig        = int(ws.StatusMessageTooBig)
)

// The bits of a header's first two bytes.
const (
	finBit, compressedBit, opBits = 0x80, 0x40, 0x0f
	maskBit, lengthBits           = 0x80, 0x7f
	length16, length64            = 126, 127
)

// Closure is why a connection ends.
type Closure struct {
	Code   int // 0 for none
	Reason string
}

// Frame returns the close frame that tells of c.
func (c *Closure) Frame() []byte {
	if c.Code == 0 {
		return Frame(Close, nil)
	}
	reason := strings.ToValidUTF8(c.Reason[:min(len(c.Reason), ws.MaxControlFramePayloadSize-2)], "")
	return Frame(Close, ws.NewCloseFrameBody(ws.StatusCode(c.Code), reason))
}

// Frame returns a whole message as one frame.
func Frame(op Op, payload []byte) []byte {
	p := append(make([]byte, 0, ws.HeaderSize(ws.Header{Length: int64(len(payload))})+len(payload)), finBit|byte(op))
	switch n := len(payload); {
	case n < length16:
		p = append(p, byte(n))
	case n <= math.MaxUint16:
		p = binary.BigEndian.AppendUint16(append(p, length16), uint16(n))
	default:
		p = binary.BigEndian.AppendUint64(append(p, length64), uint64(n))
	}
	return append(p, payload...)
}

// headerSize returns how long the header is that p begins, as far as p tells.
func headerSize(p []byte) (size int) {
	if size = 2; len(p) < size {
		return size
	} else if p[1]&maskBit != 0 {
		size += 4
	}
	switch p[1] & lengthBits {
	case length16:
		size += 2
	case length64:
		size += 8
	}
	return size
}

// parseHeader reads a whole header. Its Length is negative if the top bit is set.
func parseHeader(p []byte) ws.Header {
	h := ws.Header{Fin: p[0]&finBit != 0, Rsv: p[0] >> 4 & 7, OpCode: Op(p[0] & opBits), Masked: p[1]&maskBit != 0}
	switch h.Length = int64(p[1] & lengthBits); h.Length {
	case length16:
		h.Length = int64(binary.BigEndian.Uint16(p[2:]))
	case length64:
		h.Length = int64(binary.BigEndian.Uint64(p[2:]))
	}
	if h.Masked {
		h.Mask = [4]byte(p[len(p)-4:])
	}
	return h
}
