package h3

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"edgego/internal/front"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http3"
)

func noise(size int) string {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(p)
	return string(p)
}

// describeBody answers with the form of the request's body, and its content.
func describeBody(req *msg.Request) (*msg.Response, error) {
	var content collector
	if _, _, err := req.Body.CopyTo(&content); err != nil {
		return nil, err
	}
	return text(req, fmt.Sprintf("length %d stream %v %s", req.Body.Length, req.Body.Stream != nil, &content))
}

func content(s io.Reader) string {
	_, text, _ := strings.Cut(whole(s), "]")
	return text
}

func TestRequestMembers(t *testing.T) {
	r := start(t, func(req *msg.Request) (*msg.Response, error) {
		return text(req, fmt.Sprintf("%s %s %s %v %v %v %s %s %v", req.Method, req.Authority, req.Target, req.Version, req.Secure,
			req.Peer.Addr(), req.TLS.ServerName, req.Header.Get(msg.Cookie), req.Early))
	})
	got := content(ask(r.connect(), head("GET", "/a/%2F?x=1;y", "cookie", "a=1", "cookie", "b=2")))
	equal(t, got, "GET a.test /a/%2F?x=1;y HTTP/3.0 true 127.0.0.1 a.test a=1; b=2 false")
}

func TestFormsOfBody(t *testing.T) {
	c, grease := start(t, describeBody).connect(), frame(0x21, "ignored")
	for want, frames := range map[string][]string{
		"length 0 stream false ":      {grease, head("GET", "/"), grease},
		"length 5 stream false hello": {head("POST", "/", "content-length", "5"), data("he"), data(""), data("llo")},
		"length 2 stream true hi":     {head("POST", "/", "content-length", "2"), data("h"), grease, data("i")},
	} {
		equal(t, content(ask(c, frames...)), want)
	}

	late := send(c, head("GET", "/"))
	time.Sleep(5 * msg.GatherTime)
	_ = late.Close()
	equal(t, content(late), "length 0 stream false ")
}

func TestUploadsOfAllSizes(t *testing.T) {
	b := start(t, echo).browser()
	var uploads sync.WaitGroup
	for _, size := range []int{0, 1, 1200, quietBuffer, queueSize - 100, queueSize, msg.GatherSize, msg.GatherSize + 1, 3 << 20} {
		sent := noise(size)
		for _, body := range []io.Reader{strings.NewReader(sent), io.MultiReader(strings.NewReader(sent))} {
			uploads.Go(func() {
				if got := b.do("PUT", "/", body); got.err != nil || got.body != sent {
					t.Errorf("%d bytes came back as %d: %v", size, len(got.body), got.err)
				}
			})
		}
	}
	uploads.Wait()
}

func TestBothDirectionsAtOnce(t *testing.T) {
	s := send(start(t, echo).connect(), head("POST", "/"))
	equal(t, must(next(s)), "[:status=200]")
	for _, word := range []string{"one", "two"} {
		must(s.Write([]byte(data(word))))
		equal(t, must(next(s)), word)
	}
	must(s.Write([]byte(fields("checksum", "7", "cache-control", "dropped"))))
	_ = s.Close()
	equal(t, whole(s), "[checksum=7]")
}

func TestTrailerAfterEmptyBody(t *testing.T) {
	equal(t, whole(ask(start(t, echo).connect(), head("POST", "/"), fields("a", "1"))), "[:status=200][a=1]")
}

func TestContinue(t *testing.T) {
	r := start(t, func(req *msg.Request) (*msg.Response, error) {
		var hints msg.Header
		if hints.Add(msg.Link, []byte("</a>")); req.AwaitsContinue {
			_ = req.Client.Inform(http.StatusEarlyHints, &hints)
			_ = req.Client.Inform(http.StatusContinue, nil)
		}
		return echo(req)
	})
	s := send(r.connect(), head("PUT", "/", "expect", "100-continue", "content-length", "2"))
	equal(t, must(next(s))+must(next(s)), "[:status=103 link=</a>][:status=100]")
	must(s.Write([]byte(data("hi"))))
	_ = s.Close()
	equal(t, whole(s), "[:status=200 content-length=2]hi")
}

func TestStopUpload(t *testing.T) {
	r := start(t, func(req *msg.Request) (*msg.Response, error) {
		time.AfterFunc(20*time.Millisecond, req.Client.StopUpload)
		_, err := req.Body.Stream.Next()
		return text(req, err.Error())
	})
	s := send(r.connect(), head("PUT", "/"))
	equal(t, content(s), msg.ErrStopped.Error())
	receive(t, s.Context().Done())
}

func TestRefusals(t *testing.T) {
	c := start(t, describeBody).connect()
	for _, test := range [][2]string{
		{"414", head("GET", "/"+strings.Repeat("a", 1<<10))},
		{"431", head("GET", "/", "a", strings.Repeat("a", 17<<10))}, // only when it is decoded
		{"431", head("GET", "/", "a", strings.Repeat("a", 1<<20))},
		{"431", head("GET", "/", strings.Fields(strings.Repeat("a 1 ", 21))...)},
		{"431", head("PUT", "/") + fields("a", strings.Repeat("a", 64<<10))},
		{"417", head("GET", "/", "expect", "more")},
		{"501", fields(":method", "CONNECT", ":authority", "a.test:443")},
	} {
		equal(t, must(next(ask(c, test[1])))[:12], "[:status="+test[0])
	}
}

func TestMalformedRequestsResetTheirStreamAlone(t *testing.T) {
	r := start(t, describeBody)
	c, large := r.connect(), noise(100<<10)
	for name, request := range map[string]string{
		"upper case":         head("GET", "/", "Upper", "1"),
		"line break":         head("GET", "/", "a", "1\r\nb: 2"),
		"connection field":   head("GET", "/", "transfer-encoding", "chunked"),
		"no path":            fields(":method", "GET", ":scheme", "https", ":authority", "a.test"),
		"no content":         head("PUT", "/", "content-length", "1"),
		"less content":       head("PUT", "/", "content-length", "3") + data("hi"),
		"more content":       head("PUT", "/", "content-length", "1") + data("hi"),
		"less when streamed": head("PUT", "/", "content-length", "200000") + data(large),
		"more when streamed": head("PUT", "/", "content-length", "102400") + data(large) + data("!"),
		"pseudo in trailer":  head("PUT", "/") + fields(":path", "/"),
	} {
		if text, code := rest(ask(c, request)); code != http3.MessageError || r.outcome().Status != http.StatusBadRequest {
			t.Errorf("%s: %.100q, code %#x", name, text, code)
		}
	}
	_, code := rest(ask(c))
	equal(t, code, http3.RequestIncomplete)
	equal(t, content(ask(c, head("GET", "/"))), "length 0 stream false ")
}

func TestBreachesEndTheConnection(t *testing.T) {
	r, get := start(t, describeBody), head("GET", "/")
	for request, want := range map[string]http3.Code{
		data("first"):                         http3.FrameUnexpected,
		get + frame(0x4, ""):                  http3.FrameUnexpected,
		get + frame(0x8, ""):                  http3.FrameUnexpected,
		get + fields("a", "1") + data("late"): http3.FrameUnexpected,
		get[:len(get)-1]:                      http3.FrameError,
		get + data("short")[:4]:               http3.FrameError,
		get + frame(0x21, "short")[:4]:        http3.FrameError,
		frame(http3.Headers, "\x01\x00\x80"):  http3.DecompressionFailed,
		get + frame(http3.Headers, "\x00"):    http3.DecompressionFailed,
	} {
		c := r.connect()
		ask(c, request)
		equal(t, closedWith(t, c), want)
	}
	c := r.connect()
	must(must(c.OpenUniStream()).Write([]byte("\x00" + data(""))))
	equal(t, closedWith(t, c), http3.MissingSettings)
}

func TestSlowRequests(t *testing.T) {
	r := start(t, describeBody)
	c, hasty := r.connect(), *r.current.Load()
	hasty.HeadTimeout, hasty.Patience = 100*time.Millisecond, netio.Patience{Stall: 100 * time.Millisecond, MinRate: 1000}
	r.current.Store(&hasty)
	equal(t, content(send(c, head("GET", "/")[:5])), "408 Request Timeout: the head took over 100ms (limits.head_timeout)\n")

	s := send(c, head("PUT", "/"))
	for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
		_, err = s.Write([]byte(data("a")))
	}
	equal(t, content(s), "408 Request Timeout: "+msg.ErrSlowUpload.Error()+"\n")
}

// untilCancelled serves requests that end only when their client has gone.
func untilCancelled(entered chan<- bool) msg.HandlerFunc {
	return func(req *msg.Request) (*msg.Response, error) {
		gone := make(chan struct{})
		req.Detach()
		req.Cancel.Watch(msg.AbortFunc(func() { close(gone) }))
		defer req.Cancel.Unwatch()
		entered <- true
		<-gone
		return nil, msg.ErrClientGone
	}
}

func TestHangups(t *testing.T) {
	entered := make(chan bool)
	r := start(t, untilCancelled(entered))
	for _, hangUp := range []func(*quic.Conn, *quic.Stream){
		func(_ *quic.Conn, s *quic.Stream) { s.CancelRead(0x10c) },
		func(_ *quic.Conn, s *quic.Stream) { s.CancelWrite(0x10c) },
		func(c *quic.Conn, _ *quic.Stream) { _ = c.CloseWithError(0x100, "") },
	} {
		c := r.connect()
		s := send(c, head("PUT", "/"), data("unread"))
		receive(t, entered)
		hangUp(c, s)
		equal(t, r.outcome().Status, msg.StatusClientGone)
	}
}

func TestResetRequestsCountUntilTheirHandlersReturn(t *testing.T) {
	entered, release := make(chan bool, 3), make(chan bool)
	r := start(t, func(req *msg.Request) (*msg.Response, error) {
		req.Detach()
		entered <- true
		<-release
		return hello(req)
	}, func(s *front.Settings) { s.Streams = 2 })
	c := r.connect()
	for range 2 {
		s := ask(c, head("GET", "/"))
		receive(t, entered)
		s.CancelRead(0x10c)
	}
	time.Sleep(200 * time.Millisecond)
	if _, err := c.OpenStream(); err == nil {
		t.Error("a third request was allowed")
	}
	close(release)
	eventually(t, func() bool { _, err := c.OpenStream(); return err == nil })
}

func TestEveryStreamCanBeUsed(t *testing.T) {
	r := start(t, echo)
	for streams := 1; streams <= 5; streams++ {
		settings := *r.current.Load()
		settings.Streams = streams
		r.current.Store(&settings)
		c := r.connect()
		for range 3 {
			var open []*quic.Stream
			for len(open) < streams {
				var s *quic.Stream
				eventually(t, func() bool { s, _ = c.OpenStream(); return s != nil })
				must(s.Write([]byte(head("PUT", "/") + data("a"))))
				must(next(s))
				open = append(open, s)
			}
			for _, s := range open {
				_ = s.Close()
				equal(t, whole(s), "a")
			}
		}
	}
}
