package route

import (
	"bytes"
	"encoding/hex"
	"net/http"

	"edgego/internal/msg"
)

var errEscape = msg.Refuse(http.StatusBadRequest, "the path has an invalid percent escape or a NUL")

// oddity is a feature of a path, and the way of reading it that resolves the feature.
type oddity uint8

const (
	escapes         oddity = 1 << iota
	encodedSlashes         // %2F separates segments
	backslashes            // so does a backslash, plain or encoded
	repeatedSlashes        // count as one
	dotSegments            // are removed
	encodedDots            // also when spelled %2E
)

var suspicious = [256]bool{'%': true, '\\': true, '/': true}

// inspect lists the oddities of a path that may bear on its meaning.
func inspect(path []byte) (odd oddity, err error) {
	for i := 0; i < len(path); i++ {
		c := path[i]
		if !suspicious[c] {
			continue
		}
		if c == '%' {
			if c = unescape(path[i:]); c == 0 {
				return 0, errEscape
			}
			if odd, i = odd|escapes, i+2; c == '/' {
				odd |= encodedSlashes
			}
		}
		if c == '\\' {
			odd |= backslashes
		}
		if (c == '/' || c == '\\') && i+1 < len(path) && (suspicious[path[i+1]] || path[i+1] == '.') {
			odd |= afterSeparator(path[i+1:])
		}
	}
	return odd, nil
}

// afterSeparator tells whether the segment at the start of p is empty or only dots.
func afterSeparator(p []byte) (odd oddity) {
	for dots := 0; dots <= 2; dots++ {
		if len(p) == 0 {
			return odd
		}
		c, size := p[0], 1
		if c == '%' {
			c, size = unescape(p), 3
		}
		switch {
		case c == '.' && size == 3:
			odd |= dotSegments | encodedDots
		case c == '.':
			odd |= dotSegments
		case (c == '/' || c == '\\') && dots == 0:
			return repeatedSlashes
		case c == '/', c == '\\':
			return odd
		default:
			return 0
		}
		p = p[size:]
	}
	return 0
}

// unescape returns the byte that the escape at the start of p stands for, or 0.
func unescape(p []byte) byte {
	var c [1]byte
	if len(p) >= 3 {
		_, _ = hex.Decode(c[:], p[1:3]) // leaves c alone on error
	}
	return c[0]
}

// read decodes a valid path into out, resolving only the given oddities.
func read(out, path []byte, resolve oddity) []byte {
	const keptSlash = 0 // stands for a slash within a segment, which matches no route
	out = append(out[:0], '/')
	start, encoded := 1, false // of the current segment
	for i := 1; i <= len(path); i++ {
		c, escaped := byte('/'), false
		if i < len(path) {
			if c = path[i]; c == '%' {
				c, escaped, i = unescape(path[i:]), true, i+2
			}
		}
		switch {
		case c == '/' && escaped && resolve&encodedSlashes == 0:
			out = append(out, keptSlash)
		case c == '/', c == '\\' && resolve&backslashes != 0:
			out = endSegment(out, start, i == len(path), resolve, encoded)
			start, encoded = len(out), false
		default:
			out, encoded = append(out, c), encoded || escaped
		}
	}
	return out
}

// endSegment finishes the segment at out[start:].
func endSegment(out []byte, start int, last bool, resolve oddity, encoded bool) []byte {
	dots := resolve&dotSegments != 0 && (!encoded || resolve&encodedDots != 0)
	switch segment := string(out[start:]); {
	case dots && segment == "..":
		return out[:max(bytes.LastIndexByte(out[:start-1], '/'), 0)+1]
	case dots && segment == ".", segment == "" && resolve&repeatedSlashes != 0:
		return out[:start]
	case last:
		return out
	}
	return append(out, '/')
}
