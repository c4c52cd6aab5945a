package http2

import (
	"golang.org/x/net/http2/hpack"

	"edgego/internal/msg"
	"edgego/internal/wire/section"
)

const (
	// tableSize is the default size of a dynamic table, and the most that we use.
	tableSize = 4096
	// entryOverhead is what an entry counts for beside its text.
	entryOverhead = 32
	staticEntries = 61
)

// staticTable starts at index 1. staticNames has the index of a known name, or 0.
var staticTable, staticNames = func() (table [staticEntries + 1]section.Field, names [64]uint8) {
	for i := staticEntries; i > 0; i-- {
		fields, _ := hpack.NewDecoder(0, nil).DecodeFull([]byte{0x80 | byte(i)})
		table[i] = section.Named([]byte(fields[0].Name))
		table[i].SetValue([]byte(fields[0].Value)[:len(fields[0].Value):len(fields[0].Value)])
		names[table[i].ID] = uint8(i)
	}
	names[msg.Other] = 0
	return table, names
}()

// dynamicTable holds fields whose bytes never change, so that messages can
// borrow them also past their eviction.
type dynamicTable struct {
	entries     []section.Field // the newest last
	size, limit int
}

func entrySize(name, value []byte) int { return len(name) + len(value) + entryOverhead }

func (t *dynamicTable) add(f *section.Field) {
	t.entries = append(t.entries, *f)
	t.size += entrySize(f.Name, f.Value)
	t.evict()
}

func (t *dynamicTable) evict() {
	for t.size > t.limit {
		oldest := &t.entries[0]
		t.size -= entrySize(oldest.Name, oldest.Value)
		*oldest, t.entries = section.Field{}, t.entries[1:]
	}
}
