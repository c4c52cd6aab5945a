package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"edgego/internal/balance"
	"edgego/internal/testrig"
)

// runPool runs a server whose one route goes to the pool p, which has these keys.
func (s setup) runPool(t *testing.T, keys string, args ...any) *edge {
	e := s.newEdge(t, t.TempDir())
	e.write(t, "edgego.yaml", fmt.Sprintf("pools: {p: {"+keys+"}}\nsites: {listen: '127.0.0.1:0', routes: {proxy: p}}", args...))
	return e.run(t)
}

// namedOrigin answers with its name, and checks with the status that it is given.
type namedOrigin struct {
	*httptest.Server
	health atomic.Int32
}

func startNamed(t *testing.T, name string) *namedOrigin {
	o := new(namedOrigin)
	o.health.Store(http.StatusOK)
	o.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI == "/healthz?deep" && r.Host == "app.test" {
			w.WriteHeader(int(o.health.Load()))
		}
		_, _ = io.WriteString(w, name)
	}))
	t.Cleanup(o.Close)
	return o
}

// wantShares sends as many requests as want has, and compares who answered them.
func (e *edge) wantShares(t *testing.T, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for _, n := range want {
		for range n {
			_, name, err := e.get("/")
			check(t, err)
			got[string(name)]++
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the answers came from %v, want %v", got, want)
	}
}

// awaitUp waits until a pool's servers are up (+) and down (-) as told.
func (e *edge) awaitUp(t *testing.T, want string) balance.Status {
	return e.awaitPool(t, "p", func(p balance.Status) bool {
		got := ""
		for _, s := range p.Servers {
			got += map[bool]string{true: "+", false: "-"}[s.Up]
		}
		return got == want
	})
}

func TestActiveChecks(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		a, b := startNamed(t, "a"), startNamed(t, "b")
		a.health.Store(http.StatusServiceUnavailable)
		e := setup{engine, h1, h1}.runPool(t, "servers: ['%s', {url: '%s', backup: true}], "+
			"health: {path: '/healthz?deep', host: app.test, every: 20ms, timeout: 1m}", a.URL, b.URL)
		wantContains(t, e.awaitUp(t, "-+").Servers[0].Cause, "it answered 503")
		e.wantShares(t, map[string]int{"b": 3})
		e.reload(t)
		e.wantShares(t, map[string]int{"b": 3})

		a.health.Store(http.StatusNoContent)
		e.awaitUp(t, "++")
		e.wantShares(t, map[string]int{"a": 3})
		a.Close()
		wantContains(t, e.awaitUp(t, "-+").Servers[0].Cause, "refused")
	})
}

func TestHashKeepsAKeyOnOneServer(t *testing.T) {
	t.Parallel()
	e := setup{"auto", h1, h1}.runPool(t, "servers: ['%s', '%s'], balance: hash, hash_by: 'query:user'", startNamed(t, "a").URL, startNamed(t, "b").URL)
	homes := map[string]bool{}
	for user := range 40 {
		_, first, err := e.get(fmt.Sprint("/x?user=", user))
		check(t, err)
		if _, second, err := e.get(fmt.Sprint("/y?z&user=", user)); string(first) != string(second) {
			t.Errorf("user %d went to %s and %s: %v", user, first, second, err)
		}
		homes[string(first)] = true
	}
	if e.wantShares(t, map[string]int{"a": 2, "b": 2}); len(homes) != 2 {
		t.Errorf("all users went to %v", homes)
	}
}

func TestKillingOneOfThreeServersFailsNoRequest(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		const content = "served whole"
		var servers []*edge
		var urls []string
		for range 3 {
			server := newEdge(t, t.TempDir(), s.engine)
			check(t, os.Mkdir(server.path("public"), 0o700))
			server.write(t, "public/file", content)
			// The address is one that no other test is given once it is free again.
			server.write(t, "edgego.yaml", fmt.Sprintf("sites: {listen: '%s', routes: {static: public}}", privateAddr(t)))
			t.Cleanup(server.kill)
			server.start(t)
			servers, urls = append(servers, server), append(urls, map[bool]protocol{true: h2c, false: h1}[s.multiplexesOrigins()].originURL(server.addr))
		}
		e := s.runPool(t, "servers: ['%s']", strings.Join(urls, "', '"))
		e.keepBusy(t, func(c *session, _ object) error {
			resp, err := c.do(c.ctx, "GET", "/file", nil)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); string(body) != content {
				return fmt.Errorf("got %q: %w", body, err)
			}
			return nil
		}, func(round int) {
			if round == 4 {
				servers[1].kill()
			}
		})
		if dead := e.awaitUp(t, "+-+").Servers[1]; dead.Requests <= dead.Failures {
			t.Errorf("the server was not in use when it died: %+v", dead)
		}
	})
}

// privateAddr returns a free address, on Linux at a loopback address of its own.
func privateAddr(t *testing.T) string {
	addr, err := testrig.FreeAddr()
	check(t, err)
	if runtime.GOOS == "linux" {
		addr = strings.Replace(addr, "127.0.0.1", "127.0.5.1", 1)
	}
	return addr
}

// What an overloaded pool holds, and so its memory and the wait of a request that
// it accepts, is bounded by max_requests and the queue, however many more come.
func TestOverloadIsShed(t *testing.T) {
	const capacity = 4
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		var atOrigin atomic.Int32
		proceed := make(chan struct{})
		origin := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if n := atOrigin.Add(1); n > capacity {
				t.Errorf("the origin has %d requests at once", n)
			}
			select {
			case <-proceed:
			case <-r.Context().Done():
			}
			atOrigin.Add(-1)
		}))
		s.startOrigin(t, origin)
		e := s.runPool(t, "servers: '%s', max_requests: %d, queue: {timeout: 1h}", s.origin.originURL(origin.Listener.Addr().String()), capacity)

		var clients sync.WaitGroup
		defer clients.Wait()
		defer close(proceed)
		answers := make(chan string, 100*capacity)
		send := func(n int) {
			for range n {
				clients.Go(func() {
					resp, err := e.client.Get(e.url("/"))
					if err != nil {
						answers <- err.Error()
						return
					}
					resp.Body.Close()
					answers <- fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Retry-After"))
				})
			}
		}
		expect := func(n int, want string) {
			for range n {
				if got := next(t, answers, want); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
		}
		awaitQueued := func(n int64) {
			e.awaitPool(t, "p", func(p balance.Status) bool { return p.Queued == n && atOrigin.Load() == capacity })
		}
		send(capacity)
		// In each round three times as many come as the origin finishes.
		for range 8 {
			awaitQueued(0)
			send(3 * capacity)
			expect(2*capacity, "503 1")
			awaitQueued(capacity)
			for range capacity {
				proceed <- struct{}{}
			}
			expect(capacity, "200 ")
		}
	})
}
