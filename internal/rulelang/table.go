package rulelang

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode"
)

// Table is a set of redirects. It is safe for concurrent use.
type Table struct {
	rows            map[uint64]row // by the hash of their source, or the next free number
	text            []byte
	byHost, byQuery bool // whether some row names one
}

// A row's text starts at an offset, and is its host, path, query and target in turn.
type row struct {
	start, line               uint32
	host, path, query, target uint16 // their sizes
	status                    uint16
}

// maxCell keeps a cell's size within a row's members, also with every byte escaped.
const maxCell = 16 << 10

// A source is what a row is found by. Its host and query may be empty.
type source struct{ host, path, query []byte }

func (r row) in(text []byte) (s source, target []byte) {
	rest := text[r.start:]
	next := func(size uint16) (piece []byte) {
		piece, rest = rest[:size:size], rest[size:]
		return piece
	}
	s = source{next(r.host), next(r.path), next(r.query)}
	return s, next(r.target)
}

func (s source) equal(t source) bool {
	return bytes.Equal(s.path, t.path) && bytes.Equal(s.host, t.host) && bytes.Equal(s.query, t.query)
}

// lookup returns the row for a source, or else the number to put it under.
func (t *Table) lookup(s source) (r row, slot uint64, ok bool) {
	slot = hashOf(0, s.host, s.path)
	if len(s.query) > 0 {
		slot += hashOf(0, s.query, nil)
	}
	for ; ; slot++ {
		if r, ok = t.rows[slot]; !ok {
			return r, slot, false
		} else if other, _ := r.in(t.text); other.equal(s) {
			return r, slot, true
		}
	}
}

// Find returns the redirect for a request, whose host is in lower case and whose path is
// clean. A row that names the query comes first, and then one that names the host.
func (t *Table) Find(req Request, host, path []byte) (_ Effect, ok bool) {
	query, _ := req.Read(RawQuery, nil)
	var decoded []byte
	if t.byQuery {
		decoded = decodeQuery(query)
	}
	for i, s := range [...]source{{host, path, decoded}, {nil, path, decoded}, {host, path, nil}, {nil, path, nil}} {
		if i%2 == 0 && !t.byHost || i < 2 && len(decoded) == 0 {
			continue
		}
		if r, _, ok := t.lookup(s); ok {
			_, target := r.in(t.text)
			if r.query > 0 {
				query = nil
			}
			return Effect{Action: Redirect, Status: int(r.status), Value: withQuery(req, target, query), Line: int(r.line)}, true
		}
	}
	return Effect{}, false
}

// decodeQuery gives the spellings of a query one form.
func decodeQuery(query []byte) []byte {
	if bytes.ContainsAny(query, "%+") {
		if text, err := url.QueryUnescape(string(query)); err == nil {
			return []byte(text)
		}
	}
	return query
}

// add takes a target that FixedURL made.
func (t *Table) add(from source, target string, status, line int) error {
	first, slot, taken := t.lookup(from)
	if taken {
		if _, other := first.in(t.text); string(other) != target || int(first.status) != status {
			return fmt.Errorf("line %d already redirects this otherwise", first.line)
		}
		return nil
	}
	t.rows[slot] = row{
		uint32(len(t.text)), uint32(line),
		uint16(len(from.host)), uint16(len(from.path)), uint16(len(from.query)), uint16(len(target)), uint16(status),
	}
	t.text = append(append(append(append(t.text, from.host...), from.path...), from.query...), target...)
	t.byHost, t.byQuery = t.byHost || len(from.host) > 0, t.byQuery || len(from.query) > 0
	return nil
}

// parse reads a path or URL into the form that requests are matched in. It reuses the room in s.
func (s *source) parse(text string) error {
	text, err := FixedURL(text)
	if err != nil {
		return err
	}
	var host string
	text, _, _ = strings.Cut(text, "#")
	text, query, _ := strings.Cut(text, "?")
	if scheme, rest := cutScheme(text); scheme != "" {
		authority, _, _ := strings.Cut(rest, "/")
		host, text = (&url.URL{Host: authority}).Hostname(), rest[len(authority):]
		if host = strings.TrimSuffix(strings.ToLower(host), "."); strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
	}
	decoded, err := url.PathUnescape(text)
	if decoded = strings.ReplaceAll(decoded, `\`, "/"); err != nil || strings.ContainsFunc(decoded, unicode.IsControl) {
		return errors.New("the path has a control character in it")
	} else if decoded == "" {
		decoded = "/"
	}
	s.host, s.query = append(s.host[:0], host...), append(s.query[:0], decodeQuery([]byte(query))...)
	if s.path = append(s.path[:0], path.Clean(decoded)...); len(s.path) > 1 && strings.HasSuffix(decoded, "/") {
		s.path = append(s.path, '/')
	}
	return nil
}

// loopsTo reports whether a request from s that is sent to target matches s again.
func (s source) loopsTo(target source) bool {
	return bytes.Equal(s.path, target.path) && (len(target.host) == 0 || bytes.Equal(s.host, target.host)) &&
		(len(s.query) == 0 || bytes.Equal(s.query, target.query))
}
