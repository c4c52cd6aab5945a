package h2

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"edgego/internal/front"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait for something that must happen.
const patience = 20 * time.Second

// rig is a server on one loop, so that a stuck loop cannot hide behind another.
type rig struct {
	testing.TB
	settings front.Settings
	conns    front.Conns
	address  string
	start    func()
	serve    sync.Once
	outcomes chan msg.Outcome
}

func onEachEngine(t *testing.T, test func(*rig)) {
	for _, name := range netio.Engines() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, name))
		})
	}
}

func newRig(t testing.TB, engine string) *rig {
	e, err := netio.Open(engine, 1)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	r := &rig{TB: t, outcomes: make(chan msg.Outcome, 10000)}
	r.check(err)
	r.settings = front.Settings{
		Handler: r, Limits: msg.Limits{HeadSize: 64 << 10, HeadFields: 256, TargetSize: 1024}, Streams: 100,
		HeadTimeout: patience, IdleTimeout: patience, Patience: netio.Patience{Stall: patience},
	}
	ln, err := e.Listen("127.0.0.1:0")
	r.check(err)
	server := &Server{Settings: func() *front.Settings { return &r.settings }, Conns: &r.conns}
	r.address = ln.Addr().String()
	r.start = func() { ln.Serve(func(c netio.Conn) netio.Handler { return server.AdoptPlain(c, nil) }) }
	t.Cleanup(func() {
		_ = ln.Close()
		e.Close()
		r.eventually("every connection has ended", func() bool { return r.conns.Count() == 0 })
	})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			r.Fatalf("timed out waiting until %s", what)
		}
	}
}

var content = bytes.Repeat([]byte("0123456789abcdef"), 4<<20/16)

// Serve answers /N with so many bytes, /hang once it is cancelled, and /count with its upload's length.
func (r *rig) Serve(req *msg.Request) (*msg.Response, error) {
	if req.OnFinish(r); req.Refusal != nil {
		return nil, req.Refusal
	}
	resp := req.Respond(200)
	size, _ := msg.ParseUint(req.Target[1:])
	switch string(req.Target) {
	case "/hang":
		gone := make(chan struct{})
		req.Cancel.Watch(msg.AbortFunc(func() { close(gone) }))
		req.Detach()
		<-gone
		return nil, msg.ErrClientGone
	case "/push":
		req.Client.(msg.Pusher).KeepFields()
		req.Client.(msg.Pusher).Push([]byte("/7"))
	case "/count":
		n, _, err := req.Body.CopyTo(discard{})
		if err != nil {
			return nil, err
		}
		resp.Status = 200 + int(n>>20)
	}
	resp.Body = msg.Body{Length: size, Bytes: content[:size]}
	return resp, nil
}

type discard struct{}

func (discard) Data([]byte, bool) error { return nil }

func (r *rig) Finish(_ *msg.Request, o msg.Outcome) {
	select {
	case r.outcomes <- o:
	default:
	}
}

func (r *rig) outcome() msg.Outcome {
	r.Helper()
	r.eventually("a request has ended", func() bool { return len(r.outcomes) > 0 })
	return <-r.outcomes
}

// client writes frames, which leave together when it reads.
type client struct {
	*rig
	*http2.Framer
	conn    net.Conn
	unsent  bytes.Buffer
	block   bytes.Buffer
	encoder *hpack.Encoder
}

// dial starts the server with the settings as they stand, and greets it.
func (r *rig) dial(settings ...http2.Setting) *client {
	r.serve.Do(r.start)
	conn, err := net.Dial("tcp", r.address)
	r.check(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.check(conn.SetDeadline(time.Now().Add(patience)))
	c := &client{rig: r, conn: conn}
	c.Framer, c.encoder = http2.NewFramer(&c.unsent, conn), hpack.NewEncoder(&c.block)
	c.ReadMetaHeaders, c.AllowIllegalWrites = hpack.NewDecoder(4096, nil), true
	c.unsent.WriteString(http2.ClientPreface)
	r.check(c.WriteSettings(settings...))
	return c
}

func window(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

func (c *client) head(method, target string, fields ...string) []byte {
	c.block.Reset()
	for _, line := range append([]string{":method " + method, ":scheme http", ":authority a", ":path " + target}, fields...) {
		name, value, _ := strings.Cut(line, " ")
		c.check(c.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	return c.block.Bytes()
}

func (c *client) request(id uint32, method, target string, fields ...string) {
	c.check(c.WriteHeaders(http2.HeadersFrameParam{
		StreamID: id, BlockFragment: c.head(method, target, fields...), EndStream: method == "GET", EndHeaders: true,
	}))
}

func (c *client) flush() { _, _ = c.unsent.WriteTo(c.conn) } // a connection that was ended shows in reading

// await returns the next frame of a type.
func await[F http2.Frame](c *client) F {
	c.Helper()
	for c.flush(); ; {
		f, err := c.ReadFrame()
		c.check(err)
		if wanted, ok := f.(F); ok {
			return wanted
		} else if end, ok := f.(*http2.GoAwayFrame); ok {
			c.Fatalf("the connection ended with %v: %s", end.ErrCode, end.DebugData())
		}
	}
}

func (c *client) wantStatus(id uint32, status string) {
	c.Helper()
	if f := await[*http2.MetaHeadersFrame](c); f.StreamID != id || f.PseudoValue("status") != status {
		c.Fatalf("stream %d has %v, want %s on %d", f.StreamID, f.Fields, status, id)
	}
}

func (c *client) wantReset(id uint32, code http2.ErrCode) {
	c.Helper()
	if f := await[*http2.RSTStreamFrame](c); f.StreamID != id || f.ErrCode != code {
		c.Fatalf("stream %d is reset with %v, want %v on %d", f.StreamID, f.ErrCode, code, id)
	}
}

// wantEnd expects a GOAWAY and then an orderly close.
func (c *client) wantEnd(code http2.ErrCode) {
	c.Helper()
	if f := await[*http2.GoAwayFrame](c); f.ErrCode != code {
		c.Fatalf("the connection ends with %v (%s), want %v", f.ErrCode, f.DebugData(), code)
	}
	c.wantClose()
}

func (c *client) wantClose() {
	c.Helper()
	if f, err := c.ReadFrame(); !errors.Is(err, io.EOF) {
		c.Fatalf("after the end comes %v, %v", f, err)
	}
}
