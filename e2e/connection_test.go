package e2e

import (
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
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
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, proxied, serveObjects).run(t)
		c := e.connect(t)
		check(t, c.download(object{1, 10}))
		e.awaitConnections(t, 1)
		e.stop(t)
		next(t, c.closed, "the client to be told")
		if strings.Contains(e.read("stderr.log"), "drain_timeout") {
			t.Error("the drain ran out of time")
		}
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
