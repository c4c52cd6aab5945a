package fastcgi

import (
	"encoding/binary"
	"errors"
	"io"
)

var (
	errVersion = errors.New("it does not speak FastCGI")
	errKind    = errors.New("a record is of a type that no reply has")
	errEnd     = errors.New("the record that ends the reply is malformed")
	errRefused = errors.New("it refused the request, as overloaded or as unfit for it")
)

// endSize is that of an EndRequest record's content.
const endSize = 8

// Decoder takes a reply apart, however its bytes arrive.
type Decoder struct {
	// ID is the request's. Records with another are passed over: a script that
	// has ended its reply may go on writing.
	ID uint16

	header           [headerSize]byte
	inHeader         int // how much of header has arrived
	content, padding int // that are still to come
	end              [endSize]byte
}

// Decode consumes p up to and with the next piece of Stdout or Stderr. The piece
// is empty only if all of p was consumed, or there is an error. That is io.EOF
// after the reply's last byte.
func (d *Decoder) Decode(p []byte) (kind Kind, piece, rest []byte, err error) {
	for len(p) > 0 && len(piece) == 0 && err == nil {
		switch {
		case d.inHeader < headerSize:
			n := copy(d.header[d.inHeader:], p)
			if p, d.inHeader = p[n:], d.inHeader+n; d.inHeader < headerSize {
				continue
			} else if err = d.begin(); err != nil {
				continue
			}
		case d.content > 0:
			n := min(d.content, len(p))
			if kind = d.kind(); kind == EndRequest {
				copy(d.end[endSize-d.content:], p[:n])
			} else if kind != 0 {
				piece = p[:n]
			}
			p, d.content = p[n:], d.content-n
		default:
			n := min(d.padding, len(p))
			p, d.padding = p[n:], d.padding-n
		}
		if d.content == 0 && d.padding == 0 {
			err = d.finish()
		}
	}
	return kind, piece, p, err
}

// Midway reports whether the last piece's record has more content.
func (d *Decoder) Midway() bool { return d.content > 0 }

// kind is that of the current record, or 0 if it is not for this request.
func (d *Decoder) kind() Kind {
	if binary.BigEndian.Uint16(d.header[2:]) != d.ID {
		return 0
	}
	return Kind(d.header[1])
}

func (d *Decoder) begin() error {
	d.content, d.padding = int(binary.BigEndian.Uint16(d.header[4:])), int(d.header[6])
	switch kind := Kind(d.header[1]); {
	case d.header[0] != version:
		return errVersion
	case kind != Stdout && kind != Stderr && kind != EndRequest:
		return errKind
	case kind == EndRequest && d.content != endSize:
		return errEnd
	}
	return nil
}

func (d *Decoder) finish() error {
	const protocolStatus = 4
	switch d.inHeader = 0; {
	case d.kind() != EndRequest:
		return nil
	case d.end[protocolStatus] != 0:
		return errRefused
	}
	return io.EOF
}
