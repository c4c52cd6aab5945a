package http2

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"

	"edgego/internal/msg"
	"edgego/internal/wire/section"
)

// Encoder writes the field blocks of one connection, which must be sent in order.
//
// A field enters the table when it is seen a second time, so values that never
// repeat cost no memory and evict nothing. Strings are not Huffman-coded: the
// table takes the long ones, and the rest would cost more time than they save.
type Encoder struct {
	// Shared is for a connection that carries many users' requests. Only fields
	// that hold no secret enter its table, whose effect on sizes would betray them.
	Shared bool

	table    dynamicTable
	shrunk   bool   // the peer has yet to be told
	inserted uint16 // entries so far; it wraps, which only spoils a hint
	slots    [128]slot
}

// slot remembers a field by its hash, and which entry it became.
type slot struct {
	hash, entry uint16
}

var seed = maphash.MakeSeed()

// NewEncoder returns an encoder with a table of the default size.
func NewEncoder() Encoder { return Encoder{table: dynamicTable{limit: tableSize}} }

// Limit applies the peer's SETTINGS_HEADER_TABLE_SIZE. The table never grows again.
func (e *Encoder) Limit(size uint32) {
	if size < uint32(e.table.limit) {
		e.table.limit, e.shrunk = int(size), true
		e.table.evict()
	}
}

// Begin starts a block.
func (e *Encoder) Begin(p []byte) []byte {
	if e.shrunk {
		e.shrunk = false
		p = appendInt(p, 0x20, 0x1f, e.table.limit)
	}
	return p
}

// The pseudo-fields, by their first index in the static table.
const (
	authorityIndex = 1
	methodIndex    = 2
	pathIndex      = 4
	schemeIndex    = 6
	statusIndex    = 8
)

// AppendStatus writes the pseudo-field of a response.
func (e *Encoder) AppendStatus(p []byte, status int) []byte {
	if i := slices.Index([]int{200, 204, 206, 304, 400, 404, 500}, status); i >= 0 {
		return append(p, 0x80|byte(statusIndex+i))
	}
	return strconv.AppendInt(append(p, statusIndex, 3), int64(status), 10)
}

// AppendRequest writes the pseudo-fields of a request.
func (e *Encoder) AppendRequest(p []byte, method string, secure bool, authority, target []byte) []byte {
	if i := slices.Index([]string{"GET", "POST"}, method); i >= 0 {
		p = append(p, 0x80|byte(methodIndex+i))
	} else {
		p = appendString(append(p, methodIndex), method)
	}
	if p = append(p, 0x80|schemeIndex); secure {
		p[len(p)-1]++
	}
	p = e.AppendField(p, staticTable[authorityIndex].Name, authority)
	return appendString(append(p, pathIndex), target)
}

// AppendLength writes a content-length.
func (e *Encoder) AppendLength(p []byte, length int64) []byte {
	p = append(appendInt(p, 0, 0x0f, int(staticNames[msg.ContentLength])), 0)
	start := len(p)
	p = strconv.AppendInt(p, length, 10)
	p[start-1] = byte(len(p) - start)
	return p
}

// AppendFields writes a header.
func (e *Encoder) AppendFields(p []byte, h *msg.Header) []byte {
	fields := h.All()
	for i := range fields {
		p = e.AppendField(p, fields[i].Name, fields[i].Value)
	}
	return p
}

// AppendLines writes the fields of a msg.Response's Block.
func (e *Encoder) AppendLines(p, lines []byte) []byte {
	for len(lines) > 0 {
		colon, end := bytes.IndexByte(lines, ':'), bytes.IndexByte(lines, '\r')
		p, lines = e.AppendField(p, lines[:colon], lines[colon+2:end]), lines[end+2:]
	}
	return p
}

// AppendField writes a field, whose name may be in any letter case.
func (e *Encoder) AppendField(p, name, value []byte) []byte {
	hash := maphash.Bytes(seed, value) + uint64(len(name))*0x9e3779b1 + uint64(name[len(name)-1])*0x85ebca6b
	s, mark := &e.slots[hash%uint64(len(e.slots))], uint16(hash>>16)
	age, entries := int(e.inserted-s.entry), e.table.entries
	live := age < len(entries)
	if live && s.hash == mark {
		if f := &entries[len(entries)-1-age]; string(f.Value) == string(value) && string(f.Name) == string(name) {
			return appendInt(p, 0x80, 0x7f, staticEntries+1+age)
		}
	}
	id := msg.Identify(name)
	first, mask := byte(0), byte(0x0f)
	switch {
	case secret.Has(id):
		first = 0x10 // later hops must keep it out of their tables too
	case live:
	case s.hash != mark:
		s.hash, s.entry = mark, e.inserted+1<<15
	case entrySize(name, value) <= e.table.limit*3/4 && (!e.Shared || isPublic(id, name)):
		text := append(append(make([]byte, 0, len(name)+len(value)), name...), value...)
		e.table.add(&section.Field{Name: text[:len(name)], Value: text[len(name):]})
		e.inserted++
		s.entry, first, mask = e.inserted, 0x40, 0x3f
	}
	if p = appendInt(p, first, mask, int(staticNames[id])); staticNames[id] == 0 {
		p = appendString(p, name)
		for i := len(p) - len(name); i < len(p); i++ {
			p[i] = msg.Lower(p[i])
		}
	}
	return appendString(p, value)
}

var (
	secret = msg.Fields(msg.Authorization, msg.Cookie, msg.SetCookie)
	public = msg.Fields(msg.AcceptEncoding, msg.AcceptLanguage, msg.CacheControl, msg.ContentType, msg.Priority, msg.TE,
		msg.UserAgent, msg.Via, msg.XForwardedHost, msg.XForwardedProto)
)

func isPublic(id msg.FieldID, name []byte) bool {
	return public.Has(id) || slices.ContainsFunc([]string{":", "accept", "sec-ch-ua", "sec-fetch-"}, func(prefix string) bool {
		return len(name) >= len(prefix) && msg.EqualFold(name[:len(prefix)], prefix)
	})
}

func appendInt(p []byte, first, mask byte, n int) []byte {
	if n < int(mask) {
		return append(p, first|byte(n))
	}
	p = append(p, first|mask)
	for n -= int(mask); n >= 0x80; n >>= 7 {
		p = append(p, 0x80|byte(n))
	}
	return append(p, byte(n))
}

func appendString[S string | []byte](p []byte, s S) []byte {
	return append(appendInt(p, 0, 0x7f, len(s)), s...)
}
