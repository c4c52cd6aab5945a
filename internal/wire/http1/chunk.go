package http1

import (
	"bytes"
	"strconv"

	"edgego/internal/msg"
)

const maxChunkLine = 4 << 10

var (
	errChunkLine = malformed("a chunk does not start with its size")
	errChunkEnd  = malformed("a chunk is longer than its size says")
	errTrailer   = malformed("the trailer exceeds 32 KiB or 128 fields")
)

// ParseChunkLine reads the line before a chunk's data, and returns the chunk's
// size and the line's.
func ParseChunkLine(p []byte) (size int64, n int, err error) {
	window := p[:min(len(p), maxChunkLine)]
	end := valueEnd(window, 0)
	if n, err = lineEnd(window, end, false, errChunkLine); err != nil {
		if len(p) >= maxChunkLine {
			err = errChunkLine
		}
		return 0, 0, err
	}
	digits := tokenEnd(p, 0)
	unsigned, err := strconv.ParseUint(string(p[:digits]), 16, 62)
	if err != nil || digits > 16 || !validExtensions(p[digits:end]) {
		return 0, 0, errChunkLine
	}
	return int64(unsigned), n, nil
}

// validExtensions checks what follows a chunk size. Extensions are not passed on.
func validExtensions(p []byte) bool {
	for p = msg.TrimSpace(p); len(p) > 0; {
		if p[0] != ';' {
			return false
		}
		p = msg.TrimSpace(p[1:])
		end := tokenEnd(p, 0)
		if p = msg.TrimSpace(p[end:]); end > 0 && len(p) > 0 && p[0] == '=' {
			p = msg.TrimSpace(p[1:])
			end = max(tokenEnd(p, 0), quotedEnd(p))
			p = msg.TrimSpace(p[end:])
		}
		if end == 0 {
			return false
		}
	}
	return true
}

// quotedEnd returns the length of the quoted string at the start of p, or 0.
func quotedEnd(p []byte) int {
	for i := 1; i < len(p) && p[0] == '"'; i++ {
		switch p[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}

// ParseChunkEnd reads the line ending after a chunk's data.
func ParseChunkEnd(p []byte) (int, error) { return lineEnd(p, 0, false, errChunkEnd) }

// ParseTrailer reads the fields after the last chunk into h, which gets its own
// copy.
func ParseTrailer(p []byte, h *msg.Header) (int, error) {
	if bytes.HasPrefix(p, []byte("\r\n")) {
		return 2, nil
	}
	var (
		parsed msg.Header
		hops   hopFields
	)
	n, err := parseFields(p[:min(len(p), msg.TrailerLimits.HeadSize)], 0, &parsed, &hops, msg.TrailerLimits.HeadFields, false)
	if err != nil {
		if len(p) >= msg.TrailerLimits.HeadSize || len(parsed.All()) == msg.TrailerLimits.HeadFields && err != ErrIncomplete { //nolint:errorlint // never wrapped
			err = errTrailer
		}
		return 0, err
	}
	*h = parsed.AsTrailer()
	return n, nil
}

// AppendChunkLine writes the line before a chunk's data.
func AppendChunkLine(p []byte, size int) []byte {
	return append(strconv.AppendInt(p, int64(size), 16), "\r\n"...)
}

// AppendLastChunk ends a chunked body. The trailer may be nil.
func AppendLastChunk(p []byte, trailer *msg.Header) []byte {
	if p = append(p, "0\r\n"...); trailer != nil {
		p = AppendFields(p, trailer)
	}
	return append(p, "\r\n"...)
}
