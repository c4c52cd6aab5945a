package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// noise repeats no pattern, so a byte out of place shows.
var noise = sync.OnceValue(func() []byte {
	p := make([]byte, 33<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // never fails
	return p
})

// object names some bytes that serveObjects has.
type object struct{ id, size int }

func (o object) target() string { return fmt.Sprintf("/%d/%d", o.id, o.size) }

func (o object) bytes() []byte { return noise()[o.id:][:o.size] }

// verify reads body to its end.
func (o object) verify(body io.ReadCloser) error {
	defer body.Close()
	want, got := o.bytes(), make([]byte, 64<<10)
	for {
		n, err := body.Read(got)
		if !bytes.HasPrefix(want, got[:n]) {
			return fmt.Errorf("%s differs after byte %d", o.target(), o.size-len(want))
		}
		if want = want[n:]; err == io.EOF && len(want) == 0 {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s lacks %d bytes: %w", o.target(), len(want), err)
		}
	}
}

// serveObjects answers with an object, chunked if the query says so, or with the hash of an upload.
func serveObjects(w http.ResponseWriter, r *http.Request) {
	if r.Method == "POST" {
		hash := sha256.New()
		_, _ = io.Copy(hash, r.Body) // a failure shows in the hash
		_, _ = w.Write(hash.Sum(nil))
		return
	}
	var o object
	if _, err := fmt.Sscanf(r.URL.Path, "/%d/%d", &o.id, &o.size); err != nil {
		http.NotFound(w, r)
		return
	}
	if w.Header().Set("Cache-Control", "max-age=600"); r.URL.RawQuery != "chunked" {
		w.Header().Set("Content-Length", strconv.Itoa(o.size))
	}
	_, _ = w.Write(o.bytes())
}

// download gets an object and checks it.
func (s *session) download(o object) error {
	resp, err := s.do(s.ctx, "GET", o.target(), nil) //nolint:bodyclose // verify closes it
	if err != nil {
		return err
	}
	return o.verify(resp.Body)
}

// upload posts body to serveObjects, and checks that the object arrived.
func (s *session) upload(o object, body io.Reader) error {
	resp, err := s.do(s.ctx, "POST", "/", body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if want := sha256.Sum256(o.bytes()); err == nil && !bytes.Equal(got, want[:]) {
		return fmt.Errorf("an upload of %d bytes from a %T arrived changed", o.size, body)
	}
	return err
}

// fetch gets an object, checks it and returns its Cache-Status.
func (e *edge) fetch(t *testing.T, o object, query string) string {
	t.Helper()
	header, body, err := e.get(o.target() + query)
	check(t, err)
	check(t, o.verify(io.NopCloser(bytes.NewReader(body))))
	return header.Get("Cache-Status")
}

// warm fetches an object until it is a hit. A client can have the last byte of
// a fill before the store has, and then the next request joins that fill.
func (e *edge) warm(t *testing.T, o object, query string) {
	t.Helper()
	wantContains(t, e.fetch(t, o, query), "fwd=uri-miss; stored")
	var status string
	eventually(func() bool {
		status = e.fetch(t, o, query)
		return !strings.Contains(status, "collapsed")
	})
	wantContains(t, status, "hit")
}
