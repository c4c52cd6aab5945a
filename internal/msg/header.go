package msg

import (
	"iter"
	"net/http"
	"slices"
	"time"

	"edgego/internal/clock"
)

// Field is one field line. Its bytes belong to the message it came with.
type Field struct {
	Name, Value []byte
	ID          FieldID
}

// Header is an ordered list of fields. It never holds framing or hop-by-hop
// fields: codecs turn those into the message's own members.
type Header struct {
	fields  []Field
	present FieldSet
}

// All returns the fields in order, for reading only.
func (h *Header) All() []Field { return h.fields }

// Has reports whether the field is present.
func (h *Header) Has(id FieldID) bool { return h.present.Has(id) }

// HasAny reports whether any field of the set is present.
func (h *Header) HasAny(set FieldSet) bool { return h.present&set != 0 }

// Get returns the first value of a field, or nil.
func (h *Header) Get(id FieldID) []byte {
	if h.Has(id) {
		for i := range h.fields {
			if h.fields[i].ID == id {
				return h.fields[i].Value
			}
		}
	}
	return nil
}

// Find returns the first value of a field by its name in any letter case, or nil.
func (h *Header) Find(name string) []byte {
	for i := range h.fields {
		if EqualFold(h.fields[i].Name, name) {
			return h.fields[i].Value
		}
	}
	return nil
}

// Time returns the date in a field, if it has a valid one.
func (h *Header) Time(id FieldID) (t time.Time, ok bool) {
	value := h.Get(id)
	if value == nil {
		return t, false
	}
	if now := clock.Now(); id == Date && string(value) == string(Dates.Format(now)) { // as it nearly always is
		return now.Wall().Truncate(time.Second), true
	}
	t, err := http.ParseTime(string(value))
	return t, err == nil
}

// Elements yields the members of a comma-separated field, over all its lines.
func (h *Header) Elements(id FieldID) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !h.Has(id) {
			return
		}
		for i := range h.fields {
			if h.fields[i].ID != id {
				continue
			}
			for element, rest := NextElement(h.fields[i].Value); element != nil; element, rest = NextElement(rest) {
				if !yield(element) {
					return
				}
			}
		}
	}
}

// NextElement splits off the first member of a comma-separated list, skipping
// empty ones and commas in quoted strings. It returns nil at the end.
func NextElement(list []byte) (element, rest []byte) {
	for len(list) > 0 && (list[0] == ',' || isSpace(list[0])) {
		list = list[1:]
	}
	if len(list) == 0 {
		return nil, nil
	}
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return TrimSpace(list[:i]), list[i+1:]
		}
	}
	return TrimSpace(list), nil
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// TrimSpace removes HTTP's optional white space from both ends.
func TrimSpace(p []byte) []byte {
	for len(p) > 0 && isSpace(p[0]) {
		p = p[1:]
	}
	for len(p) > 0 && isSpace(p[len(p)-1]) {
		p = p[:len(p)-1]
	}
	return p
}

// Append adds a field, keeping the spelling of its name.
func (h *Header) Append(id FieldID, name, value []byte) {
	// Filled in place: copying a Field that was just put together stalls the CPU.
	h.fields = append(h.fields, Field{})
	f := &h.fields[len(h.fields)-1]
	f.Name, f.Value, f.ID = name, value, id
	h.present |= 1 << id
}

// AppendFields adds fields, whose bytes it shares.
func (h *Header) AppendFields(fields ...Field) {
	for i := range fields {
		h.Append(fields[i].ID, fields[i].Name, fields[i].Value)
	}
}

// Add adds a known field.
func (h *Header) Add(id FieldID, value []byte) { h.Append(id, nameBytes[id], value) }

// Set replaces all lines of a known field.
func (h *Header) Set(id FieldID, value []byte) {
	h.Del(1 << id)
	h.Add(id, value)
}

// Del removes the fields of a set.
func (h *Header) Del(set FieldSet) {
	if h.HasAny(set) {
		h.DelFunc(func(f *Field) bool { return set.Has(f.ID) })
	}
}

// DelFunc removes the fields for which drop is true.
func (h *Header) DelFunc(drop func(*Field) bool) {
	kept := 0
	h.present = 0
	for i := range h.fields {
		if f := &h.fields[i]; !drop(f) {
			if h.present |= 1 << f.ID; kept != i {
				h.fields[kept] = *f
			}
			kept++
		}
	}
	h.fields = h.fields[:kept]
}

// Reset empties the header and keeps its storage.
func (h *Header) Reset() { h.fields, h.present = h.fields[:0], 0 }

// Assign makes h list the fields of src, whose bytes it shares.
func (h *Header) Assign(src *Header) {
	h.fields, h.present = append(h.fields[:0], src.fields...), src.present
}

// Clone returns a copy that owns its bytes.
func (h *Header) Clone() Header {
	size := 0
	for i := range h.fields {
		size += len(h.fields[i].Name) + len(h.fields[i].Value)
	}
	clone := Header{slices.Clone(h.fields), h.present}
	text := make([]byte, 0, size)
	for i := range clone.fields {
		f, start := &clone.fields[i], len(text)
		text = append(append(text, f.Name...), f.Value...)
		f.Name, f.Value = text[start:start+len(f.Name)], text[start+len(f.Name):len(text):len(text)]
	}
	return clone
}
