package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	sliceSize = 64 << 10
	sliced    = "sites: {listen: '127.0.0.1:0', routes: {proxy: '$ORIGIN', cache: {slice: 64KiB}}}\n"
)

// film is one version of a file of any size.
type film struct{ version, size int64 }

func (f film) ReadAt(p []byte, offset int64) (n int, err error) {
	const period = 32<<20 + 1 // which no slice's size divides
	for n < len(p) {
		n += copy(p[n:], noise()[(offset+int64(n)+f.version*1000)%period:period])
	}
	return n, nil
}

func (f film) bytes(start, end int64) []byte {
	p := make([]byte, end-start)
	_, _ = f.ReadAt(p, start) // never fails
	return p
}

func (f film) tag() string { return fmt.Sprintf(`"v%d"`, f.version) }

// studio is an origin that has the film /SIZE, with the quirks that the query names.
type studio struct {
	mu      sync.Mutex
	version int64
	asked   []string                                      // the Range of each request
	before  func(http.ResponseWriter, *http.Request) bool // reports whether it has answered
}

func (s *studio) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	f, before := film{version: s.version}, s.before
	s.asked = append(s.asked, r.Header.Get("Range"))
	s.mu.Unlock()
	if before != nil && before(w, r) {
		return
	} else if _, err := fmt.Sscanf(r.URL.Path, "/%d", &f.size); err != nil {
		http.NotFound(w, r)
		return
	}
	h, modified := w.Header(), time.Time{}
	h.Set("Cache-Control", "max-age=600")
	h.Set("Content-Type", "video/mp4")
	h.Set("ETag", f.tag())
	h.Set("Surrogate-Key", "films")
	h.Set("Vary", "Accept-Encoding")
	switch r.URL.RawQuery {
	case "dated":
		modified = time.Unix(1e9+f.version, 0)
		h.Del("ETag")
	case "weak":
		h.Set("ETag", "W/"+f.tag())
	case "rangeless":
		r.Header.Del("Range")
	case "refusing":
		if r.Header.Get("Range") == slicesAsked(0)[0] {
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
	case "capped":
		if r.Header.Get("Range") == slicesAsked(0)[0] {
			r.Header.Set("Range", "bytes=0-999")
		}
	case "text":
		h.Set("Content-Type", "text/plain")
	case "private", "no-cache":
		h.Set("Cache-Control", r.URL.RawQuery)
	}
	http.ServeContent(w, r, "", modified, io.NewSectionReader(f, 0, f.size))
}

func (s *studio) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *studio) requests() (asked []string) {
	s.change(func() { asked = slices.Sorted(slices.Values(s.asked)) })
	return asked
}

// wants checks the requests since the last call, in any order.
func (s *studio) wants(t *testing.T, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := s.requests(); !slices.Equal(got, want) {
		t.Errorf("the origin was asked for %q, want %q", got, want)
	}
	s.change(func() { s.asked = nil })
}

func slicesAsked(indexes ...int64) (ranges []string) {
	for _, i := range indexes {
		ranges = append(ranges, byteRange(i*sliceSize, (i+1)*sliceSize))
	}
	return ranges
}

func byteRange(start, end int64) string { return fmt.Sprintf("bytes=%d-%d", start, end-1) }

// viewing is a response, and as much of its body as arrived.
type viewing struct {
	status int
	header http.Header
	body   []byte
	err    error
}

func (e *edge) view(method, target string, fields ...string) (v viewing) {
	req := surely(http.NewRequest(method, e.url(target), nil))
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		req.Header.Add(name, value)
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return viewing{err: err}
	}
	defer resp.Body.Close()
	v.status, v.header = resp.StatusCode, resp.Header
	v.body, v.err = io.ReadAll(resp.Body)
	return v
}

func (v viewing) is(t *testing.T, status int, body []byte) viewing {
	t.Helper()
	if v.err != nil || v.status != status || !bytes.Equal(v.body, body) || v.header.Get("Edgego-Slice-Of") != "" {
		t.Errorf("got %d with %d bytes (%v, %v), want %d with %d right ones", v.status, len(v.body), v.err, v.header, status, len(body))
	}
	return v
}

// watch gets a range of a film.
func (e *edge) watch(t *testing.T, f film, query string, start, end int64, fields ...string) viewing {
	t.Helper()
	v := e.view("GET", fmt.Sprint("/", f.size, query), append(fields, "Range: "+byteRange(start, end))...)
	if got, want := v.header.Get("Content-Range"), fmt.Sprintf("bytes %d-%d/%d", start, end-1, f.size); got != want {
		t.Errorf("got the range %q, want %q", got, want)
	}
	return v.is(t, 206, f.bytes(start, end))
}

// settle waits until the slices are stored, which may be after a client has had their bytes.
func (e *edge) settle(t *testing.T, objects int64) {
	t.Helper()
	if !eventually(func() bool { return e.status(t).Cache.Objects >= objects }) {
		t.Fatalf("%d objects are stored, want %d", e.status(t).Cache.Objects, objects)
	}
}
