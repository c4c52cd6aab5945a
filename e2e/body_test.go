package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// sizes lie on both sides of each change between copying, splice and sendfile.
var sizes = []int{0, 1, 4 << 10, 16<<10 + 1, 32<<10 - 1, 32 << 10, 64<<10 + 1, 256<<10 + 1, 5<<20 + 3}

func TestProxiedBodies(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, proxied, serveObjects).run(t)
		for id, size := range sizes {
			o := object{id, size}
			e.fetch(t, o, "")
			e.fetch(t, o, "?chunked")
			sized, chunked := bytes.NewReader(o.bytes()), io.MultiReader(bytes.NewReader(o.bytes()))
			for _, upload := range []io.Reader{sized, chunked} {
				resp, err := e.client.Post(e.url("/"), "", upload)
				check(t, err)
				got, err := io.ReadAll(resp.Body)
				resp.Body.Close()
				if want := sha256.Sum256(o.bytes()); !bytes.Equal(got, want[:]) {
					t.Errorf("an upload of %d bytes from a %T arrived changed: %s, %v", size, upload, resp.Status, err)
				}
			}
		}
	})
}

func TestCachedBodies(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, cached, serveObjects).run(t)
		for id, size := range sizes {
			e.warm(t, object{id, size}, "")
			e.warm(t, object{id, size}, "?chunked")
		}
	})
}

// The kernel refers to a hit's pages for as long as its client leaves them unread.
func TestSlowReadersUnderEviction(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, cached+"cache: {memory: 16MiB, max_object: 8MiB}", serveObjects).run(t)
		held := map[object]io.ReadCloser{}
		for id, size := range []int{40 << 10, 300 << 10, 1 << 20, 6 << 20} {
			o := object{id, size}
			e.warm(t, o, "")
			resp := e.dial(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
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

// flood writes until a write has been stuck for a while, and fails if that never happens.
func flood(w io.Writer, setDeadline func(time.Time) error) error {
	const buffersHoldLess = 128 << 20
	for sent := 0; sent < buffersHoldLess; sent += 1 << 20 {
		_ = setDeadline(time.Now().Add(300 * time.Millisecond))
		if _, err := w.Write(noise()[:1<<20]); err != nil && strings.Contains(err.Error(), "timeout") {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("%d bytes were taken that nobody reads", buffersHoldLess)
}

func TestBackPressure(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		download := make(chan error, 1)
		e := configure(t, engine, proxied, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == "GET" {
				download <- flood(w, http.NewResponseController(w).SetWriteDeadline)
			} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				<-t.Context().Done()
				conn.Close()
			}
		}).run(t)
		e.dial(t).send(t, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		up := e.dial(t)
		up.send(t, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n")
		check(t, flood(up, up.SetWriteDeadline))
		check(t, next(t, download, "the download to stall"))
	})
}

func TestMinRate(t *testing.T) {
	const limits = "limits: {stall_timeout: 300ms, min_rate: %s}"
	eachEngine(t, func(t *testing.T, engine string) {
		t.Run("cuts a stalled reader", func(t *testing.T) {
			e := configure(t, engine, proxied+fmt.Sprintf(limits, "1MiB/s"), serveObjects).run(t)
			o := object{0, 32 << 20}
			resp := e.dial(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
			e.await(t, "stdout.log", "read too slowly")
			if o.verify(resp.Body) == nil {
				t.Error("the whole body arrived")
			}
		})
		t.Run("spares a slow reader", func(t *testing.T) {
			e := configure(t, engine, proxied+fmt.Sprintf(limits, "1KiB/s"), serveObjects).run(t)
			o := object{0, 32 << 20}
			resp := e.dial(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
			time.Sleep(time.Second)              // longer than stall_timeout
			check(t, o.verify(resp.Body))
		})
		t.Run("spares a slow sender", func(t *testing.T) {
			e := configure(t, engine, proxied+fmt.Sprintf(limits, "10B/s"), serveObjects).run(t)
			c, piece := e.dial(t), strings.Repeat("x", 100)
			c.send(t, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10000\r\n\r\n"+strings.Repeat(piece, 97))
			for range 3 {
				time.Sleep(400 * time.Millisecond) // longer than stall_timeout
				c.send(t, piece)
			}
			c.expect(t, "^HTTP/1.1 200 ")
		})
	})
}

// A half-close looks like a hang-up, but a client that we wait for is known to be there.
func TestHalfClosedSlowReader(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, proxied, serveObjects).run(t)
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
	eachEngine(t, func(t *testing.T, engine string) {
		var requests atomic.Int32
		e := configure(t, engine, config, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		}).run(t)
		holder := e.dial(t)
		holder.ask(t, "/") //nolint:bodyclose // it goes with its connection
		for range 8 {
			c := e.dial(t)
			c.send(t, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
			c.Close()
		}
		e.await(t, "stdout.log", `(?s)("status":499.*){8}`)
		holder.Close()
		if _, _, err := e.get("/"); err != nil || requests.Load() != 2 {
			t.Errorf("after %d requests at the origin, of which 2 were wanted: %v", requests.Load(), err)
		}
	})
}
