package http3

import (
	"encoding/binary"
	"strconv"

	"github.com/quic-go/qpack"

	"edgego/internal/wire/section"
)

// The first bits of the field lines that need no dynamic table.
const (
	indexedLine = 0xc0 // and 6 bits of index
	namedLine   = 0x50 // and 4 bits of index, then the value
	literalLine = 0x20 // and a Huffman bit and 3 bits of length, then the name and the value
)

// staticTable is that of RFC 9204, appendix A, as the qpack package has it.
var staticTable = func() (table []section.Field) {
	for {
		line := appendInt([]byte{0, 0}, indexedLine, 6, len(table))
		entry, err := qpack.NewDecoder().Decode(line)()
		if err != nil {
			return table
		}
		f := section.Named(clipped(entry.Name))
		f.SetValue(clipped(entry.Value))
		table = append(table, f)
	}
}()

// clipped returns bytes that an append cannot change.
func clipped(s string) []byte { return []byte(s)[:len(s):len(s)] }

// staticIndexes lists the entries of each name.
var staticIndexes = func() map[string][]int {
	indexes := map[string][]int{}
	for i, f := range staticTable {
		indexes[string(f.Name)] = append(indexes[string(f.Name)], i)
	}
	return indexes
}()

// statusLines has the field line of each status.
var statusLines = func() (lines [1000]string) {
	for status := range lines {
		lines[status] = string(appendField(nil, []byte(":status"), strconv.AppendInt(nil, int64(status), 10)))
	}
	return lines
}()

// appendInt writes n in the low bits of first, and in more bytes if it must.
func appendInt(p []byte, first byte, bits, n int) []byte {
	full := 1<<bits - 1
	if n < full {
		return append(p, first|byte(n))
	}
	return binary.AppendUvarint(append(p, first|byte(full)), uint64(n-full))
}

// parseInt reads what appendInt writes. No number that is of use exceeds 31 bits.
func parseInt(p []byte, bits int) (n int, rest []byte, ok bool) {
	if len(p) == 0 {
		return 0, nil, false
	}
	full := 1<<bits - 1
	if n = int(p[0]) & full; n < full {
		return n, p[1:], true
	}
	more, size := binary.Uvarint(p[1:])
	if size <= 0 || more > 1<<30 {
		return 0, nil, false
	}
	return n + int(more), p[1+size:], true
}
