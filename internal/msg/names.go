package msg

// FoldCGI returns a byte of a field's name as CGI-style origins read it, to whom
// letter case means nothing, and "_" and "-" are the same.
func FoldCGI(c byte) byte {
	if c == '_' {
		return '-'
	}
	return Lower(c)
}

// ReadsLike reports whether some origins take two field names for the same.
func ReadsLike[A, B ~string | ~[]byte](a A, b B) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if FoldCGI(a[i]) != FoldCGI(b[i]) {
			return false
		}
	}
	return true
}

// Varies reports whether a response's Vary covers a field.
func (h *Header) Varies(name []byte) bool {
	for element := range h.Elements(Vary) {
		if string(element) == "*" || EqualFold(element, name) {
			return true
		}
	}
	return false
}

// AddVary makes a response's Vary cover some fields. It stays one line, since some
// caches read only one, and is put together in room, which may be nil.
func (h *Header) AddVary(room []byte, names ...[]byte) {
	if !h.Has(Vary) && len(names) == 1 {
		h.Add(Vary, names[0])
		return
	}
	line := room
	for _, name := range names {
		if h.Varies(name) {
			continue
		} else if len(line) == 0 {
			for element := range h.Elements(Vary) {
				line = append(append(line, element...), ", "...)
			}
		}
		line = append(append(line, name...), ", "...)
	}
	if len(line) > 0 {
		h.Set(Vary, line[:len(line)-len(", ")])
	}
}
