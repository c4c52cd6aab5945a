package http3

import (
	"golang.org/x/net/http2/hpack"

	"edgego/internal/wire/section"
)

var errSection = &Error{DecompressionFailed, "a field section is cut short, is badly coded or refers to a dynamic table"}

// Decoder reads field sections.
type Decoder struct {
	text text // the names and values of the last one
}

type text []byte

func (t *text) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	return len(p), nil
}

// Decode adds the fields of a HEADERS frame's payload to r. They do not refer to
// p, and are valid until the next call.
func (d *Decoder) Decode(p []byte, r *section.Reader) *Error {
	d.text = d.text[:0]
	// Required Insert Count must be 0, and then Base may be anything but negative.
	if len(p) < 2 || p[0] != 0 || p[1]&0x80 != 0 {
		return errSection
	}
	_, p, ok := parseInt(p[1:], 7)
	for ok && len(p) > 0 {
		var f *section.Field
		switch first := p[0]; {
		case first&0xc0 == indexedLine:
			if f, p, ok = parseIndex(p, 6); ok {
				r.Add(f)
			}
		case first&0xd0 == namedLine:
			if f, p, ok = parseIndex(p, 4); ok {
				p, ok = d.addValue(p, *f, r)
			}
		case first&0xe0 == literalLine:
			var name []byte
			if name, p, ok = d.parseString(p, 3); ok {
				p, ok = d.addValue(p, section.Named(name), r)
			}
		default:
			ok = false
		}
	}
	if !ok {
		return errSection
	}
	return nil
}

func parseIndex(p []byte, bits int) (f *section.Field, rest []byte, ok bool) {
	index, rest, ok := parseInt(p, bits)
	if !ok || index >= len(staticTable) {
		return nil, nil, false
	}
	return &staticTable[index], rest, true
}

func (d *Decoder) addValue(p []byte, f section.Field, r *section.Reader) (rest []byte, ok bool) {
	value, rest, ok := d.parseString(p, 7)
	if ok {
		f.SetValue(value)
		r.Add(&f)
	}
	return rest, ok
}

// parseString reads a string whose length has so many bits, after the Huffman bit.
func (d *Decoder) parseString(p []byte, bits int) (s, rest []byte, ok bool) {
	length, rest, ok := parseInt(p, bits)
	if !ok || length > len(rest) {
		return nil, nil, false
	}
	if d.text == nil { // an empty value is not nil
		d.text = make(text, 0, 512)
	}
	start := len(d.text)
	if p[0]&(1<<bits) == 0 {
		d.text = append(d.text, rest[:length]...)
	} else if _, err := hpack.HuffmanDecode(&d.text, rest[:length]); err != nil {
		return nil, nil, false
	}
	return d.text[start:len(d.text):len(d.text)], rest[length:], true
}
