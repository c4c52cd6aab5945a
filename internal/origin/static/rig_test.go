package static

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/stage/route"
	"edgego/internal/wire/http1"
)

// site is a real folder behind a router. Its requests all start at one instant,
// which only wait moves on.
type site struct {
	testing.TB
	root     string
	cache    *Cache
	origin   *Origin
	routes   route.Site
	router   route.Router
	now      clock.Time
	detaches atomic.Int64
	weight   atomic.Int64
}

func newSite(t testing.TB, files map[string]string, changes ...func(*config.Route)) *site {
	s := &site{TB: t, root: filepath.Join(t.TempDir(), "root"), now: clock.Now()}
	s.must(os.Mkdir(s.root, 0o755))
	for name, content := range files {
		s.write(name, content)
	}
	s.cache = NewCache(64<<20, 64, s.weight.Store, func(*msg.Request, *msg.Error) {})
	t.Cleanup(func() { s.cache.Close() })
	s.router.Add(nil, &s.routes)
	s.configure(changes...)
	return s
}

// configure adds a static route, or replaces one as a reload does.
func (s *site) configure(changes ...func(*config.Route)) {
	r := &config.Route{Path: "/", Compress: true,
		Static: &config.Static{Root: s.root, Index: []string{"index.html"}, Precompressed: true}}
	for _, change := range changes {
		change(r)
	}
	s.origin = New(r, s.cache)
	if old, _ := s.routes.Lookup(new(msg.Request), []byte(r.Path)); old != nil && old.Config.Path == r.Path {
		old.Handler = s.origin
	} else {
		s.routes.Add(&route.Route{Config: r, Handler: s.origin})
	}
}

func stripping(path string) func(*config.Route) {
	return func(r *config.Route) { r.Path, r.StripPrefix = path, true }
}

func (s *site) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.root, name) }

func (s *site) write(name, content string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(content), 0o644))
}

func (s *site) date(name string, t time.Time) { s.must(os.Chtimes(s.path(name), t, t)) }

// wait has later requests start a second from now.
func (s *site) wait() { s.now = max(s.now, clock.Now()).Add(time.Second) }

func (s *site) Detach() { s.detaches.Add(1) }

func (s *site) request(method, target string, fields ...string) *msg.Request {
	req := &msg.Request{Method: method, Target: []byte(target), Start: s.now, Worker: s}
	for _, field := range fields {
		http1.ParseBlock([]byte(field+"\r\n"), &req.Header)
	}
	return req
}

// reply is a response as a client gets it.
type reply struct {
	http.Header
	status int
	length int64
	body   string
	broken error
}

func receive(req *msg.Request, resp *msg.Response) *reply {
	defer resp.Body.Release()
	r := &reply{Header: http.Header{}, status: resp.Status, length: resp.Body.Length}
	http1.ParseBlock(resp.Block, &resp.Header)
	for _, f := range resp.Header.All() {
		r.Add(string(f.Name), string(f.Value))
	}
	if msg.BodyAllowed(req.Method, resp.Status) {
		var body sink
		_, _, r.broken = resp.Body.CopyTo(&body)
		r.body = body.String()
	}
	return r
}

type sink struct{ bytes.Buffer }

func (s *sink) Data(p []byte, _ bool) error {
	_, err := s.Write(p)
	return err
}

func (s *site) do(method, target string, fields ...string) *reply {
	req := s.request(method, target, fields...)
	resp, _ := msg.Run(&s.router, req)
	return receive(req, resp)
}

// want checks the status of a GET and, unless it is given as anything, its decoded body.
func (s *site) want(status int, body, target string, fields ...string) *reply {
	s.Helper()
	r := s.do("GET", target, fields...)
	if r.status != status || r.broken != nil || body != anything && s.decoded(r) != body {
		s.Errorf("GET %s %q: got %d %.60q (%v), want %d %.60q", target, fields, r.status, r.body, r.broken, status, body)
	}
	return r
}

const anything = "\x00"

// has checks "Name: value" fields of a reply. An empty value stands for none.
func (s *site) has(r *reply, fields ...string) {
	s.Helper()
	for _, field := range fields {
		name, want, _ := strings.Cut(field, ":")
		if got := strings.Join(r.Values(name), "|"); got != strings.TrimSpace(want) {
			s.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func (s *site) decoded(r *reply) string {
	var plain io.Reader = strings.NewReader(r.body)
	var err error
	switch r.Get("Content-Encoding") {
	case "gzip":
		plain, err = gzip.NewReader(plain)
	case "zstd":
		plain, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1))
	case "br":
		plain = brotli.NewReader(plain)
	}
	if err != nil {
		return err.Error()
	}
	content, _ := io.ReadAll(plain)
	return string(content)
}

// prose returns text that compresses, and noise bytes that do not.
func prose(size int) string { return strings.Repeat("all work and no play\n", size/21+1)[:size] }

func noise(size int) string {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return string(p)
}

// eachSize runs a test on a file in memory, one that is read for its tag, and one that is not.
func eachSize(t *testing.T, test func(t *testing.T, size int)) {
	for name, size := range map[string]int{"held": 1000, "read": maxHeld + 1, "unread": maxRead + 1} {
		t.Run(name, func(t *testing.T) { test(t, size) })
	}
}
