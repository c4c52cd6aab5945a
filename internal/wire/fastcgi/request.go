// Package fastcgi is the codec of FastCGI's responder role, as a web server
// speaks it, without I/O.
package fastcgi

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Kind is the type of a record.
type Kind uint8

// The kinds that a request and its reply are made of.
const (
	BeginRequest Kind = 1
	EndRequest   Kind = 3
	Params       Kind = 4
	Stdin        Kind = 5
	Stdout       Kind = 6
	Stderr       Kind = 7
)

const (
	version    = 1
	responder  = 1
	headerSize = 8
	maxContent = 1<<16 - 1
)

// ErrLongParam means that a variable fits no record. PHP takes none that spans two.
var ErrLongParam = errors.New("a variable exceeds the 64 KiB of a FastCGI record")

// Request puts the records of a request together.
type Request struct {
	text   []byte
	record int // where the last record of variables starts
	err    error
}

// NewRequest starts a request in room, which it may outgrow.
func NewRequest(room []byte) Request {
	text := append(appendHeader(room[:0], BeginRequest, 8), 0, responder, 0, 0, 0, 0, 0, 0)
	return Request{text: appendHeader(text, Params, 0), record: len(text)}
}

func appendHeader(p []byte, kind Kind, size int) []byte {
	return append(p, version, byte(kind), 0, 0, byte(size>>8), byte(size), 0, 0)
}

// Reserve adds a variable, and returns the room for its name and value, which
// the caller must fill at once.
func (r *Request) Reserve(nameSize, valueSize int) (name, value []byte) {
	size := widthOf(nameSize) + widthOf(valueSize) + nameSize + valueSize
	if size > maxContent {
		r.err = ErrLongParam
	} else if r.recordSize()+size > maxContent {
		r.record, r.text = len(r.text), appendHeader(r.text, Params, 0)
	}
	r.text = appendSize(appendSize(r.text, nameSize), valueSize)
	start := len(r.text)
	r.text = slices.Grow(r.text, nameSize+valueSize)[:start+nameSize+valueSize]
	binary.BigEndian.PutUint16(r.text[r.record+4:], uint16(r.recordSize()))
	return r.text[start : start+nameSize], r.text[start+nameSize:]
}

func (r *Request) recordSize() int { return len(r.text) - r.record - headerSize }

func widthOf(size int) int {
	if size < 0x80 {
		return 1
	}
	return 4
}

func appendSize(p []byte, size int) []byte {
	if widthOf(size) == 1 {
		return append(p, byte(size))
	}
	return binary.BigEndian.AppendUint32(p, uint32(size)|1<<31)
}

// Set adds a variable.
func Set[T ~string | ~[]byte](r *Request, name string, value T) {
	nameRoom, valueRoom := r.Reserve(len(name), len(value))
	copy(nameRoom, name)
	copy(valueRoom, value)
}

// Records ends the variables, of which there must be some, and returns all the records.
func (r *Request) Records() ([]byte, error) { return appendHeader(r.text, Params, 0), r.err }

// AppendInput adds the records for a piece of the request's body.
func AppendInput(p, piece []byte) []byte {
	for part := range slices.Chunk(piece, maxContent) {
		p = append(appendHeader(p, Stdin, len(part)), part...)
	}
	return p
}

// AppendInputEnd ends the body.
func AppendInputEnd(p []byte) []byte { return appendHeader(p, Stdin, 0) }

// Address gives records their request's id. Keep asks the server to leave the
// connection open after that request.
func Address(records []byte, id uint16, keep bool) {
	for p := records; len(p) > 0; p = p[headerSize+int(binary.BigEndian.Uint16(p[4:])):] {
		if binary.BigEndian.PutUint16(p[2:], id); Kind(p[1]) != BeginRequest {
			continue
		}
		if p[headerSize+2] = 0; keep {
			p[headerSize+2] = 1
		}
	}
}
