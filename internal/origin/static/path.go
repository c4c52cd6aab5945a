package static

import (
	"bytes"
	"encoding/hex"
	"net/url"

	"edgego/internal/msg"
)

// maxPath is the longest decoded path that may name a file, as on Linux.
const maxPath = 4096

// decode returns the path that the router matched: unescaped, and without dot
// segments or repeated slashes. It is not ok if no file may have that name,
// since a segment holds what some system takes for a separator.
func decode(req *msg.Request) (path []byte, ok bool) {
	raw := req.Path()
	if isPlain(raw) {
		return raw, len(raw) <= maxPath
	}
	path = append(req.Buffer(len(raw)), '/')
	for rest, more := raw[1:], true; more; {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, []byte("/"))
		start := len(path)
		if path, ok = appendUnescaped(path, segment); !ok {
			return nil, false
		}
		switch string(path[start:]) {
		case "", ".":
			path = path[:start]
		case "..":
			path = path[:max(bytes.LastIndexByte(path[:start-1], '/'), 0)+1]
		default:
			if more {
				path = append(path, '/')
			}
		}
	}
	return path, len(path) <= maxPath
}

func isPlain(path []byte) bool {
	previous := byte(0)
	for _, c := range path {
		if c == '%' || c == '\\' || previous == '/' && (c == '/' || c == '.') {
			return false
		}
		previous = c
	}
	return true
}

func appendUnescaped(out, segment []byte) (_ []byte, ok bool) {
	for i := 0; i < len(segment); i++ {
		c := [1]byte{segment[i]}
		if c[0] == '%' {
			if n, _ := hex.Decode(c[:], segment[i+1:min(i+3, len(segment))]); n == 0 {
				return nil, false
			}
			i += 2
		}
		if c[0] == '/' || c[0] == '\\' || c[0] == 0 {
			return nil, false
		}
		out = append(out, c[0])
	}
	return out, true
}

// slashForm returns where a request for a folder is sent. Path is decoded, so it
// starts with a single slash and cannot name another host.
func slashForm(req *msg.Request, path []byte) []byte {
	escaped := (&url.URL{Path: string(path) + "/"}).EscapedPath()
	return append([]byte(escaped), req.Target[len(req.Path()):]...)
}
