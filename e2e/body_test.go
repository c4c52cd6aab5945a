package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// sizes lie on both sides of each change between copying, splice and sendfile.
var sizes = []int{0, 1, 4 << 10, 16<<10 + 1, 32<<10 - 1, 32 << 10, 64<<10 + 1, 256<<10 + 1, 5<<20 + 3}

func TestProxiedBodies(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, proxied, serveObjects).run(t)
		c := e.connect(t)
		for id, size := range sizes {
			o := object{id, size}
			e.fetch(t, o, "")
			e.fetch(t, o, "?chunked")
			sized, chunked := bytes.NewReader(o.bytes()), io.MultiReader(bytes.NewReader(o.bytes()))
			check(t, errors.Join(c.upload(o, sized), c.upload(o, chunked)))
		}
	})
}

func TestCachedBodies(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		e := s.configure(t, cached, serveObjects).run(t)
		for id, size := range sizes {
			e.warm(t, object{id, size}, "")
			e.warm(t, object{id, size}, "?chunked")
		}
	})
}

// The kernel refers to a hit's pages for as long as its client leaves them unread.
func TestSlowReadersUnderEviction(t *testing.T) {
	eachSetupWhere(t, setup.http1Origin, func(t *testing.T, s setup) {
		e := s.configure(t, cached+"cache: {memory: 16MiB, max_object: 8MiB}", serveObjects).run(t)
		held := map[object]io.ReadCloser{}
		for id, size := range []int{40 << 10, 300 << 10, 1 << 20, 6 << 20} {
			o := object{id, size}
			e.warm(t, o, "")
			resp := e.connect(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
			wantContains(t, resp.Header.Get("Cache-Status"), "hit")
			held[o] = resp.Body
		}
		for id := 100; id < 124; id++ {
			for range 3 { // often enough to be worth more than what is held
				e.fetch(t, object{id, 1 << 20}, "")
			}
		}
		if cache := e.status(t).Cache; cache.Objects >= 24 || cache.Bytes > cache.Limit {
			t.Errorf("too little was evicted: %+v", cache)
		}
		for o, body := range held {
			check(t, o.verify(body))
		}
	})
}

// flood is an endless body that counts what is taken from it.
type flood struct{ taken atomic.Int64 }

func (f *flood) Read(p []byte) (int, error) {
	f.taken.Add(int64(len(p)))
	return copy(p, noise()), nil
}

// stalls waits until nothing has been taken for a while.
func (f *flood) stalls(t *testing.T) {
	const buffersHoldLess = 128 << 20
	eventually(func() bool { return f.taken.Load() > 0 })
	for last := int64(0); last != f.taken.Load(); time.Sleep(300 * time.Millisecond) {
		if last = f.taken.Load(); last > buffersHoldLess {
			t.Fatalf("%d bytes were taken that nobody reads", last)
		}
	}
}

// resumes takes more from body than the buffers had of the flood.
func (f *flood) resumes(t *testing.T, body io.Reader) {
	_, err := io.CopyN(io.Discard, body, f.taken.Load()+1<<20)
	check(t, err)
}

func TestBackPressure(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		var down, up flood
		uploads := make(chan io.Reader, 1)
		e := s.configure(t, proxied, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == "GET" {
				_, _ = io.Copy(w, &down) // until the client leaves
				return
			}
			uploads <- r.Body
			<-t.Context().Done()
		}).run(t)
		download, uploader := e.connect(t).ask(t, "/").Body, e.connect(t) //nolint:bodyclose // it goes with its connection
		go uploader.start("POST", "/", &up)
		down.stalls(t)
		up.stalls(t)
		down.resumes(t, download)
		up.resumes(t, next(t, uploads, "the upload"))
	})
}

func TestMinRate(t *testing.T) {
	const limits = "limits: {stall_timeout: 300ms, min_rate: %s}"
	eachSetup(t, func(t *testing.T, s setup) {
		t.Run("cuts a stalled reader", func(t *testing.T) {
			e := s.configure(t, proxied+fmt.Sprintf(limits, "1MiB/s"), serveObjects).run(t)
			o := object{0, 32 << 20}
			resp := e.connect(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
			e.await(t, "stdout.log", "read too slowly")
			if o.verify(resp.Body) == nil {
				t.Error("the whole body arrived")
			}
		})
		t.Run("spares a slow reader", func(t *testing.T) {
			e := s.configure(t, proxied+fmt.Sprintf(limits, "1KiB/s"), serveObjects).run(t)
			o := object{0, 32 << 20}
			resp := e.connect(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
			time.Sleep(time.Second)                 // longer than stall_timeout
			check(t, o.verify(resp.Body))
		})
		t.Run("spares a slow sender", func(t *testing.T) {
			e := s.configure(t, proxied+fmt.Sprintf(limits, "10B/s"), serveObjects).run(t)
			o := object{0, 10000}
			body, writer := io.Pipe()
			go func() {
				defer writer.Close()
				for _, piece := range [][]byte{o.bytes()[:9700], o.bytes()[9700:9850], o.bytes()[9850:]} {
					_, _ = writer.Write(piece)         // a failure shows in the hash
					time.Sleep(400 * time.Millisecond) // longer than stall_timeout
				}
			}()
			check(t, e.connect(t).upload(o, body))
		})
	})
}

// A half-close looks like a hang-up, but a client that we wait for is known to be there.
func TestHalfClosedSlowReader(t *testing.T) {
	eachSetupWhere(t, setup.allHTTP1, func(t *testing.T, s setup) {
		e := s.configure(t, proxied, serveObjects).run(t)
		o, bodies := object{0, 32 << 20}, []io.ReadCloser{}
		for _, query := range []string{"", "?chunked"} {
			c := e.dial(t)
			bodies = append(bodies, c.ask(t, o.target()+query).Body) //nolint:bodyclose // verify closes it
			c.closeWrite(t)
		}
		time.Sleep(1500 * time.Millisecond) // well past the grace for a hang-up
		for _, body := range bodies {
			check(t, o.verify(body))
		}
	})
}

func TestClientsLeaveTheQueueForAConnection(t *testing.T) {
	const config = "pools: {one: {servers: '$ORIGIN', max_conns: 1, connect_timeout: 1m}}\n" +
		"sites: {listen: '127.0.0.1:0', routes: {proxy: one}}"
	eachSetupWhere(t, setup.http1Origin, func(t *testing.T, s setup) {
		var requests atomic.Int32
		e := s.configure(t, config, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		}).run(t)
		holder := e.connect(t)
		holder.ask(t, "/") //nolint:bodyclose // it goes with its connection
		for _, c := range e.crowd(t, 8, "/") {
			c.hangUp()
		}
		e.await(t, "stdout.log", `(?s)("status":499.*){8}`)
		holder.hangUp()
		if _, _, err := e.get("/"); err != nil || requests.Load() != 2 {
			t.Errorf("after %d requests at the origin, of which 2 were wanted: %v", requests.Load(), err)
		}
	})
}
