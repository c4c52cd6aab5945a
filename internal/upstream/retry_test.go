package upstream

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// plainOrigin answers each connection's first request with text, and closes it.
func plainOrigin(t *testing.T, text string) config.Server {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ln.Close() })
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			_, _ = http.ReadRequest(bufio.NewReader(c))
			_, _ = io.WriteString(c, text)
			_ = c.Close()
		}
	}()
	return config.Server{Origin: config.Origin{URL: ln.Addr().String(), Network: "tcp", Address: ln.Addr().String(), Host: "a"}}
}

func TestAServerThatDiesAfterItsHeadIsReplaced(t *testing.T) {
	defer func(usual time.Duration) { bodyWait = usual }(bodyWait)
	bodyWait = time.Minute
	const head = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"
	multiplexed := echoOrigin(t, func(int32, uint32) bool { return true }, func(f *http2.Framer, id uint32) bool {
		respond(f, id, false, ":status 200", "content-length 5")
		return false
	})
	registry, _ := h2cPool(t, multiplexed)
	reported := 0
	registry.report = func(*msg.Request, *msg.Error) { reported++ }
	pool, _ := registry.Pool(&config.Pool{
		Servers: []config.Server{
			plainOrigin(t, head+"wh"),
			{Origin: config.Origin{URL: "h2c", Network: "tcp", Address: multiplexed, Host: "a", H2C: true}},
			plainOrigin(t, head+"whole"),
		},
		Retries: config.Retries{Times: 2}, IdleTimeout: time.Minute, ConnectTimeout: time.Minute, ResponseTimeout: time.Minute,
	}, slog.New(slog.DiscardHandler))
	if got := ask(pool, "GET"); got != "200 whole <nil>" || reported != 2 {
		t.Errorf("got %q, after %d failures", got, reported)
	}
	for _, s := range pool.servers.Status().Servers {
		if s.Active != 0 || s.Requests != 1 {
			t.Errorf("want one finished request: %+v", s)
		}
	}
}

// uninformed is a client for which an interim response goes wrong.
type uninformed func() error

func (u uninformed) Inform(int, *msg.Header) error { return u() }
func (uninformed) StopUpload()                     {}

func TestATroubleOfOurOwnHoldsNothingAndBlamesNoServer(t *testing.T) {
	server := plainOrigin(t, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok")
	registry, _ := h2cPool(t, server.Origin.Address)
	pool, _ := registry.Pool(&config.Pool{
		Servers: []config.Server{server}, MaxRequests: 1, MaxConns: 1,
		Breaker:     &config.Breaker{Failures: 1, MinRequests: 1, Window: time.Hour, Pause: time.Hour, Trials: 1},
		IdleTimeout: time.Minute, ConnectTimeout: 10 * time.Second, ResponseTimeout: time.Minute,
	}, slog.New(slog.DiscardHandler))
	forward := msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) { return pool.RoundTrip(req, nil, []byte("/")) })
	for status, client := range map[int]uninformed{500: func() error { panic("a bug") }, 499: func() error { return io.ErrClosedPipe }} {
		if _, failure := msg.Run(forward, &msg.Request{Method: "GET", Client: client}); failure.Status != status {
			t.Errorf("got %d %v, want %d", failure.Status, failure, status)
		}
		if s := pool.servers.Status().Servers[0]; s.Active != 0 || s.Failures != 0 {
			t.Errorf("after %d: %+v", status, s)
		}
		if got := ask(pool, "GET"); got != "200 ok <nil>" {
			t.Errorf("after %d: got %q", status, got)
		}
	}
}
