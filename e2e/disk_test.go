package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edgego/internal/buf"
)

func TestSlowReadersOfTheDiskUnderEviction(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		e := s.configure(t, cached+"cache: {memory: 8MiB, max_object: 3MiB, disk: 16MiB}", serveObjects).run(t)
		churn := func(from, count int) {
			for id := from; id < from+count; id++ {
				e.fetch(t, object{id, 512 << 10}, "")
			}
		}
		held, next := map[object]io.ReadCloser{}, 1000
		for id, size := range []int{1 << 10, 40 << 10, 3 << 20} {
			o := object{id, size}
			// Whether it is on the disk alone by now depends on how fast that is.
			for held[o] == nil && next < 2000 {
				o.id += 10
				e.fetch(t, o, "")
				churn(next, 16)
				next += 16
				resp := e.connect(t).ask(t, o.target()) //nolint:bodyclose // verify closes it
				if strings.Contains(resp.Header.Get("Cache-Status"), "detail=disk") {
					held[o] = resp.Body
				} else {
					check(t, o.verify(resp.Body))
				}
			}
		}
		churn(next, 64)
		if len(held) != 3 {
			t.Errorf("only %d responses came from the disk", len(held))
		}
		for o, body := range held {
			check(t, o.verify(body))
		}
	})
}

// history is an origin whose every response is a new version, and what has been purged of those.
type history struct {
	versions atomic.Int64
	purgedTo [120]atomic.Int64 // for each page, the last version that must never be seen again
	fromDisk atomic.Int64
}

func (h *history) content(page int, version int64) object {
	return object{int(version)%(1<<20)*8 + page, [...]int{50, 900, 12_000, 40_000, 150_000}[page%5]}
}

func (h *history) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:])
	if r.Method == "GET" {
		version := h.versions.Add(1)
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Content-Type", "image/png")
		w.Header().Set("Surrogate-Key", fmt.Sprint("tag", page%30))
		w.Header().Set("Version", fmt.Sprint(version))
		_, _ = w.Write(h.content(page, version).bytes())
	}
}

func pathOf(page int) string { return fmt.Sprintf("/%d/%d", page/4, page) }

// send returns nil if the server does not answer in whole, as when it is killed.
func send(e *edge, method, url string, content []byte) (http.Header, []byte) {
	req := surely(http.NewRequest(method, url, bytes.NewReader(content)))
	if req.Host = "example.com"; strings.HasPrefix(url, e.adminURL+"/") {
		req.Header.Set("Authorization", "Bearer "+adminToken)
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return nil, nil
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil, nil
	}
	return resp.Header, body
}

func (h *history) read(t *testing.T, e *edge, page int) (answered bool) {
	purgedTo := h.purgedTo[page].Load()
	header, body := send(e, "GET", e.url(pathOf(page)), nil)
	if header == nil {
		return false
	}
	version, _ := strconv.ParseInt(header.Get("Version"), 10, 64)
	if version <= purgedTo || !bytes.Equal(body, h.content(page, version).bytes()) {
		t.Errorf("page %d is purged up to version %d, and came as %d bytes with %v", page, purgedTo, len(body), header)
	}
	if strings.Contains(header.Get("Cache-Status"), "detail=disk") {
		h.fromDisk.Add(1)
	}
	return true
}

// purge invalidates a page in one of four ways, and notes what the server has acknowledged.
func (h *history) purge(e *edge, page, way int) (answered bool) {
	upTo, url := h.versions.Load(), "http://example.com"+pathOf(page)
	what := [...]struct {
		request map[string][]string
		covers  func(int) bool
	}{
		{nil, func(p int) bool { return p == page }},
		{map[string][]string{"urls": {url}}, func(p int) bool { return p == page }},
		{map[string][]string{"prefixes": {url[:strings.LastIndexByte(url, '/')+1]}}, func(p int) bool { return p/4 == page/4 }},
		{map[string][]string{"tags": {fmt.Sprint("tag", page%30)}}, func(p int) bool { return p%30 == page%30 }},
	}[way]
	var header http.Header
	if what.request == nil {
		header, _ = send(e, "POST", e.url(pathOf(page)), nil)
	} else {
		header, _ = send(e, "POST", e.adminURL+"/v1/purge", surely(json.Marshal(what.request)))
	}
	for p := range h.purgedTo {
		if header != nil && what.covers(p) {
			h.purgedTo[p].Store(upTo)
		}
	}
	return header != nil
}

func TestKillsUnderLoad(t *testing.T) {
	t.Parallel()
	kills := 200
	if buf.Invariants { // which makes each start take ten times as long
		kills = 12
	}
	h, dir, engines := new(history), t.TempDir(), allowedEngines()
	origin := httptest.NewServer(h)
	defer origin.Close()
	for round := 0; round < kills && !t.Failed(); round++ {
		e := newEdge(t, dir, engines[round%len(engines)])
		e.write(t, "edgego.yaml", strings.ReplaceAll(cached, "$ORIGIN", origin.URL)+"cache: {memory: 2MiB, max_object: 256KiB, disk: 16MiB}\naccess_log: off")
		t.Cleanup(e.kill)
		e.start(t)
		var clients sync.WaitGroup
		var reads, purges atomic.Int64
		for client := range 5 {
			random := rand.New(rand.NewPCG(uint64(round), uint64(client)))
			clients.Go(func() {
				for client > 0 && h.read(t, e, random.IntN(len(h.purgedTo))) {
					reads.Add(1)
				}
				for client == 0 && h.purge(e, random.IntN(len(h.purgedTo)), random.IntN(4)) {
					purges.Add(1)
					time.Sleep(4 * time.Millisecond)
				}
			})
		}
		if !eventually(func() bool { return reads.Load() > int64(20+round%10*15) && purges.Load() > 0 }) {
			t.Errorf("the load stopped after %d reads and %d purges:\n%s", reads.Load(), purges.Load(), e.read("stderr.log"))
		}
		e.kill()
		clients.Wait()
		if log := e.read("stderr.log"); strings.Contains(log, "DATA RACE") || strings.Contains(log, "disk cache") {
			t.Error(log)
		}
	}
	if t.Logf("%d fetches, %d hits on the disk", h.versions.Load(), h.fromDisk.Load()); h.fromDisk.Load() < int64(kills) {
		t.Error("too few responses came from the disk")
	}
}
