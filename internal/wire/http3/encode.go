package http3

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/quic-go/quic-go/quicvarint"

	"edgego/internal/msg"
	"edgego/internal/wire/section"
)

// sectionStart is a HEADERS frame with two bytes for its length, and the prefix
// of a section that needs no dynamic table.
const sectionStart = "\x01\x00\x00" + "\x00\x00"

var contentLength = staticIndexes["content-length"][0]

// AppendResponse writes the HEADERS frame of a response.
func AppendResponse(p []byte, resp *msg.Response) []byte {
	start := len(p)
	p = append(append(p, sectionStart...), statusLines[resp.Status]...)
	for block := resp.Block; len(block) > 0; {
		colon, end := bytes.IndexByte(block, ':'), bytes.IndexByte(block, '\r')
		p = appendField(p, block[:colon], msg.TrimSpace(block[colon+1:end]))
		block = block[end+len("\r\n"):]
	}
	p = appendFields(p, &resp.Header)
	if resp.StatesLength() {
		var digits [20]byte
		p = section.AppendString(section.AppendInt(p, namedLine, 4, contentLength), strconv.AppendInt(digits[:0], resp.Body.Length, 10))
	}
	return endSection(p, start)
}

// AppendTrailer writes the HEADERS frame that follows content.
func AppendTrailer(p []byte, h *msg.Header) []byte {
	return endSection(appendFields(append(p, sectionStart...), h), len(p))
}

// endSection fills in the length of the frame at start.
func endSection(p []byte, start int) []byte {
	length, size := uint64(len(p)-start-3), 2
	if quicvarint.Len(length) > size {
		p, size = slices.Insert(p, start+1, 0, 0), 4
	}
	quicvarint.AppendWithLen(p[:start+1], length, size)
	return p
}

func appendFields(p []byte, h *msg.Header) []byte {
	fields := h.All()
	for i := range fields {
		p = appendField(p, fields[i].Name, fields[i].Value)
	}
	return p
}

// appendField takes a name in any letter case.
func appendField(p, name, value []byte) []byte {
	start := len(p)
	p = append(section.AppendInt(p, literalLine, 3, len(name)), name...)
	name = p[len(p)-len(name):]
	for i, c := range name {
		name[i] = msg.Lower(c)
	}
	if indexes := staticIndexes[string(name)]; indexes != nil {
		for _, i := range indexes {
			if bytes.Equal(staticTable[i].Value, value) {
				return section.AppendInt(p[:start], indexedLine, 6, i)
			}
		}
		p = section.AppendInt(p[:start], namedLine, 4, indexes[0])
	}
	return section.AppendString(p, value)
}
