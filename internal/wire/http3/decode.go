package http3

import "edgego/internal/wire/section"

var errSection = &Error{DecompressionFailed, "a field section is cut short, is badly coded or refers to a dynamic table"}

// Decoder reads field sections.
type Decoder struct {
	text section.Text // the names and values of the last one
}

// Decode adds the fields of a HEADERS frame's payload to r. They do not refer to
// p, and are valid until the next call.
func (d *Decoder) Decode(p []byte, r *section.Reader) *Error {
	d.text.Reset()
	// Required Insert Count must be 0, and then Base may be anything but negative.
	if len(p) < 2 || p[0] != 0 || p[1]&0x80 != 0 {
		return errSection
	}
	base, p := section.ReadInt(p[1:], 7)
	ok := base >= 0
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
			name, rest := d.text.Read(p, 3) // an invalid one leaves no value
			p, ok = d.addValue(rest, section.Named(name), r)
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
	index, rest := section.ReadInt(p, bits)
	if index < 0 || index >= len(staticTable) {
		return nil, nil, false
	}
	return &staticTable[index], rest, true
}

func (d *Decoder) addValue(p []byte, f section.Field, r *section.Reader) (rest []byte, ok bool) {
	value, rest := d.text.Read(p, 7)
	if value != nil {
		f.SetValue(value)
		r.Add(&f)
	}
	return rest, value != nil
}
