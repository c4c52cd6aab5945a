// Package section turns the field sections of HTTP/2 and HTTP/3 into messages
// (RFC 9113, section 8; RFC 9114, section 4). It is as strict as the HTTP/1.1
// codec, since what it admits may be sent on in that syntax.
package section

import "edgego/internal/msg"

// Kind is what a field is to its message.
type Kind uint8

// The kinds. Those from Method to Status are pseudo-fields.
const (
	Regular Kind = iota
	Method
	Scheme
	Authority
	Path
	Status
	hop      // about the connection or the framing
	badName  // also an unknown pseudo-field
	badValue // of a field whose name is good
)

// Field is a checked field line. A table of header compression can keep it, and
// so check it only once. Nothing here changes its bytes.
type Field struct {
	Name, Value []byte
	ID          msg.FieldID
	Kind        Kind
	nameKind    Kind
}

// Named returns a field without a value.
func Named(name []byte) Field {
	f := Field{Name: name}
	switch string(name) {
	case ":method":
		f.Kind = Method
	case ":scheme":
		f.Kind = Scheme
	case ":authority":
		f.Kind = Authority
	case ":path":
		f.Kind = Path
	case ":status":
		f.Kind = Status
	default:
		if f.ID = msg.Identify(name); !isToken(name, false) {
			f.Kind = badName
		} else if msg.HopByHop.Has(f.ID) {
			f.Kind = hop
		}
	}
	f.nameKind = f.Kind
	return f
}

// SetValue gives the field a value, in place of any that it had.
func (f *Field) SetValue(value []byte) {
	f.Value, f.Kind = value, f.nameKind
	switch {
	case f.Kind == badName:
	case f.Kind == Method && (!isToken(value, true) || len(value) > msg.MaxMethod),
		f.Kind == Path && !all(value, &pathBytes),
		!all(value, &valueBytes) || len(msg.TrimSpace(value)) != len(value):
		f.Kind = badValue
	}
}

func isToken(p []byte, anyCase bool) bool {
	for _, c := range p {
		if !msg.TokenBytes[c] || !anyCase && c != msg.Lower(c) {
			return false
		}
	}
	return len(p) > 0
}

var valueBytes, pathBytes = func() (value, path [256]bool) {
	for c := range 256 {
		value[c] = c >= ' ' && c != 0x7f || c == '\t'
		path[c] = c > ' ' && c != 0x7f && c != '#'
	}
	return value, path
}()

func all(p []byte, allowed *[256]bool) bool {
	for _, c := range p {
		if !allowed[c] {
			return false
		}
	}
	return true
}
