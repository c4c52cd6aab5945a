package http2

import (
	"bytes"

	"golang.org/x/net/http2/hpack"

	"edgego/internal/wire/section"
)

var errBlock = &Error{CompressionError, "a field block cannot be decoded"}

// Text holds the bytes of a message's fields that no table does.
type Text struct{ chunk []byte }

// Reset lets the bytes be overwritten.
func (t *Text) Reset() {
	const largestKept = 4 << 10
	if t.chunk = t.chunk[:0]; cap(t.chunk) > largestKept {
		t.chunk = nil
	}
}

// Write implements io.Writer.
func (t *Text) Write(p []byte) (int, error) {
	t.chunk = append(t.chunk, p...)
	return len(p), nil
}

// Decoder reads the field blocks of one connection.
type Decoder struct{ table dynamicTable }

// NewDecoder returns a decoder with a table of the default size.
func NewDecoder() Decoder { return Decoder{dynamicTable{limit: tableSize}} }

// Decode passes the fields of a whole block to r.
func (d *Decoder) Decode(block []byte, r *section.Reader, text *Text) *Error {
	for fields := false; len(block) > 0; {
		var n int
		switch first := block[0]; {
		case first&0x80 != 0:
			n, block = readInt(block, 0x7f)
			f := d.lookUp(n)
			if f == nil {
				return errBlock
			}
			r.Add(f)
			fields = true
		case first&0xe0 == 0x20:
			if n, block = readInt(block, 0x1f); n < 0 || n > tableSize || fields {
				return errBlock
			}
			d.table.limit = n
			d.table.evict()
		default:
			if block, fields = d.readLiteral(block, r, text); !fields {
				return errBlock
			}
		}
	}
	return nil
}

func (d *Decoder) lookUp(index int) *section.Field {
	if index > 0 && index <= staticEntries {
		return &staticTable[index]
	}
	if i := len(d.table.entries) + staticEntries - index; index > 0 && i >= 0 {
		return &d.table.entries[i]
	}
	return nil
}

func (d *Decoder) readLiteral(p []byte, r *section.Reader, text *Text) (rest []byte, ok bool) {
	kept, mask := p[0]&0x40 != 0, byte(0x0f)
	if kept {
		mask = 0x3f
	}
	index, p := readInt(p, mask)
	var f section.Field
	if named := d.lookUp(index); named != nil {
		f = *named
	} else if index != 0 {
		return nil, false
	} else if f.Name, p, ok = readString(p, text, kept); ok {
		f = section.Named(f.Name)
	} else {
		return nil, false
	}
	value, p, ok := readString(p, text, kept)
	if ok {
		if f.SetValue(value); kept {
			d.table.add(&f)
		}
		r.Add(&f)
	}
	return p, ok
}

// readInt reads an integer whose first byte has the bits of mask. It is
// negative if it is cut short or absurdly large.
func readInt(p []byte, mask byte) (n int, rest []byte) {
	if n = int(p[0] & mask); n < int(mask) {
		return n, p[1:]
	}
	for i := 1; i < len(p) && i <= 4; i++ {
		if n += int(p[i]&0x7f) << (7 * (i - 1)); p[i] < 0x80 {
			return n, p[i+1:]
		}
	}
	return -1, nil
}

// readString returns a string in text or, if it is to be kept, in its own memory.
func readString(p []byte, text *Text, kept bool) (s, rest []byte, ok bool) {
	if len(p) == 0 {
		return nil, nil, false
	}
	huffman := p[0]&0x80 != 0
	n, p := readInt(p, 0x7f)
	if n < 0 || n > len(p) {
		return nil, nil, false
	}
	if longest := n * 8 / 5; text.chunk == nil || longest > cap(text.chunk)-len(text.chunk) {
		text.chunk = make([]byte, 0, max(longest, 2*cap(text.chunk), 256))
	}
	start := len(text.chunk)
	if !huffman {
		text.chunk = append(text.chunk, p[:n]...)
	} else if _, err := hpack.HuffmanDecode(text, p[:n]); err != nil {
		return nil, nil, false
	}
	if s = text.chunk[start:]; kept {
		s, text.chunk = bytes.Clone(s), text.chunk[:start]
	}
	return s[:len(s):len(s)], p[n:], true
}
