package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// together runs n tasks at once, and fails if any does.
func together(t *testing.T, n int, task func(i int) error) {
	t.Helper()
	var tasks sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		tasks.Go(func() { errs[i] = task(i) })
	}
	tasks.Wait()
	check(t, errors.Join(errs...))
}

func (s setup) multiplexes() bool { return s.multiplexesClients() || s.multiplexesOrigins() }

// sessions returns n ways to have a request under way: one connection n times if the protocol allows it.
func (e *edge) sessions(t *testing.T, n int) []*session {
	all := []*session{e.connect(t)}
	for len(all) < n {
		if e.setup.multiplexesClients() {
			all = append(all, all[0])
		} else {
			all = append(all, e.connect(t))
		}
	}
	return all
}

// The bodies are several times the largest window, and go both ways at once.
func TestLargeTransfers(t *testing.T) {
	eachSetupWhere(t, setup.multiplexes, func(t *testing.T, s setup) {
		e := s.configure(t, proxied, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != "PUT" {
				serveObjects(w, r)
				return
			}
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.Copy(w, r.Body) // a failure shows in the echo
		}).run(t)
		c, o := e.sessions(t, 3), object{1, 32<<20 + 1}
		tasks := []func() error{
			func() error { return c[0].download(o) },
			func() error { return c[1].upload(o, bytes.NewReader(o.bytes())) },
			func() error {
				echo, err := c[2].do(c[2].ctx, "PUT", "/", io.MultiReader(bytes.NewReader(o.bytes()))) //nolint:bodyclose // verify closes it
				if err != nil {
					return err
				}
				return o.verify(echo.Body)
			},
		}
		together(t, len(tasks), func(i int) error { return tasks[i]() })
	})
}

// A stream that is not read holds up no other, on the client's connection or on the origin's.
func TestSlowStreamsBesideFastOnes(t *testing.T) {
	const slow, fast = 4, 64
	const config = "sites: {listen: '127.0.0.1:0', routes: [{proxy: '$ORIGIN'}, {path: /0/, proxy: '$ORIGIN', cache: true}]}"
	eachSetupWhere(t, setup.multiplexes, func(t *testing.T, s setup) {
		e := s.configure(t, config, serveObjects).run(t)
		c := e.sessions(t, slow+fast)
		held := map[object]io.ReadCloser{}
		for id := range slow {
			o := object{id, 16 << 20}
			held[o] = c[fast+id].ask(t, o.target()).Body //nolint:bodyclose // verify closes it
		}
		together(t, fast, func(i int) error {
			o := object{i % 3, sizes[i%(len(sizes)-1)]}
			return errors.Join(c[i].download(o), c[i].upload(o, bytes.NewReader(o.bytes())), c[i].download(o))
		})
		for o, body := range held {
			check(t, o.verify(body))
		}
	})
}

// Streams that are given up leave nothing behind: neither their share of a window, nor their place.
func TestAbandonedStreams(t *testing.T) {
	const rounds = 30
	eachSetupWhere(t, setup.multiplexesClients, func(t *testing.T, s setup) {
		arrived := make(chan struct{}, 1)
		e := s.configure(t, proxied+"limits: {streams: 16}", func(w http.ResponseWriter, r *http.Request) {
			if r.Method != "PUT" {
				serveObjects(w, r)
				return
			}
			arrived <- struct{}{}
			_, _ = io.Copy(io.Discard, r.Body) // until it is cut
		}).run(t)
		c, o := e.connect(t), object{1, 1 << 20}
		for range rounds {
			check(t, c.ask(t, o.target()).Body.Close())
			ctx, cancel := context.WithCancel(c.ctx)
			go func() { _, _ = c.do(ctx, "PUT", "/", new(flood)) }() //nolint:bodyclose // it is cancelled
			next(t, arrived, "an upload")
			cancel()
		}
		check(t, errors.Join(c.download(o), c.upload(o, bytes.NewReader(o.bytes()))))
	})
}

func TestRequestsShareOriginConnections(t *testing.T) {
	const requests, streamsEach = 60, 15
	eachSetupWhere(t, setup.multiplexesOrigins, func(t *testing.T, s setup) {
		var waiting, connections atomic.Int32
		all := make(chan struct{})
		origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if waiting.Add(1) == requests {
				close(all)
			}
			pass(t, all)
			serveObjects(w, r)
		}))
		origin.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: streamsEach}
		origin.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			connections.Add(1)
			return ctx
		}
		s.startOrigin(t, origin)
		// On a busy machine, the first clients wait long for the last to connect.
		e := s.configureFor(t, proxied+"limits: {head_timeout: 2m}\n", origin.Listener.Addr().String()).run(t)
		c := e.sessions(t, requests)
		together(t, requests, func(i int) error { return c[i].download(object{i, 1000}) })
		// Each loop may have a connection that is not full.
		if most := requests/streamsEach + e.status(t).Loops; int(connections.Load()) > most {
			t.Errorf("%d connections for %d requests at once, want at most %d", connections.Load(), requests, most)
		}
	})
}

// keepBusy has several clients make requests while disturb is called again and again.
func (e *edge) keepBusy(t *testing.T, request func(c *session, o object) error, disturb func(round int)) {
	var (
		clients sync.WaitGroup
		served  atomic.Int64
		over    atomic.Bool
	)
	defer clients.Wait()
	defer over.Store(true)
	for id, c := range e.sessions(t, 4) {
		clients.Go(func() {
			for ; !over.Load(); served.Add(1) {
				if err := request(c, object{id % 2, 100 << (3 * id)}); c.gaveUp(err) {
					c = e.connect(t)
				} else if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for round := 0; round < 10 && !t.Failed(); round++ {
		disturb(round)
		if goal := served.Load() + 20; !eventually(func() bool { return served.Load() >= goal || t.Failed() }) {
			t.Fatal("requests have stopped")
		}
	}
}

// An origin that retires its connections, as nginx does after so many requests, loses no request.
func TestOriginSendsGoAway(t *testing.T) {
	eachSetupWhere(t, setup.multiplexesOrigins, func(t *testing.T, s setup) {
		var retire atomic.Bool
		var posted, received atomic.Int64
		e := s.configure(t, proxied, func(w http.ResponseWriter, r *http.Request) {
			if retire.Swap(false) {
				w.Header().Set("Connection", "close") // which net/http turns into GOAWAY
			}
			if r.Method == "POST" {
				received.Add(1)
			}
			serveObjects(w, r)
		}).run(t)
		e.keepBusy(t, func(c *session, o object) error {
			posted.Add(1)
			small := object{o.id, 100}
			return errors.Join(c.download(o), c.upload(small, bytes.NewReader(small.bytes())))
		}, func(int) { retire.Store(true) })
		if posted.Load() != received.Load() {
			t.Errorf("%d POSTs arrived as %d", posted.Load(), received.Load())
		}
	})
}

// The origin restarts as under socket activation: its port stays open, while
// the old server sends GOAWAY, finishes its requests and closes its connections.
func TestOriginRestarts(t *testing.T) {
	needLinux(t)
	eachSetupWhere(t, setup.multiplexesOrigins, func(t *testing.T, s setup) {
		ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		check(t, err)
		defer ln.Close()
		start := func() *http.Server {
			file, err := ln.File()
			check(t, err)
			defer file.Close()
			inherited, err := net.FileListener(file)
			check(t, err)
			server := &httptest.Server{Listener: inherited, Config: &http.Server{Handler: http.HandlerFunc(serveObjects)}}
			s.startOrigin(t, server)
			return server.Config
		}
		running := start()
		e := s.configureFor(t, proxied, ln.Addr().String()).run(t)
		e.keepBusy(t, (*session).download, func(int) {
			old := running
			running = start()
			go func() { _ = old.Shutdown(t.Context()) }() // it lingers for a second
		})
	})
}
