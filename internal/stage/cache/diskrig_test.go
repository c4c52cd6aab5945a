package cache

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"edgego/internal/clock"
	"edgego/internal/diskcache"
	"edgego/internal/diskcache/crashtest"
	"edgego/internal/msg"
	"edgego/internal/store"
	"edgego/internal/wire/http1"
)

// world is a cache with a disk, which may be restarted, before an origin that
// makes a new version for each fetch. It checks every response against the purges.
type world struct {
	*testing.T
	random *rand.Rand
	limit  int64
	folder *crashtest.Folder
	tier   *diskcache.Tier
	stage  *Stage

	versions    []*version
	fetches     int
	skipped     int64
	duringFetch func()
}

// thing is what a request asks for.
type thing struct {
	host, path, suffix, language string
	size                         int
}

func (th thing) url() string { return th.host + th.path }

type version struct {
	thing
	number      int
	tag         string
	gone, stale bool
}

func (v *version) body() []byte {
	line := fmt.Sprintln(v.number, v.thing)
	return []byte(strings.Repeat(line, v.size/len(line)+1)[:v.size])
}

func newWorld(t *testing.T, seed uint64, limit int64) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), limit: limit, folder: crashtest.New(t)}
	w.start()
	t.Cleanup(func() {
		w.stop()
		w.folder.Discard()
	})
	return w
}

func (w *world) start() {
	s, err := store.New(memory, maxObject)
	if err == nil {
		w.tier, err = diskcache.Open(w.folder, diskcache.Options{Limit: w.limit, Memory: s, Log: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		w.Fatal(err)
	}
	c := New(s, func(_ *msg.Request, e *msg.Error) { w.Error(e) })
	c.UseDisk(w.tier)
	w.skipped = 0
	w.stage = c.Stage("origin", defaults, nil)
	w.stage.Site = "our site"
	w.stage.Compresses = true
}

func (w *world) stop() {
	w.stage.Close()
	_ = w.tier.Close()
	w.stage.store.Close()
}

func (w *world) restart() {
	w.stop()
	w.start()
}

// crash keeps the disk as it is now, less a share of what was not synced.
func (w *world) crash(loss float64) {
	old := w.folder
	w.folder = old.Crash(w.random, loss)
	w.restart()
	old.Discard()
}

// settle waits until all that is queued has been written.
func (w *world) settle() {
	for w.stage.saver.queued.Load() > 0 {
		time.Sleep(time.Millisecond)
	}
	if w.stage.Skipped() > w.skipped {
		w.skipped = w.stage.Skipped()
		w.stage.saver.behind.Store(true)
		w.stage.catchUp()
	}
	w.tier.Flush()
}

func (w *world) answer(th thing, req *msg.Request) (*msg.Response, error) {
	w.fetches++
	v, resp := &version{thing: th, number: len(w.versions), tag: fmt.Sprint("tag", w.random.IntN(6))}, &msg.Response{Status: 200}
	if _, err := fmt.Sscanf(string(req.Header.Get(msg.IfNoneMatch)), `"%d`, &v.number); err == nil && w.random.IntN(2) == 0 {
		v, resp.Status = w.versions[v.number], 304
		v.stale = false
	} else {
		v.number, w.versions = len(w.versions), append(w.versions, v)
		resp.Body = msg.Body{Length: int64(v.size), Bytes: v.body()}
	}
	parseFields(&resp.Header, []string{
		"Cache-Control: max-age=3600", "Content-Type: text/plain", "Surrogate-Key: " + v.tag, fmt.Sprintf(`ETag: "%d"`, v.number),
	})
	if th.language != "" {
		parseFields(&resp.Header, []string{"Vary: Accept-Language"})
	}
	if w.duringFetch != nil {
		w.duringFetch()
	}
	return resp, nil
}

// get returns what the cache did.
func (w *world) get(th thing, fields ...string) msg.CacheResult {
	w.Helper()
	req := newRequest("GET", append(fields, "Accept-Language: "+th.language)...)
	req.Authority, req.Target, req.KeySuffix = []byte(th.host), []byte(th.path), []byte(th.suffix)
	w.stage.next = msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) { return w.answer(th, req) })
	gone := map[int]bool{}
	for _, v := range w.versions {
		if v.thing == th && v.gone {
			gone[v.number] = true
		}
	}
	before := w.fetches
	resp, failure := msg.Run(w.stage, req)
	defer req.Finish(msg.Outcome{})
	defer resp.Body.Release()
	http1.Unpack(resp)
	var number int
	if _, err := fmt.Sscanf(string(resp.Header.Get(msg.ETag)), `"%d`, &number); err != nil || failure != nil {
		w.Fatalf("%v: got %d, %v, %v", th, resp.Status, failure, err)
	}
	v := w.versions[number]
	want := v.body()
	if resp.Status == 206 {
		want = want[1:3]
	}
	switch {
	case v.thing != th || resp.Status != 304 && !bytes.Equal(w.read(resp), want):
		w.Fatalf("%v: got the wrong bytes, as version %d of %v; %+v", th, number, v.thing, req.Cache)
	case gone[number], v.stale && w.fetches == before:
		w.Fatalf("got the purged %+v; %+v", *v, req.Cache)
	}
	return req.Cache
}

type gathering struct{ bytes.Buffer }

func (g *gathering) Data(p []byte, _ bool) error {
	_, err := g.Write(p)
	return err
}

func (w *world) read(resp *msg.Response) []byte {
	var sent gathering
	_, _, err := resp.Body.CopyTo(&sent)
	body := sent.Bytes()
	if err == nil && resp.Header.Has(msg.ContentEncoding) {
		var plain io.Reader
		if plain, err = gzip.NewReader(&sent); err == nil {
			body, err = io.ReadAll(plain)
		}
	}
	if err != nil {
		w.Fatal(err)
	}
	return body
}

// purge returns the cache's error. The purge counts either way.
func (w *world) purge(p Purge) error {
	for _, v := range w.versions {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(v.url(), prefix) }
		if p.All || slices.Contains(p.URLs, v.url()) || slices.ContainsFunc(p.Prefixes, hasPrefix) || slices.Contains(p.Hosts, v.host) ||
			slices.Contains(p.Tags, v.tag) && p.Site != "another site" {
			v.stale, v.gone = true, v.gone || !p.Soft
		}
	}
	return w.stage.Purge(p)
}

func (w *world) mustPurge(p Purge) {
	w.Helper()
	if err := w.purge(p); err != nil {
		w.Fatal(err)
	}
}

// post invalidates a URL as a write to the origin does.
func (w *world) post(th thing) {
	for _, v := range w.versions {
		v.gone = v.gone || v.url() == th.url()
	}
	req := &msg.Request{Method: "POST", Authority: []byte(th.host), Target: []byte(th.path), Start: clock.Now()}
	w.stage.next = msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) { return req.Respond(204), nil })
	if _, err := w.stage.Serve(req); err != nil {
		w.Fatal(err)
	}
}

// thingOf returns small and large things, with variants and suffixes.
func thingOf(n int) thing {
	path := n / 2
	th := thing{host: fmt.Sprint("host", path%2), path: fmt.Sprint("/", path%7, "/", path), size: [...]int{10, 700, 9000, 33_000, 70_000, 300_000}[path%6]}
	if path%5 < 2 {
		th.language = fmt.Sprint(n % 2)
	} else if path%5 == 2 || n%2 == 1 {
		th.suffix = fmt.Sprint("slice", n%2)
	}
	return th
}
