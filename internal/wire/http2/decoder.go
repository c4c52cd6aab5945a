package http2

import "edgego/internal/wire/section"

var errBlock = &Error{CompressionError, "a field block cannot be decoded"}

// Decoder reads the field blocks of one connection.
type Decoder struct{ table dynamicTable }

// NewDecoder returns a decoder with a table of the default size.
func NewDecoder() Decoder { return Decoder{dynamicTable{limit: tableSize}} }

// Decode passes the fields of a whole block to r. Text takes the bytes that no table holds.
func (d *Decoder) Decode(block []byte, r *section.Reader, text *section.Text) *Error {
	for fields := false; len(block) > 0; {
		var n int
		switch first := block[0]; {
		case first&0x80 != 0:
			if first == 0xff {
				n, block = section.ReadInt(block, 7)
			} else { // nearly every field of a browser's request
				n, block = int(first&0x7f), block[1:]
			}
			f := d.lookUp(n)
			if f == nil {
				return errBlock
			}
			r.Add(f)
			fields = true
		case first&0xe0 == 0x20:
			if n, block = section.ReadInt(block, 5); n < 0 || n > tableSize || fields {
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

func (d *Decoder) readLiteral(p []byte, r *section.Reader, text *section.Text) (rest []byte, ok bool) {
	kept, bits, read := p[0]&0x40 != 0, 4, text.Read
	if kept {
		bits, read = 6, text.ReadOwn
	}
	index, p := section.ReadInt(p, bits)
	var f section.Field
	if named := d.lookUp(index); named != nil {
		f = *named
	} else if index != 0 {
		return nil, false
	} else if f.Name, p = read(p, 7); f.Name != nil {
		f = section.Named(f.Name)
	}
	value, p := read(p, 7)
	if value == nil { // also after an invalid name
		return nil, false
	}
	if f.SetValue(value); kept {
		d.table.add(&f)
	}
	r.Add(&f)
	return p, true
}
