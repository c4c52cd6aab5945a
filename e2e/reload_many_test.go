package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Each reload changes a rule and replaces a pool, while requests and a stream are under way.
func TestThousandReloads(t *testing.T) {
	const (
		reloads, clients = 1000, 4
		config           = `
access_log: off
pools: {p: {servers: '$ORIGIN', max_idle: 7000}}
sites:
  listen: '127.0.0.1:0'
  rules: if req.Path == "/version" { return Respond(200, "7000") }
  routes: [{proxy: p}, {path: /0/, proxy: p, cache: true}]`
	)
	eachOf(t, []setup{{"uring", h1, h1}}, func(t *testing.T, s setup) {
		var fetches atomic.Int64
		events := make(chan string, 1)
		e := s.configure(t, config, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/events" {
				relayEvents(w, r, events)
				return
			} else if strings.HasPrefix(r.URL.Path, "/0/") {
				fetches.Add(1)
			}
			serveObjects(w, r)
		}).run(t)
		stored := object{0, 5000}
		e.warm(t, stored, "")
		stream, err := e.client.Transport.RoundTrip(surely(http.NewRequestWithContext(t.Context(), "GET", e.url("/events"), nil)))
		check(t, err)
		defer stream.Body.Close()
		lines := bufio.NewScanner(stream.Body)

		var load sync.WaitGroup
		wanted := make(chan object, 2*clients)
		defer load.Wait()
		defer close(wanted)
		for range clients {
			load.Go(func() { e.downloadEach(t, wanted) })
		}
		first := e.read("edgego.yaml")
		for round := 1; round <= reloads && !t.Failed(); round++ {
			version := fmt.Sprint(7000 + round)
			e.write(t, "edgego.yaml", strings.NewReplacer(": 7000", ": "+version, `"7000"`, `"`+version+`"`).Replace(first))
			for range clients / 2 {
				wanted <- stored
				wanted <- object{1, 20_000}
			}
			events <- version
			e.reload(t)
			if _, body, err := e.get("/version"); string(body) != version {
				t.Fatalf("after reload %d the rule answers %q: %v", round, body, err)
			} else if !within(t, "an event", lines.Scan) || lines.Text() != version {
				t.Fatalf("after reload %d the stream has %q: %v", round, lines.Text(), lines.Err())
			}
		}
		if wantContains(t, e.fetch(t, stored, ""), "hit"); fetches.Load() != 1 {
			t.Errorf("the cached object was fetched %d times", fetches.Load())
		}
	})
}

func relayEvents(w http.ResponseWriter, r *http.Request, events <-chan string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for http.NewResponseController(w).Flush() == nil {
		select {
		case event := <-events:
			_, _ = fmt.Fprintln(w, event)
		case <-r.Context().Done():
			return
		}
	}
}

// downloadEach gets objects over one connection, so that no retry hides a failure.
func (e *edge) downloadEach(t *testing.T, objects <-chan object) {
	c := e.connect(t)
	for o := range objects {
		if err := c.download(o); c.gaveUp(err) {
			c = e.connect(t)
		} else if err != nil {
			t.Error(err)
		}
	}
}
