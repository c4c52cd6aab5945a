package http1

import (
	"bytes"
	"net/http"

	"edgego/internal/msg"
)

// Framing is how the end of a body is found.
type Framing uint8

// The framings.
const (
	NoBody Framing = iota
	Sized
	Chunked
	UntilClose
)

// Head is what a message's head says about its connection.
type Head struct {
	Size      int // of the head itself
	Framing   Framing
	Length    int64 // from Content-Length, else msg.UnknownLength
	KeepAlive bool
}

var (
	errLength        = malformed("Content-Length is not a single number")
	errBothFramings  = malformed("both Content-Length and Transfer-Encoding are present")
	errOldChunked    = malformed("HTTP/1.0 has no Transfer-Encoding")
	errNotChunked    = malformed("Transfer-Encoding does not end in one chunked")
	errUnknownCoding = msg.Refuse(http.StatusNotImplemented, "no transfer coding but chunked is supported")
)

// maxOptions bounds the field names in Connection, which each cost a pass over the header.
const maxOptions = 16

// hopFields gathers the hop-by-hop fields of a head.
type hopFields struct {
	seen, repeated msg.FieldSet

	host, length, upgrade, expect []byte
	lengthsDiffer                 bool
	chunkings                     int
	endsChunked                   bool
	otherCoding, compressed       bool
	takesTrailers                 bool

	close, keepAlive, upgrading bool
	options                     [][]byte // the other names in Connection
}

func (f *hopFields) note(id msg.FieldID, value []byte) {
	f.repeated |= f.seen & (1 << id)
	f.seen |= 1 << id
	switch id {
	case msg.Host:
		f.host = value
	case msg.Expect:
		f.expect = value
	case msg.Upgrade:
		if f.upgrade != nil {
			value = bytes.Join([][]byte{f.upgrade, value}, []byte(", "))
		}
		f.upgrade = value
	case msg.ContentLength:
		f.lengthsDiffer = f.lengthsDiffer || f.repeated.Has(id) && !bytes.Equal(f.length, value)
		f.length = value
	case msg.Connection, msg.TransferEncoding, msg.TE:
		for element, rest := msg.NextElement(value); element != nil; element, rest = msg.NextElement(rest) {
			f.noteElement(id, element)
		}
	}
}

func (f *hopFields) noteElement(id msg.FieldID, element []byte) {
	is := func(name string) bool { return string(element) == name || msg.EqualFold(element, name) }
	switch {
	case id == msg.TE:
		f.takesTrailers = f.takesTrailers || is("trailers")
	case id == msg.TransferEncoding:
		if f.endsChunked = is("chunked"); f.endsChunked {
			f.chunkings++
			return
		}
		f.otherCoding = true
		f.compressed = f.compressed || is("gzip") || is("x-gzip") || is("deflate") || is("compress") || is("x-compress")
	case is("keep-alive"):
		f.keepAlive = true
	case is("close"):
		f.close = true
	case is("upgrade"):
		f.upgrading = true
	case len(f.options) <= maxOptions:
		f.options = append(f.options, element)
	}
}

// apply removes the fields that Connection names, and works out what requests
// and responses have in common.
func (f *hopFields) apply(h *msg.Header, version msg.Version, size int) (Head, error) {
	if len(f.options) > maxOptions {
		return Head{}, malformed("Connection names too many fields")
	}
	for _, name := range f.options {
		h.DelFunc(func(field *msg.Field) bool { return msg.EqualFold(field.Name, name) })
	}
	head := Head{Size: size, Length: msg.UnknownLength, KeepAlive: !f.close && (version == msg.HTTP11 || f.keepAlive)}
	switch coded := f.seen.Has(msg.TransferEncoding); {
	case coded && f.seen.Has(msg.ContentLength):
		return head, errBothFramings
	case coded && version == msg.HTTP10:
		return head, errOldChunked
	case coded && (f.chunkings > 1 || f.chunkings == 1 && !f.endsChunked):
		return head, errNotChunked
	case coded && f.endsChunked && f.otherCoding, f.compressed:
		return head, errUnknownCoding
	case coded && f.endsChunked:
		head.Framing = Chunked
	case coded:
		head.Framing = UntilClose
	case f.seen.Has(msg.ContentLength):
		var ok bool
		if head.Length, ok = msg.ParseUint(f.length); !ok || f.lengthsDiffer || head.Length >= 1<<62 {
			return head, errLength
		}
		head.Framing = Sized
	}
	return head, nil
}
