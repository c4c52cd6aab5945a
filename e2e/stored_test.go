package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

var recordCache = flag.Bool("record-cache", false, "make "+storedCache+" anew, which is only for a new format")

const (
	storedCache  = "testdata/cache-v1.zip"
	storedOrigin = "127.0.0.1:18471" // part of the objects' names, and needed only to record them
	storedConfig = `
cache: {disk: 16MiB, dir: cache}
sites:
  listen: "127.0.0.1:0"
  routes:
    - {path: /, proxy: "http://` + storedOrigin + `", cache: true}
    - {path: /keyed, proxy: "http://` + storedOrigin + `", cache: {key: {sort_query: true, headers: X-Tenant}}, headers: {request: {set: {X-Edge: a}}}}
    - {path: /sliced, proxy: "http://` + storedOrigin + `", cache: {slice: 64KiB}}
`
)

func storedBody(path string, h http.Header) string {
	return strings.Repeat(path+h.Get("Accept-Language")+h.Get("X-Tenant"), 10_000)
}

func serveStored(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "max-age=2000000000")
	h.Set("ETag", `"1"`)
	h.Set("Cache-Tag", r.URL.Path)
	if h.Set("Content-Type", "image/png"); r.URL.Path == "/text" {
		h.Set("Content-Type", "text/plain")
	} else if r.URL.Path == "/varied" {
		h.Set("Vary", "Accept-Language")
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(storedBody(r.URL.Path, r.Header)))
}

// askStored returns the head of the answer, whose body it checks if that is a plain 200.
func askStored(t *testing.T, e *edge, target string, fields ...string) *http.Response {
	req := surely(http.NewRequest("GET", e.url(target), nil))
	req.Host = "example.com"
	req.Header.Set("Accept-Encoding", "identity")
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		req.Header.Set(name, value)
	}
	resp := surely(e.client.Do(req))
	defer resp.Body.Close()
	body := surely(io.ReadAll(resp.Body))
	if resp.StatusCode == http.StatusOK && resp.Header.Get("Content-Encoding") == "" && string(body) != storedBody(req.URL.Path, req.Header) {
		t.Errorf("%s: got the wrong bytes", target)
	}
	return resp
}

var storedObjects = [][]string{
	{"/plain"}, {"/varied", "Accept-Language: de"}, {"/varied", "Accept-Language: fr"},
	{"/text", "Accept-Encoding: gzip"}, {"/keyed?b&a", "X-Tenant: 1"}, {"/sliced"},
}

func recordStored(t *testing.T) {
	origin := &http.Server{Handler: http.HandlerFunc(serveStored), ReadHeaderTimeout: patience}
	listener := surely(net.Listen("tcp", storedOrigin))
	go func() { _ = origin.Serve(listener) }()
	defer origin.Close()
	e := newEdge(t, t.TempDir(), "std")
	e.write(t, "edgego.yaml", storedConfig)
	e.run(t)
	for range 2 { // a body that is still arriving gets no stored form
		for _, o := range append(storedObjects, []string{"/purged"}) {
			askStored(t, e, o[0], o[1:]...) //nolint:bodyclose // it is closed
		}
	}
	e.stop(t)
	e = newEdge(t, e.dir, "std").run(t)
	if h, _ := send(e, "POST", e.adminURL+"/v1/purge", surely(json.Marshal(map[string][]string{"tags": {"/purged"}}))); h == nil {
		t.Fatal("the purge failed")
	}
	e.stop(t)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(os.DirFS(e.path("cache"))))
	check(t, archive.Close())
	check(t, os.WriteFile(storedCache, packed.Bytes(), 0o600))
}

// TestStoredCacheStaysReadable fails if a change would cost users their disk caches.
func TestStoredCacheStaysReadable(t *testing.T) {
	if *recordCache {
		recordStored(t)
	}
	archive := surely(zip.OpenReader(storedCache))
	defer archive.Close()
	e := newEdge(t, t.TempDir(), "std")
	check(t, os.CopyFS(e.path("cache"), archive))
	e.write(t, "edgego.yaml", storedConfig)
	e.run(t)
	const stored = "Cache-Control: only-if-cached"
	for _, o := range storedObjects {
		var resp *http.Response
		eventually(func() bool { // the index may still be loading
			resp = askStored(t, e, o[0], append(o[1:], stored)...) //nolint:bodyclose // it is closed
			return resp.StatusCode == http.StatusOK
		})
		if !strings.HasSuffix(resp.Header.Get("Cache-Status"), "detail=disk") || (resp.Header.Get("Content-Encoding") == "gzip") != (o[0] == "/text") {
			t.Fatalf("%q: got %s, %v", o, resp.Status, resp.Header)
		}
	}
	if resp := askStored(t, e, "/purged", stored); resp.StatusCode != http.StatusGatewayTimeout { //nolint:bodyclose // it is closed
		t.Errorf("the purged object got %s", resp.Status)
	}
}
