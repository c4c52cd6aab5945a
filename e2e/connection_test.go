package e2e

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

func (e *edge) awaitConnections(t *testing.T, n int64) {
	t.Helper()
	if !eventually(func() bool { return e.status(t).Connections == n }) {
		t.Fatalf("%d connections are open, want %d", e.status(t).Connections, n)
	}
}

func TestIdleConnectionIsClosed(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, proxied+"limits: {idle_timeout: 1s, head_timeout: 1s}", serveObjects).run(t)
		silent, err := net.Dial("tcp", e.addr) // begins no handshake, preface or request
		check(t, err)
		defer silent.Close()
		c := e.connect(t)
		check(t, c.download(object{1, 10}))
		check(t, c.download(object{2, 10}))
		next(t, c.closed, "the idle connection to be closed")
		check(t, silent.SetDeadline(time.Now().Add(patience)))
		_, err = io.Copy(io.Discard, silent)
		check(t, err)
		silent.Close()
		e.awaitConnections(t, 0)
	})
}

func TestIdleConnectionDoesNotDelayDrain(t *testing.T) {
	needSignals(t)
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, proxied, serveObjects).run(t)
		c := e.connect(t)
		check(t, c.download(object{1, 10}))
		e.awaitConnections(t, 1)
		e.stop(t) // which has less patience than drain_timeout
		next(t, c.closed, "the client to be told")
	})
}

// A client that goes away takes all its requests with it.
func TestConnectionLostUnderRequests(t *testing.T) {
	const requests = 8
	eachSetup(t, func(t *testing.T, s setup) {
		arrived, cancelled := make(chan struct{}, requests), make(chan struct{}, requests)
		e := s.configure(t, proxied, func(_ http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			<-r.Context().Done()
			cancelled <- struct{}{}
		}).run(t)
		clients := e.sessions(t, requests)
		for _, c := range clients {
			go c.start("GET", "/", nil)
			next(t, arrived, "a request")
		}
		for _, c := range clients {
			c.hangUp()
		}
		for range clients {
			next(t, cancelled, "a request to be cancelled")
		}
		e.await(t, "stdout.log", `(?s)("status":499.*){8}`)
		e.awaitConnections(t, 0)
	})
}

// mutedConn sends nothing more once it is muted, not even its end.
type mutedConn struct {
	net.Conn
	muted *atomic.Bool
}

func (c mutedConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (mutedConn) Close() error { return nil }

// vanishingClient is like a phone that loses its network when vanish is called.
func (p protocol) vanishingClient(t *testing.T) (client transport, vanish func()) {
	client = p.transport()
	if overQUIC, ok := client.(*http3.Transport); ok {
		socket, err := net.ListenPacket("udp", "127.0.0.1:0")
		check(t, err)
		overQUIC.Dial = func(ctx context.Context, addr string, secure *tls.Config, _ *quic.Config) (*quic.Conn, error) {
			return quic.Dial(ctx, socket, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(addr)), secure, nil)
		}
		return client, func() { socket.Close() }
	}
	muted := new(atomic.Bool)
	client.(*http.Transport).DialContext = func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		if err == nil {
			context.AfterFunc(t.Context(), func() { conn.Close() })
		}
		return mutedConn{conn, muted}, err
	}
	return client, func() { muted.Store(true) }
}

func TestVanishedClientDoesNotDelayDrain(t *testing.T) {
	needSignals(t)
	eachSetupWhere(t, setup.http1Origin, func(t *testing.T, s setup) {
		e := s.configure(t, proxied, serveObjects).run(t)
		client, vanish := s.client.vanishingClient(t)
		o := object{1, 10}
		resp, err := (&http.Client{Transport: client}).Get(e.url(o.target())) //nolint:bodyclose // verify closes it
		check(t, err)
		check(t, o.verify(resp.Body))
		time.Sleep(500 * time.Millisecond) // for its acknowledgements to leave
		vanish()
		e.stop(t)
	})
}
