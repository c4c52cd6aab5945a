package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// serveFolder runs a server on a folder that has each object under its target.
func (s setup) serveFolder(t *testing.T, objects ...object) *edge {
	e := s.newEdge(t, t.TempDir())
	e.write(t, "edgego.yaml", "sites: {listen: '127.0.0.1:0', routes: {static: public}}\n")
	for _, o := range objects {
		check(t, os.MkdirAll(filepath.Dir(e.fileOf(o)), 0o700))
		check(t, os.WriteFile(e.fileOf(o), o.bytes(), 0o600))
	}
	return e.run(t)
}

func (e *edge) fileOf(o object) string { return e.path("public" + o.target()) }

func TestStaticBodies(t *testing.T) {
	var objects []object
	for id, size := range sizes {
		objects = append(objects, object{id, size})
	}
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.serveFolder(t, objects...)
		for _, o := range objects {
			e.fetch(t, o, "")
		}
		large := objects[len(objects)-1]
		for ranges, want := range map[string][]byte{
			"bytes=7-16": large.bytes()[7:17], "bytes=100001-": large.bytes()[100001:], "bytes=0-0,-200000": large.bytes()[large.size-200000:],
		} {
			req, err := http.NewRequest("GET", e.url(large.target()), nil)
			check(t, err)
			req.Header.Set("Range", ranges)
			resp, err := e.client.Do(req)
			check(t, err)
			got, err := io.ReadAll(resp.Body)
			whole := bytes.Equal(got, want) || strings.Contains(ranges, ",") && bytes.Contains(got, want)
			if resp.Body.Close(); err != nil || resp.StatusCode != http.StatusPartialContent || !whole {
				t.Errorf("%s: status %d with %d bytes, %v", ranges, resp.StatusCode, len(got), err)
			}
		}
	})
}

func TestStaticFileChangesInMidSend(t *testing.T) {
	const size = 32 << 20 // more than any buffers hold
	truncated, replaced, other := object{1, size}, object{2, size}, object{3, 100 << 10}
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.serveFolder(t, truncated, replaced, other)
		c := e.connect(t)
		broken := c.ask(t, truncated.target())          //nolint:bodyclose // verify closes it
		whole := e.connect(t).ask(t, replaced.target()) //nolint:bodyclose // likewise
		check(t, os.Truncate(e.fileOf(truncated), size-1<<20))
		check(t, os.Remove(e.fileOf(replaced)))
		check(t, os.WriteFile(e.fileOf(replaced), []byte("new"), 0o600))

		if err := truncated.verify(broken.Body); err == nil || !strings.Contains(err.Error(), "lacks") {
			t.Errorf("the truncated file ended with %v", err)
		}
		e.await(t, "stderr.log", "the file was truncated")
		if s.multiplexesClients() {
			check(t, c.download(other))
		}
		check(t, replaced.verify(whole.Body))
		if !eventually(func() bool {
			_, body, err := e.get(replaced.target())
			return err == nil && string(body) == "new"
		}) {
			t.Error("the new file is not served")
		}
	})
}
