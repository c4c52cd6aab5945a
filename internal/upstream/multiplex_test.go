package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

// misdeed is what an origin does in place of answering. It reports whether it reads on.
type misdeed func(f *http2.Framer, stream uint32) bool

func respond(f *http2.Framer, stream uint32, end bool, lines ...string) {
	var block bytes.Buffer
	for _, line := range lines {
		name, value, _ := strings.Cut(line, " ")
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: end})
}

// echoOrigin returns uploads, but for the requests that it picks by their number or stream.
func echoOrigin(t *testing.T, picks func(number int32, stream uint32) bool, wrong misdeed) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ln.Close() })
	var requests atomic.Int32
	serve := func(c net.Conn) {
		defer c.Close()
		_, _ = io.ReadFull(c, make([]byte, len(http2.ClientPreface)))
		f, wronged := http2.NewFramer(c, c), uint32(0)
		_ = f.WriteSettings()
		for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
			switch frame := frame.(type) {
			case *http2.PingFrame:
				_ = f.WritePing(true, frame.Data)
			case *http2.HeadersFrame:
				if !picks(requests.Add(1), frame.StreamID) {
					respond(f, frame.StreamID, frame.StreamEnded(), ":status 200")
				} else if wronged = frame.StreamID; !wrong(f, wronged) {
					return
				}
			case *http2.DataFrame:
				if frame.StreamID != wronged {
					_ = f.WriteData(frame.StreamID, frame.StreamEnded(), frame.Data())
				}
			}
		}
	}
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			go serve(c)
		}
	}()
	return ln.Addr().String()
}

// once is an upload that cannot be read again, and its client.
type once struct{ text []byte }

func (o *once) Next() (p []byte, err error) {
	if p, o.text = o.text, nil; p == nil {
		err = io.EOF
	}
	return p, err
}

func (*once) Ready() bool                   { return true }
func (*once) Trailer() *msg.Header          { return nil }
func (*once) Inform(int, *msg.Header) error { return nil }
func (*once) StopUpload()                   {}

func (o *once) Data(p []byte, _ bool) error {
	o.text = append(o.text, p...)
	return nil
}

func ask(pool *Pool, kind string) string {
	upload := &once{[]byte("content")}
	req := &msg.Request{Method: "POST", Client: upload, Body: msg.Body{Length: 7, Bytes: upload.text}}
	switch kind {
	case "GET":
		req.Method, req.Body = kind, msg.Body{}
	case "call":
		req.TakesTrailers = true
		req.Header.Add(msg.ContentType, []byte("application/grpc"))
	case "stream":
		req.Body = msg.Body{Length: msg.UnknownLength, Stream: upload}
	case "upgrade":
		req.Method, req.Body, req.Upgrade = "GET", msg.Body{}, []byte("websocket")
	case "impatient":
		req.Cancel = new(msg.Cancel)
		defer time.AfterFunc(200*time.Millisecond, req.Cancel.Fire).Stop()
	}
	resp, err := pool.RoundTrip(req, nil, []byte("/"))
	var got once
	if err == nil {
		defer resp.Body.Release()
		_, _, err = resp.Body.CopyTo(&got)
	}
	if failure, ok := errors.AsType[*msg.Error](err); ok {
		return fmt.Sprint(failure.Status, " ", failure.Fault, ": ", failure)
	}
	return fmt.Sprint(resp.Status, " ", string(got.text), " ", err)
}

func h2cPool(t *testing.T, address string) (*Registry, *Pool) {
	engine, err := netio.Open("auto", 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	registry := NewRegistry(engine, nil)
	t.Cleanup(registry.Close)
	pool, _ := registry.Pool(&config.Pool{
		Servers:     []config.Server{{Origin: config.Origin{Network: "tcp", Address: address, Host: "a", H2C: true}}},
		IdleTimeout: time.Minute, ConnectTimeout: 10 * time.Second, ResponseTimeout: 2 * time.Second,
	}, slog.New(slog.DiscardHandler))
	return registry, pool
}

func TestHTTP2OriginsThatDoNotAnswer(t *testing.T) {
	var (
		goAway  misdeed = func(f *http2.Framer, id uint32) bool { return f.WriteGoAway(id-2, 0, nil) == nil }
		refuse  misdeed = func(f *http2.Framer, id uint32) bool { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) == nil }
		crash   misdeed = func(f *http2.Framer, id uint32) bool { return f.WriteRSTStream(id, http2.ErrCodeInternal) == nil }
		vanish  misdeed = func(*http2.Framer, uint32) bool { return false }
		silence misdeed = func(*http2.Framer, uint32) bool { return true }
	)
	answer := func(end bool, lines ...string) misdeed {
		return func(f *http2.Framer, id uint32) bool { respond(f, id, end, lines...); return end }
	}
	for name, c := range map[string]struct {
		misdeed    misdeed
		kind, want string
		dials      int64
	}{
		"goaway": {goAway, "bytes", "200 content <nil>", 2},
		"complaint": {func(f *http2.Framer, id uint32) bool {
			_ = f.WriteGoAway(id, http2.ErrCodeEnhanceYourCalm, nil)
			respond(f, id, true, ":status 201")
			return true
		}, "GET", "201", 2},
		"deadline":       {func(f *http2.Framer, id uint32) bool { return f.WriteRSTStream(id, http2.ErrCodeCancel) == nil }, "call", "499 client", 1},
		"goaway, stream": {goAway, "stream", "200 content <nil>", 2},
		"refusal":        {refuse, "stream", "200 content <nil>", 1},
		"close, GET":     {vanish, "GET", "200  <nil>", 2},
		"close, POST":    {vanish, "bytes", "502 origin: ", 2},
		"reset":          {crash, "GET", "502 origin: it reset the stream (INTERNAL_ERROR)", 1},
		"silence":        {silence, "GET", "504 origin: nothing came", 2},
		"bad field":      {answer(true, ":status 200", "x a\nb"), "GET", "502 origin: invalid response", 1},
		"short":          {answer(true, ":status 200", "content-length 1"), "GET", "502 origin: invalid response", 1},
		"cut":            {answer(false, ":status 200"), "GET", "502 origin: it closed the connection in the middle", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, pool := h2cPool(t, echoOrigin(t, func(n int32, _ uint32) bool { return n == 2 }, c.misdeed))
			for i, step := range [][2]string{{"GET", "200 "}, {c.kind, c.want}, {"bytes", "200 content"}} {
				if got := ask(pool, step[0]); !strings.HasPrefix(got, step[1]) {
					t.Fatalf("request %d gets %q, want %q", i, got, step[1])
				}
			}
			if registry.Dials() != c.dials {
				t.Errorf("%d connections were made, want %d", registry.Dials(), c.dials)
			}
		})
	}
}

func TestACrowdOutlastsShortLivedConnections(t *testing.T) {
	_, pool := h2cPool(t, echoOrigin(t, func(_ int32, id uint32) bool { return id > 1 },
		func(f *http2.Framer, _ uint32) bool { return f.WriteGoAway(1, 0, nil) == nil }))
	var crowd sync.WaitGroup
	for range 60 {
		crowd.Go(func() {
			if got := ask(pool, "GET"); got != "200  <nil>" {
				t.Error(got)
			}
		})
	}
	crowd.Wait()
}

func TestANewConnectionRefusesAnUpload(t *testing.T) {
	for refusals, want := range map[int32]string{1: "200 content", 10: "502 origin: it reset the stream (REFUSED_STREAM)"} {
		_, pool := h2cPool(t, echoOrigin(t, func(n int32, _ uint32) bool { return n <= refusals },
			func(f *http2.Framer, _ uint32) bool { return f.WriteGoAway(0, 0, nil) == nil }))
		if got := ask(pool, "stream"); !strings.HasPrefix(got, want) {
			t.Errorf("after %d refusals: %s", refusals, got)
		}
	}
}

func TestASilentConnectionIsLeftThoughNoClientWaitsSoLong(t *testing.T) {
	t.Parallel()
	registry, pool := h2cPool(t, echoOrigin(t, func(int32, uint32) bool { return true }, func(*http2.Framer, uint32) bool { return true }))
	for try := 0; registry.Dials() < 2; try++ {
		if got := ask(pool, "impatient"); try == 25 {
			t.Fatalf("the first connection still gets requests: %s", got)
		}
	}
}

func TestARetiredServerKeepsNoSharedConnection(t *testing.T) {
	registry, pool := h2cPool(t, echoOrigin(t, func(int32, uint32) bool { return false }, nil))
	registry.Retain(nil)
	if first, second := ask(pool, "GET"), ask(pool, "GET"); first != "200  <nil>" || second != first || registry.Dials() != 2 {
		t.Errorf("%q and %q came over %d connections", first, second, registry.Dials())
	}
}

func TestAnIdleSharedConnectionMakesWayForAnUpgrade(t *testing.T) {
	registry, pool := h2cPool(t, echoOrigin(t, func(int32, uint32) bool { return false }, nil))
	pool.servers.Members()[0].Endpoint.maxConns = 1
	if first, second := ask(pool, "GET"), ask(pool, "upgrade"); registry.Dials() != 2 {
		t.Errorf("%q and %q came over %d connections", first, second, registry.Dials())
	}
}
