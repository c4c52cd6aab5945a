package http3

import (
	"bufio"
	"io"
	"slices"
	"sync/atomic"

	"github.com/quic-go/quic-go/quicvarint"
)

// The types of unidirectional streams.
const (
	controlStream = iota
	pushStream
	encoderStream
	decoderStream
)

// maxSettings bounds the payload of a SETTINGS frame.
const maxSettings = 1 << 10

var (
	errStream          = &Error{StreamCreationError, "a stream is of a type that the client may not open, or not twice"}
	errCritical        = &Error{ClosedCriticalStream, "a control or QPACK stream has ended"}
	errMissingSettings = &Error{MissingSettings, "the control stream does not start with SETTINGS"}
	errManySettings    = &Error{ExcessiveLoad, "SETTINGS exceeds 1 KiB"}
	errSetting         = &Error{SettingsError, "a setting is repeated, or is one of HTTP/2"}
	errPushID          = &Error{IDError, "a push ID was never promised, or moves the wrong way"}
	errEncoder         = &Error{EncoderStreamError, "there is no dynamic table to change"}
	errDecoder         = &Error{DecoderStreamError, "there is no dynamic table to acknowledge"}
)

// Preface starts the server's control stream. Every setting keeps its default,
// so none that a client remembers for 0-RTT can be out of date. The one that is
// sent is of the reserved kind, which clients must ignore.
const Preface = "\x00" + "\x04\x02" + "\x21\x00"

// LastStreamID is the highest ID that a request can have.
const LastStreamID = 1<<62 - 4

// AppendGoAway writes a frame which says that no request from id on will be served.
func AppendGoAway(p []byte, id uint64) []byte {
	return quicvarint.Append(AppendFrameHeader(p, goAway, quicvarint.Len(id)), id)
}

// Peer checks a client's unidirectional streams. Nothing in them matters to a
// server that neither pushes nor has a dynamic table.
type Peer struct {
	opened [decoderStream + 1]atomic.Bool
}

// Follow reads a stream for as long as it is in order. It returns nil for one
// that is of no concern, which should then be cancelled. Several may run at once.
func (p *Peer) Follow(stream io.Reader) *Error {
	r := bufio.NewReaderSize(stream, 64)
	switch kind, err := quicvarint.Read(r); {
	case err != nil || kind > decoderStream:
		return nil
	case kind == pushStream || p.opened[kind].Swap(true):
		return errStream
	case kind == encoderStream:
		return followEncoder(r)
	case kind == decoderStream:
		return followDecoder(r)
	}
	return followControl(r)
}

func followControl(r *bufio.Reader) *Error {
	var lowestGoAway, highestPush uint64 = quicvarint.Max, 0
	for first := true; ; first = false {
		kind, err := quicvarint.Read(r)
		if err != nil {
			return errCritical
		}
		length, err := quicvarint.Read(r)
		switch t := FrameType(kind); {
		case err != nil:
			return errCritical
		case first && t != settings:
			return errMissingSettings
		case first:
			if err := checkSettings(r, length); err != nil {
				return err
			}
		case t.Ignored():
			if _, err := io.CopyN(io.Discard, r, int64(length)); err != nil {
				return errCritical
			}
		case t == goAway, t == maxPushID, t == cancelPush:
			switch id, err := readID(r, length); {
			case err != nil:
				return err
			case t == goAway && id <= lowestGoAway:
				lowestGoAway = id
			case t == maxPushID && id >= highestPush:
				highestPush = id
			default:
				return errPushID
			}
		default:
			return ErrUnexpected
		}
	}
}

// readID reads a payload that is one number.
func readID(r *bufio.Reader, length uint64) (uint64, *Error) {
	if length > 8 {
		return 0, ErrTruncated
	}
	p, err := r.Peek(int(length))
	if err != nil {
		return 0, errCritical
	}
	id, size, err := quicvarint.Parse(p)
	if err != nil || size != len(p) {
		return 0, ErrTruncated
	}
	_, _ = r.Discard(size) // it is buffered
	return id, nil
}

func checkSettings(r io.Reader, length uint64) *Error {
	if length > maxSettings {
		return errManySettings
	}
	p := make([]byte, length)
	if _, err := io.ReadFull(r, p); err != nil {
		return errCritical
	}
	for seen := make([]FrameType, 0, 16); len(p) > 0; {
		id, _, size := ParseFrameHeader(p) // a setting is two numbers too
		if size == 0 {
			return ErrTruncated
		} else if id == 0 || id >= 2 && id <= 5 || slices.Contains(seen, id) {
			return errSetting
		}
		seen, p = append(seen, id), p[size:]
	}
	return nil
}

// followEncoder admits only Set Dynamic Table Capacity, to 0.
func followEncoder(r io.ByteReader) *Error {
	for {
		if instruction, err := r.ReadByte(); err != nil {
			return errCritical
		} else if instruction != 0x20 {
			return errEncoder
		}
	}
}

// followDecoder admits only Stream Cancellation.
func followDecoder(r io.ByteReader) *Error {
	for continued := false; ; {
		switch c, err := r.ReadByte(); {
		case err != nil:
			return errCritical
		case continued:
			continued = c&0x80 != 0
		case c&0xc0 == 0x40:
			continued = c == 0x7f
		default:
			return errDecoder
		}
	}
}
