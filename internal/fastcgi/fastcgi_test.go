package fastcgi

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/fcgi"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/fastcgi"
)

func parse(output string) (*msg.Response, []byte, error) {
	resp := new(msg.Response)
	body, err := parseHead([]byte(statusLine+output), resp)
	return resp, body, err
}

func TestHeads(t *testing.T) {
	for output, want := range map[string]string{
		"A: b\r\n\r\nbody":                          "200 1 -1 body",
		"\nbody":                                    "200 0 -1 body",
		"status: 404\nContent-Length: 2\n\n":        "404 0 2 ",
		"Location: /a\n\n":                          "302 1 -1 ",
		"Location: /a\nStatus: 201 Made\n\n":        "201 1 -1 ",
		"Transfer-Encoding: chunked\n\nnot chunked": "200 0 -1 not chunked",
		"Status: 101\n\n":                           "error",
		"Status: 2000\n\n":                          "error",
		"Status:\n\n":                               "error",
		"Content-Length: x\n\n":                     "error",
		"A: b\rc\n\n":                               "error",
		"<html>\n\n":                                "error",
	} {
		got := "error"
		if resp, body, err := parse(output); err == nil {
			got = fmt.Sprintf("%d %d %d %s", resp.Status, len(resp.Header.All()), resp.Body.Length, body)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func FuzzHead(f *testing.F) {
	f.Add("Status: 404 Not Found\r\nLocation: /a\nContent-Length: 1\r\nConnection: a\r\nA: b\r\n\r\nx")
	f.Fuzz(func(t *testing.T, output string) {
		resp, body, err := parse(output)
		if err != nil {
			return
		} else if resp.Status < 200 || resp.Status > 999 || !strings.HasSuffix(output, "\n"+string(body)) {
			t.Errorf("status %d, body %q", resp.Status, body)
		}
		for _, f := range resp.Header.All() {
			if msg.EqualFold(f.Name, "Status") || msg.HopByHop.Has(f.ID) || bytes.ContainsAny(f.Value, "\r\n\x00") {
				t.Errorf("a client would get %q: %q", f.Name, f.Value)
			}
		}
	})
}

// counter is a listener that knows how many connections it has had, and how many have ended.
type counter struct {
	net.Listener
	accepted, closed atomic.Int32
	hangUp           atomic.Bool // at the next request
}

type countedConn struct {
	net.Conn
	*counter
}

func (l *counter) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	l.accepted.Add(1)
	return countedConn{c, l}, err
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 8 && fastcgi.Kind(p[1]) == fastcgi.BeginRequest && p[5] == 8 && c.hangUp.Swap(false) {
		return 0, io.EOF
	}
	return n, err
}

func (c countedConn) Close() error {
	c.closed.Add(1)
	return c.Conn.Close()
}

// newServer returns a client that is always in a rush, and its server's listener.
func newServer(t *testing.T, reuse string) (*Server, *counter) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	engine, err := netio.Open("auto", 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ln.Close(); engine.Close() })
	l := &counter{Listener: ln}
	go func() { _ = fcgi.Serve(l, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	s := NewServer(&config.FastCGI{
		Server: config.FastCGIAddress{Network: "tcp", Address: ln.Addr().String()}, Reuse: reuse,
		ConnectTimeout: time.Minute, ResponseTimeout: time.Minute,
	}, engine, slog.Default())
	s.linger, s.lease = time.Hour, time.Hour
	return s, l
}

func ask(t *testing.T, s *Server, methods ...string) {
	t.Helper()
	for _, method := range methods {
		variables := fastcgi.NewRequest(nil)
		fastcgi.Set(&variables, "REQUEST_METHOD", method)
		fastcgi.Set(&variables, "SERVER_PROTOCOL", "HTTP/1.1")
		resp, err := s.RoundTrip(&msg.Request{Method: method}, &variables, msg.Body{})
		for err == nil && resp.Body.Stream != nil {
			_, err = resp.Body.Stream.Next()
		}
		if err != nil && err != io.EOF || resp.Status != http.StatusOK { //nolint:errorlint // a wrapped EOF is a failure
			t.Fatalf("%s: %v", method, err)
		}
		resp.Body.Release()
	}
}

func TestReuse(t *testing.T) {
	for name, tt := range map[string]struct {
		reuse string
		then  func(*Server, *counter)
		last  string
		dials int32
	}{
		"in a rush":             {config.ReuseAlways, func(*Server, *counter) {}, "GET", 2},
		"not for a POST":        {config.ReuseAlways, func(*Server, *counter) {}, "POST", 3},
		"a worker retires":      {config.ReuseAlways, func(_ *Server, l *counter) { l.hangUp.Store(true) }, "GET", 3},
		"the lease is over":     {config.ReuseAlways, func(s *Server, _ *counter) { s.idle[0].leaseEnd = 1 }, "GET GET", 3},
		"no sign of being free": {config.ReuseAuto, func(*Server, *counter) {}, "GET", 4},
	} {
		t.Run(name, func(t *testing.T) {
			s, l := newServer(t, tt.reuse)
			ask(t, s, "GET", "GET", "GET")
			tt.then(s, l)
			if ask(t, s, strings.Fields(tt.last)...); l.accepted.Load() != tt.dials {
				t.Errorf("%d connections, want %d", l.accepted.Load(), tt.dials)
			}
		})
	}
}

func TestIdleConnectionIsClosed(t *testing.T) {
	s, l := newServer(t, config.ReuseAlways)
	ask(t, s, "GET")
	s.linger = 50 * time.Millisecond
	ask(t, s, "GET")
	for end := time.Now().Add(15 * time.Second); l.closed.Load() < 2; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it is still open")
		}
	}
}
