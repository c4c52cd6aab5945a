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
// repeat cost no memory and evict nothing.
type Encoder struct {
	// Shared is for a connection that carries many users' requests. Only fields
	// that hold no secret enter its table, whose effect on sizes would betray them.
	Shared bool

	table    dynamicTable
	shrunk   bool   // the peer has yet to be told
	inserted uint16 // entries so far; it wraps, which only spoils a hint
	slots    [128]slot
	// Blocks tend to be alike, so each field is first compared with the entry that was last in its place.
	places [32]uint16
	place  uint8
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
	if e.place = 0; e.shrunk {
		e.shrunk = false
		p = section.AppendInt(p, 0x20, 5, e.table.limit)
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
		p = section.AppendString(append(p, methodIndex), method)
	}
	if p = append(p, 0x80|schemeIndex); secure {
		p[len(p)-1]++
	}
	p = e.AppendField(p, staticTable[authorityIndex].Name, authority)
	return section.AppendString(append(p, pathIndex), target)
}

// AppendLength writes a content-length.
func (e *Encoder) AppendLength(p []byte, length int64) []byte {
	p = append(section.AppendInt(p, 0, 4, int(staticNames[msg.ContentLength])), 0)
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
		place := e.nextPlace()
		if f, index := e.entry(*place); f != nil && bytes.HasPrefix(lines, f.Name[:cap(f.Name)]) {
			p, lines = section.AppendInt(p, 0x80, 7, index), lines[cap(f.Name):]
			continue
		}
		colon, end := bytes.IndexByte(lines, ':'), bytes.IndexByte(lines, '\r')
		p, lines = e.appendUnexpected(p, lines[:colon], lines[colon+2:end], place), lines[end+2:]
	}
	return p
}

// AppendField writes a field, whose name may be in any letter case.
func (e *Encoder) AppendField(p, name, value []byte) []byte {
	place := e.nextPlace()
	if f, index := e.entry(*place); holds(f, name, value) {
		return section.AppendInt(p, 0x80, 7, index)
	}
	return e.appendUnexpected(p, name, value, place)
}

func (e *Encoder) nextPlace() *uint16 {
	e.place++
	return &e.places[int(e.place)%len(e.places)]
}

// entry returns the entry that was inserted as this number, if it is still there.
// Its name extends to a whole HTTP/1.1 line.
func (e *Encoder) entry(number uint16) (f *section.Field, index int) {
	age, entries := int(e.inserted-number), e.table.entries
	if age >= len(entries) {
		return nil, 0
	}
	return &entries[len(entries)-1-age], staticEntries + 1 + age
}

func holds(f *section.Field, name, value []byte) bool {
	return f != nil && string(f.Value) == string(value) && string(f.Name) == string(name)
}

func (e *Encoder) appendUnexpected(p, name, value []byte, place *uint16) []byte {
	hash := maphash.Bytes(seed, value) + uint64(len(name))*0x9e3779b1 + uint64(name[len(name)-1])*0x85ebca6b
	s, mark := &e.slots[hash%uint64(len(e.slots))], uint16(hash>>16)
	holder, index := e.entry(s.entry)
	if s.hash == mark && holds(holder, name, value) {
		*place = s.entry
		return section.AppendInt(p, 0x80, 7, index)
	}
	id := msg.Identify(name)
	first, bits := byte(0), 4
	switch {
	case secret.Has(id):
		first = 0x10 // later hops must keep it out of their tables too
	case holder != nil:
	case s.hash != mark:
		s.hash, s.entry = mark, e.inserted+1<<15
	case entrySize(name, value) <= e.table.limit*3/4 && (!e.Shared || isPublic(id, name)):
		line := slices.Clip(slices.Concat(name, []byte(": "), value, []byte("\r\n")))
		e.table.add(&section.Field{Name: line[:len(name)], Value: line[len(name)+2 : len(line)-2]})
		e.inserted++
		s.entry, first, bits = e.inserted, 0x40, 6
	}
	if p = section.AppendInt(p, first, bits, int(staticNames[id])); staticNames[id] == 0 {
		p = section.AppendString(p, name)
		for i := len(p) - len(name); i < len(p); i++ {
			p[i] = msg.Lower(p[i])
		}
	}
	return section.AppendString(p, value)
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
