package msg

import (
	"bytes"
	"encoding/hex"
	"iter"
	"net/http"
)

var errEscape = Refuse(http.StatusBadRequest, "the path has an invalid percent escape or a NUL")

// Oddity is a feature of a path, and the way of reading it that resolves the feature.
type Oddity uint8

// The oddities.
const (
	escapes         Oddity = 1 << iota
	EncodedSlashes         // %2F separates segments
	Backslashes            // so does a backslash, plain or encoded
	RepeatedSlashes        // count as one
	DotSegments            // are removed
	encodedDots            // also when spelled %2E
)

// CleanPath returns the path decoded, with all its oddities resolved: it has no dot
// segments, repeated slashes or backslashes. It is for reading only.
func (r *Request) CleanPath() (path []byte, odd Oddity, err error) {
	path = r.Path()
	if odd, err = inspectPath(path); odd != 0 {
		path = readPath(r.Buffer(len(path)+1), path, odd)
	}
	return path, odd, err
}

// OtherReadings yields the decoded path as origins may read it that resolve only
// some of the oddities that CleanPath found. Each is valid until the next.
func (r *Request) OtherReadings(odd Oddity) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if odd &^= escapes; odd == 0 {
			return
		}
		path := r.Path()
		scratch := r.Buffer(len(path) + 1)
		for way := odd; way != 0; {
			if way = (way - 1) & odd; !yield(readPath(scratch, path, way)) {
				return
			}
		}
	}
}

var suspicious = [256]bool{'%': true, '\\': true, '/': true}

// inspectPath lists the oddities of a path that may bear on its meaning.
func inspectPath(path []byte) (odd Oddity, err error) {
	for i := 0; i < len(path); i++ {
		c := path[i]
		if !suspicious[c] {
			continue
		}
		if c == '%' {
			if c = escapedByte(path[i:]); c == 0 {
				return 0, errEscape
			}
			if odd, i = odd|escapes, i+2; c == '/' {
				odd |= EncodedSlashes
			}
		}
		if c == '\\' {
			odd |= Backslashes
		}
		if (c == '/' || c == '\\') && i+1 < len(path) && (suspicious[path[i+1]] || path[i+1] == '.') {
			odd |= afterSeparator(path[i+1:])
		}
	}
	return odd, nil
}

// afterSeparator tells whether the segment at the start of p is empty or only dots.
func afterSeparator(p []byte) (odd Oddity) {
	for dots := 0; dots <= 2; dots++ {
		if len(p) == 0 {
			return odd
		}
		c, size := p[0], 1
		if c == '%' {
			c, size = escapedByte(p), 3
		}
		switch {
		case c == '.' && size == 3:
			odd |= DotSegments | encodedDots
		case c == '.':
			odd |= DotSegments
		case (c == '/' || c == '\\') && dots == 0:
			return RepeatedSlashes
		case c == '/', c == '\\':
			return odd
		default:
			return 0
		}
		p = p[size:]
	}
	return 0
}

// escapedByte returns the byte that the escape at the start of p stands for, or 0.
func escapedByte(p []byte) byte {
	var c [1]byte
	if len(p) >= 3 {
		_, _ = hex.Decode(c[:], p[1:3]) // leaves c alone on error
	}
	return c[0]
}

// readPath decodes a valid path into out, resolving only the given oddities.
func readPath(out, path []byte, resolve Oddity) []byte {
	const keptSlash = 0 // stands for a slash within a segment, which matches no route
	out = append(out[:0], '/')
	start, encoded := 1, false // of the current segment
	for i := 1; i <= len(path); i++ {
		c, escaped := byte('/'), false
		if i < len(path) {
			if c = path[i]; c == '%' {
				c, escaped, i = escapedByte(path[i:]), true, i+2
			}
		}
		switch {
		case c == '/' && escaped && resolve&EncodedSlashes == 0:
			out = append(out, keptSlash)
		case c == '/', c == '\\' && resolve&Backslashes != 0:
			out = endSegment(out, start, i == len(path), resolve, encoded)
			start, encoded = len(out), false
		default:
			out, encoded = append(out, c), encoded || escaped
		}
	}
	return out
}

// endSegment finishes the segment at out[start:].
func endSegment(out []byte, start int, last bool, resolve Oddity, encoded bool) []byte {
	dots := resolve&DotSegments != 0 && (!encoded || resolve&encodedDots != 0)
	switch segment := string(out[start:]); {
	case dots && segment == "..":
		return out[:max(bytes.LastIndexByte(out[:start-1], '/'), 0)+1]
	case dots && segment == ".", segment == "" && resolve&RepeatedSlashes != 0:
		return out[:start]
	case last:
		return out
	}
	return append(out, '/')
}

// UnescapeQuery decodes part of a query. A bad escape stays as it is, as most origins leave it.
func UnescapeQuery(p []byte) []byte {
	if !bytes.ContainsAny(p, "%+") {
		return p
	}
	out := make([]byte, 0, len(p))
	for i := 0; i < len(p); i++ {
		c := p[i]
		switch {
		case c == '+':
			c = ' '
		case c == '%' && (escapedByte(p[i:]) != 0 || bytes.HasPrefix(p[i:], []byte("%00"))):
			c, i = escapedByte(p[i:]), i+2
		}
		out = append(out, c)
	}
	return out
}
