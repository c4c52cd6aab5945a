package h3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"edgego/internal/front"
	"edgego/internal/msg"
	"edgego/internal/wire/http3"
)

// relay stands between one client and the server, and can lose packets.
type relay struct {
	losesDown atomic.Pointer[func(packet []byte) bool]
}

func all([]byte) bool { return true }

func (r *rig) relay() *relay {
	l, outer, inner := new(relay), must(net.ListenPacket("udp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
	var client, server atomic.Value
	var pumps sync.WaitGroup
	pump := func(from, to net.PacketConn, source, target *atomic.Value, loses *atomic.Pointer[func([]byte) bool]) {
		for p := make([]byte, 2000); ; {
			n, sender, err := from.ReadFrom(p)
			if err != nil {
				return
			}
			source.Store(sender)
			if lost := loses.Load(); lost == nil || !(*lost)(p[:n]) {
				_, _ = to.WriteTo(p[:n], target.Load().(net.Addr))
			}
		}
	}
	server.Store(r.Addr())
	pumps.Go(func() { pump(outer, inner, &client, &server, new(atomic.Pointer[func([]byte) bool])) })
	pumps.Go(func() { pump(inner, outer, &server, &client, &l.losesDown) })
	r.Cleanup(func() { _, _ = outer.Close(), inner.Close(); pumps.Wait() })
	r.address = outer.LocalAddr().String()
	return l
}

func isFree(address net.Addr) bool {
	socket, err := net.ListenPacket("udp", address.String())
	return err == nil && socket.Close() == nil
}

func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*quic.TransportError](err)
	return ok && refusal.ErrorCode == quic.ConnectionRefused
}

func controlOf(c *quic.Conn) io.Reader {
	control := must(c.AcceptUniStream(context.Background()))
	must(io.ReadFull(control, make([]byte, len(http3.Preface))))
	return control
}

func goAway(id uint64) string { return string(http3.AppendGoAway(nil, id)[2:]) }

func TestDrain(t *testing.T) {
	f := feed{pieces: make(chan any, 2)}
	r := start(t, func(req *msg.Request) (*msg.Response, error) {
		if string(req.Target) == "/feed" {
			return f.serve(req)
		}
		return hello(req)
	})
	c := r.connect()
	control, running := controlOf(c), ask(c, head("GET", "/feed"))
	must(next(running))
	equal(t, r.Conns(), 1)

	r.Drain()
	equal(t, content(ask(c, head("GET", "/on-its-way"))), "hello")
	if _, err := quic.DialAddr(t.Context(), r.address, r.tls, nil); !isRefusal(err) {
		t.Errorf("a new connection got %v", err)
	}
	equal(t, must(next(control)), goAway(http3.LastStreamID))
	equal(t, must(next(control)), goAway(8))
	_, code := rest(ask(c, head("GET", "/late")))
	equal(t, code, http3.RequestRejected)

	f.pieces <- "end"
	f.pieces <- io.EOF
	equal(t, whole(running), "end")
	equal(t, closedWith(t, c), http3.NoError)
	eventually(t, func() bool { return r.Conns() == 0 && isFree(r.Addr()) })
}

func TestDrainWaitsForLostPackets(t *testing.T) {
	r := start(t, hello)
	link := r.relay()
	c := r.connect()
	equal(t, content(ask(c, head("GET", "/"))), "hello")
	link.losesDown.Store(new(all))
	s := ask(c, head("GET", "/"))
	r.Drain()
	time.Sleep(lingerTime + time.Second)
	link.losesDown.Store(nil)
	equal(t, content(s), "hello")
	equal(t, closedWith(t, c), http3.NoError)
}

func TestIdleConnectionIsClosed(t *testing.T) {
	r := start(t, hello, func(s *front.Settings) { s.IdleTimeout = 200 * time.Millisecond })
	c := r.connect()
	control := controlOf(c)
	equal(t, must(next(control))+must(next(control)), goAway(http3.LastStreamID)+goAway(0))
	equal(t, closedWith(t, c), http3.NoError)
	equal(t, r.browser().do("GET", "/", nil).body, "hello")
}

func TestCloseEndsEverything(t *testing.T) {
	entered := make(chan bool)
	r := start(t, untilCancelled(entered))
	c := r.connect()
	ask(c, head("GET", "/"))
	receive(t, entered)
	r.Drain()
	r.Close()
	equal(t, isFree(r.Addr()), true)
	equal(t, closedWith(t, c), http3.NoError)
	equal(t, r.outcome().Status, msg.StatusClientGone)
}

func TestConnectionCountsUntilItsRequestsEnd(t *testing.T) {
	f := feed{pieces: make(chan any)}
	r := start(t, f.serve)
	must(next(ask(r.connect(), head("GET", "/"))))
	r.Close()
	time.Sleep(50 * time.Millisecond)
	equal(t, r.Conns(), 1)
	f.pieces <- io.EOF
	eventually(t, func() bool { return r.Conns() == 0 })
}

func TestServerThatNeverServes(t *testing.T) {
	for _, end := range []func(*Server){(*Server).Close, (*Server).Drain} {
		s := must(Listen("127.0.0.1:0", func() *front.Settings { return nil }, 1))
		if _, err := Listen(s.Addr().String(), nil, 1); err == nil {
			t.Error("the address was bound twice")
		}
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := quic.DialAddr(brief, s.Addr().String(), &tls.Config{NextProtos: []string{"h3"}}, nil)
		cancel()
		equal(t, err, context.DeadlineExceeded)
		end(s)
		equal(t, isFree(s.Addr()), true)
		s.Serve()
		s.Close()
	}
}

func TestAdvertise(t *testing.T) {
	s := must(Listen("127.0.0.1:0", nil, 1))
	defer s.Close()
	handler := s.Advertise(msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		resp := req.Respond(200)
		resp.Header.Add(msg.AltSvc, req.Target) // an origin's
		return resp, nil
	}))
	req := &msg.Request{Target: []byte("clear")}
	resp, _ := msg.Run(handler, req)
	equal(t, string(resp.Header.Get(msg.AltSvc)), fmt.Sprintf(`h3=":%d"; ma=86400`, s.Addr().Port))
	equal(t, testing.AllocsPerRun(100, func() {
		req.Finish(msg.Outcome{})
		_, _ = msg.Run(handler, req)
	}), 0)
}
