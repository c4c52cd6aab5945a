package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"edgego/internal/buf"
	"edgego/internal/config"
	"edgego/internal/netio"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachEngine runs test on the engines that the host allows. The tests measure
// the whole process, so none may be parallel.
func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, engine := range netio.Engines() {
		t.Run(engine, func(t *testing.T) {
			probe, err := netio.Open(engine, 1)
			if err != nil {
				t.Skip(err)
			}
			probe.Close()
			test(t, engine)
		})
	}
}

const bodyEnd = "the end"

// newOrigin serves a small body, or a large one under /large.
func newOrigin() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := []byte(bodyEnd)
		if r.URL.Path == "/large" {
			body = append(make([]byte, 1<<20), body...)
		}
		w.Header().Set("Cache-Control", "max-age=600")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}))
}

func options(t *testing.T, engine, origin, accessLog string) Options {
	path := filepath.Join(t.TempDir(), "edgego.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `{engine: %s, data_dir: state, admin: "127.0.0.1:0", access_log: %s,
  sites: {listen: "127.0.0.1:0", routes: {proxy: %q, cache: true}}}`, engine, accessLog, origin), 0o600))
	load := func() (*config.Config, error) { return config.Load(path) }
	cfg, err := load()
	must(t, err)
	return Options{Config: cfg, Reload: load}
}

// client makes requests without allocating.
type client struct {
	net.Conn
	in []byte
}

func dial(t *testing.T, s *Server) client {
	conn, err := net.Dial("tcp", s.Addrs()[0])
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	return client{conn, make([]byte, 2<<20)}
}

func (c client) do(request []byte) (response []byte, err error) {
	_, err = c.Write(request)
	for err == nil && !bytes.HasSuffix(response, []byte(bodyEnd)) {
		var n int
		n, err = c.Read(c.in[len(response):])
		response = c.in[:len(response)+n]
	}
	return response, err
}

func TestHitDoesNotAllocate(t *testing.T) {
	origin := newOrigin()
	defer origin.Close()
	request := []byte("GET /a/b?c=d HTTP/1.1\r\nHost: example.com\r\nUser-Agent: test\r\nAccept: */*\r\n\r\n")
	for _, accessLog := range []string{"off", "{path: a.log, format: json}", "{path: a.log, format: combined}"} {
		t.Run(accessLog, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, engine string) {
				s, err := Start(options(t, engine, origin.URL, accessLog))
				must(t, err)
				defer s.Drain()
				c := dial(t, s)
				defer c.Close()
				_, err = c.do(request)
				must(t, err)
				wantNoAllocation(t, engine, func() {
					if response, err := c.do(request); !bytes.Contains(response, []byte("edgego; hit")) {
						t.Fatalf("no hit: %q, %v", response, err)
					}
				})
			})
		})
	}
}

func wantNoAllocation(t *testing.T, engine string, hit func()) {
	const batch = 100
	hits := func() {
		for range batch {
			hit()
		}
	}
	if hits(); engine == "std" || buf.Invariants {
		t.Skip("allocations are counted on the loop engines, without the race detector")
	}
	// Whatever else the process does now and then spares some batch.
	least := testing.AllocsPerRun(1, hits)
	for try := 0; try < 10 && least > 0; try++ {
		least = min(least, testing.AllocsPerRun(1, hits))
	}
	if least > 0 {
		t.Errorf("%v allocations in %d hits", least, batch)
	}
}

// storeFile backs the cache's memory, which stays mapped until the process ends.
const storeFile = "memfd:edgego-cache"

// descriptors lists what the process has open, where the system tells.
func descriptors(t *testing.T) (targets []string) {
	if runtime.GOOS != "linux" {
		return nil
	}
	links, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !strings.Contains(target, storeFile) {
			targets = append(targets, link+" "+target)
		}
	}
	return targets
}

// checkLeaks fails if life leaves goroutines or descriptors behind.
func checkLeaks(t *testing.T, life func()) {
	newOrigin().Close() // the runtime's poller opens its descriptors once
	goroutines, before := goleak.IgnoreCurrent(), descriptors(t)
	life()
	goleak.VerifyNone(t, goroutines)
	var left []string
	if !waitUntil(5*time.Second, func() bool {
		left = slices.DeleteFunc(descriptors(t), func(d string) bool { return slices.Contains(before, d) })
		return len(left) == 0
	}) {
		t.Errorf("still open: %q", left)
	}
}

func TestDrainLeavesNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		checkLeaks(t, func() {
			origin := newOrigin()
			defer origin.Close()
			s, err := Start(options(t, engine, origin.URL, "a.log"))
			must(t, err)
			c := dial(t, s)
			defer c.Close()
			for _, line := range []string{"GET /", "GET /large", "GET /large", "POST /large"} {
				_, err := c.do([]byte(line + " HTTP/1.1\r\nHost: a\r\n\r\n"))
				must(t, err)
				must(t, s.Reload())
				s.ReopenLogs()
			}
			s.Drain()
			s.ReopenLogs() // a signal may come at any time
			if _, err := c.Read(c.in); !errors.Is(err, io.EOF) {
				t.Errorf("an idle connection ended with %v, want EOF", err)
			}
		})
	})
}

func TestFailedStartLeavesNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		checkLeaks(t, func() {
			taken := newOrigin()
			defer taken.Close()
			o := options(t, engine, taken.URL, "a.log")
			o.Config.Admin.Listen = taken.Listener.Addr().String()
			if _, err := Start(o); err == nil {
				t.Fatal("started on an address that is in use")
			}
		})
	})
}
