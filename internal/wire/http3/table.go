package http3

import (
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
		line := section.AppendInt([]byte{0, 0}, indexedLine, 6, len(table))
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
