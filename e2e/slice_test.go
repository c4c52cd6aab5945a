package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestSeekFetchesOnlyItsSlices(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		o, f := new(studio), film{size: 10 << 30}
		e, target := s.configure(t, sliced, o.serve).run(t), fmt.Sprint("/", f.size)
		const middle, last = 100_000, 10<<30/sliceSize - 1
		e.watch(t, f, "", middle*sliceSize+5, middle*sliceSize+7)
		e.settle(t, 1)
		hit := e.watch(t, f, "", middle*sliceSize, (middle+1)*sliceSize, "Accept-Encoding: gzip", "If-Range: "+f.tag())
		wantContains(t, hit.header.Get("Cache-Status"), "hit")
		o.wants(t, slicesAsked(middle)...)

		e.watch(t, f, "", middle*sliceSize-1, (middle+1)*sliceSize+1)
		o.wants(t, slicesAsked(middle-1, middle+1)...)

		e.view("GET", target, "Range: bytes=-10").is(t, 206, f.bytes(f.size-10, f.size))
		o.wants(t, slicesAsked(0, last)...)
		e.settle(t, 5)

		head := e.view("HEAD", target).is(t, 200, nil).header
		if head.Get("Content-Length") != fmt.Sprint(f.size) || head.Get("Content-Range") != "" || head.Get("Accept-Ranges") != "bytes" {
			t.Errorf("HEAD got %v", head)
		}
		e.view("GET", target, "If-None-Match: "+f.tag(), "Range: bytes=7000000-").is(t, 304, nil)
		beyond := e.view("GET", target, fmt.Sprintf("Range: bytes=%d-", 2*f.size)).is(t, 416, nil)
		wantContains(t, beyond.header.Get("Content-Range"), fmt.Sprint("bytes */", f.size))
		o.wants(t)

		ranges := [][2]int64{{f.size - 5, f.size}, {middle*sliceSize - 3, middle*sliceSize + 3}, {10, 20}, {30, 40}}
		field := "Range: bytes="
		for _, r := range ranges {
			field += fmt.Sprintf("%d-%d,", r[0], r[1]-1)
		}
		several := e.view("GET", target, field)
		_, params, err := mime.ParseMediaType(several.header.Get("Content-Type"))
		check(t, err)
		parts := multipart.NewReader(bytes.NewReader(several.body), params["boundary"])
		for _, r := range ranges {
			if got := surely(io.ReadAll(surely(parts.NextPart()))); !bytes.Equal(got, f.bytes(r[0], r[1])) || several.err != nil {
				t.Errorf("the part %v differs: %v", r, several.err)
			}
		}
		o.wants(t)
	})
}

// Whatever the origin can do, and whatever is cached, clients get the bytes that they ask for.
func TestSlicedRoutesAnswerRightly(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		o, random := new(studio), rand.New(rand.NewPCG(4, 4))
		e := s.configure(t, sliced+"cache: {memory: 8MiB, max_object: 200KiB}", o.serve).run(t)
		for _, query := range []string{"", "?dated", "?weak", "?rangeless", "?refusing", "?capped", "?text", "?private", "?no-cache"} {
			for _, size := range []int64{0, 300, sliceSize, sliceSize + 1, 2 * sliceSize, 4*sliceSize + 9} {
				f, target := film{size: size}, fmt.Sprint("/", size, query)
				for range 5 {
					start := random.Int64N(size + 1)
					switch end := start + random.Int64N(size-start+1); {
					case start == end, random.IntN(5) == 0:
						e.view("GET", target).is(t, 200, f.bytes(0, size))
					case random.IntN(5) == 0:
						e.view("GET", target, "Range: "+byteRange(start, end), `If-Range: "other"`).is(t, 200, f.bytes(0, size))
					case query == "?rangeless" && size > 200<<10: // too large to store, so the origin has its way
						e.view("GET", target, "Range: "+byteRange(start, end)).is(t, 200, f.bytes(0, size))
					default:
						e.watch(t, f, query, start, end)
					}
				}
				wantContains(t, e.view("HEAD", target).is(t, 200, nil).header.Get("Content-Length"), fmt.Sprint(size))
				if t.Failed() {
					t.Fatal("that was for", target)
				}
			}
		}
		e.view("GET", "/missing", "Range: bytes=9000000-").is(t, 404, []byte("404 page not found\n"))
	})
}

func TestWhatIsNotSliced(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		o, small, large := new(studio), film{size: 1000}, film{size: 5 * sliceSize}
		e := configure(t, engine, sliced+"cache: {max_object: 256KiB}", o.serve).run(t)
		e.view("GET", "/1000").is(t, 200, small.bytes(0, 1000))
		e.settle(t, 1)
		e.watch(t, small, "", 5, 10)
		o.wants(t, slicesAsked(0)...)

		// After one try, an object that nobody may share comes in one piece, or as the client asks.
		whole := e.view("GET", fmt.Sprint("/", large.size, "?private")).is(t, 200, large.bytes(0, large.size))
		wantContains(t, whole.header.Get("Cache-Status"), "detail=private")
		e.watch(t, large, "?private", 5, 10)
		o.wants(t, slicesAsked(0)[0], "", "bytes=5-9")

		// Text is compressed, whether it is stored whole or is too large for that.
		for f, asked := range map[film][]string{{size: 2 * sliceSize}: {slicesAsked(0)[0], ""}, large: slicesAsked(0, 1, 2, 3, 4)} {
			v := e.view("GET", fmt.Sprint("/", f.size, "?text"), "Accept-Encoding: gzip")
			if v.header.Get("Content-Encoding") == "gzip" {
				v.body = surely(io.ReadAll(surely(gzip.NewReader(bytes.NewReader(v.body)))))
			} else if f == large { // a stored form of noise does not pay
				t.Errorf("not compressed: %v", v.header)
			}
			v.is(t, 200, f.bytes(0, f.size))
			o.wants(t, asked...)
		}
	})
}

func TestSlicesOfTwoVersionsNeverMix(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		o := new(studio)
		e, size := s.configure(t, sliced, o.serve).run(t), int64(6*sliceSize)
		for _, query := range []string{"", "?dated"} {
			// outdate has the slice at start of another film fetched, and then changes that film.
			outdate := func(start int64) (old, current film, target string) {
				size++
				old, target = film{o.version, size}, fmt.Sprint("/", size, query)
				e.watch(t, old, query, start, start+10)
				eventually(func() bool {
					return e.view("GET", target, "Range: "+byteRange(start, start+10), "Cache-Control: only-if-cached").status == 206
				})
				o.change(func() { o.version++ })
				return old, film{o.version, size}, target
			}

			// A response that has begun with old bytes breaks off, and the next is new.
			old, f, target := outdate(0)
			if v := e.view("GET", target); v.err == nil || !bytes.HasPrefix(old.bytes(0, sliceSize), v.body) {
				t.Errorf("got %d bytes and %v, want at most the old first slice and an error", len(v.body), v.err)
			}
			e.await(t, "stdout.log", "changed between two slices")
			e.view("GET", target).is(t, 200, f.bytes(0, size))

			// One that has begun with new bytes gets past an old slice.
			_, f, target = outdate(3 * sliceSize)
			e.view("GET", target).is(t, 200, f.bytes(0, size))

			// A seek that finds a new version takes the old one out of the cache.
			_, f, _ = outdate(0)
			e.watch(t, f, query, 4*sliceSize, 4*sliceSize+10)
			e.watch(t, f, query, 0, 10)

			// So does a POST.
			_, f, target = outdate(3 * sliceSize)
			e.view("POST", target)
			e.watch(t, f, query, 3*sliceSize, 3*sliceSize+10)
		}
	})
}

func TestOriginFailsBetweenSlices(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		o, f := new(studio), film{size: 4 * sliceSize}
		e, target := configure(t, engine, sliced, o.serve).run(t), fmt.Sprint("/", f.size)
		e.watch(t, f, "", 0, 10)
		e.settle(t, 1)
		for _, status := range []int{503, 403, 404} {
			o.change(func() {
				o.before = func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(status); return true }
			})
			e.watch(t, f, "", 0, 10) // the failures so far have left it alone
			if v := e.view("GET", target); v.err == nil {
				t.Errorf("a response ended well after a %d", status)
			}
			e.view("GET", target, "Range: bytes=200000-").is(t, status, nil)
		}
		e.view("GET", target, "Range: bytes=0-9").is(t, 404, nil)
	})
}

func TestViewersShareSlicesAndReadAhead(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		f, gate := film{size: 8 * sliceSize}, make(chan struct{})
		o := &studio{before: func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") == slicesAsked(1)[0] {
				pass(t, gate)
			}
			return false
		}}
		e := s.configure(t, sliced, o.serve).run(t)
		var viewers sync.WaitGroup
		for range 10 {
			viewers.Go(func() { e.view("GET", fmt.Sprint("/", f.size)).is(t, 200, f.bytes(0, f.size)) })
		}
		if !eventually(func() bool { return slices.Contains(o.requests(), slicesAsked(2)[0]) }) || len(o.requests()) > 3 {
			t.Errorf("while the second slice is awaited, the origin has %q", o.requests())
		}
		close(gate)
		viewers.Wait()
		o.wants(t, slicesAsked(0, 1, 2, 3, 4, 5, 6, 7)...)
	})
}

func TestViewerHangsUp(t *testing.T) {
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		var waiting atomic.Int32
		o := &studio{before: func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") == slicesAsked(0)[0] {
				return false
			}
			waiting.Add(1)
			defer waiting.Add(-1)
			<-r.Context().Done()
			return true
		}}
		e := s.configure(t, sliced, o.serve).run(t)
		e.watch(t, film{size: 10 << 30}, "", 0, 10)
		e.settle(t, 1)
		viewer := e.connect(t)
		viewer.ask(t, fmt.Sprint("/", 10<<30)) //nolint:bodyclose // it goes with its connection
		eventually(func() bool { return waiting.Load() > 0 })
		viewer.hangUp()
		e.await(t, "stdout.log", "the client closed the connection")
		if !eventually(func() bool { return waiting.Load() == 0 }) {
			t.Error("the origin's request outlives its only viewer")
		}
		o.wants(t, slicesAsked(0, 1)...)
	})
}

func TestObjectLargerThanTheCache(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		o, f := new(studio), film{size: 300 * sliceSize}
		e := configure(t, engine, sliced+"cache: {memory: 4MiB, disk: 64MiB}", o.serve).run(t)
		for range 2 {
			e.view("GET", fmt.Sprint("/", f.size)).is(t, 200, f.bytes(0, f.size))
		}
	})
}

func TestPurgeCoversSlicesAndKeys(t *testing.T) {
	t.Parallel()
	const config = "sites: {listen: '127.0.0.1:0', routes: {proxy: '$ORIGIN', cache: {slice: 64KiB, key: {headers: X-Tenant, drop_query: utm}}}}"
	o, f := new(studio), film{size: 4 * sliceSize}
	e := configure(t, "std", config, o.serve).run(t)
	url := e.url(fmt.Sprint("/", f.size))
	for _, what := range []string{`{"urls": ["` + url + `"]}`, `{"urls": ["` + url + `?utm=1"]}`, `{"tags": ["films"]}`, ""} {
		for _, tenant := range []string{"X-Tenant: a", "X-Tenant: b"} {
			e.watch(t, f, "?utm=2", 2*sliceSize, 3*sliceSize, tenant)
		}
		if f.version++; what != "" {
			o.change(func() { o.version++ })
			req := surely(http.NewRequest("POST", e.adminURL+"/v1/purge", strings.NewReader(what)))
			req.Header.Set("Authorization", "Bearer "+adminToken)
			check(t, surely(e.client.Do(req)).Body.Close()) //nolint:bodyclose // it is closed
		}
	}
}

// While the file keeps changing and slices are evicted, a response may break off,
// but each byte is of the version that its ETag names.
func TestViewersOfAChangingFile(t *testing.T) {
	const size = 40*sliceSize + 7
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		o, target := new(studio), fmt.Sprint("/", size)
		e := s.configure(t, sliced+"cache: {memory: 2MiB}", o.serve).run(t)
		var viewers sync.WaitGroup
		var whole atomic.Int32
		for seed := range uint64(6) {
			viewers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 15 {
					if random.IntN(10) == 0 {
						o.change(func() { o.version++ })
					}
					f, start := film{size: size}, random.Int64N(size)
					end := min(start+1+random.Int64N(6*sliceSize), size)
					v := e.view("GET", target, "Range: "+byteRange(start, end))
					if _, err := fmt.Sscanf(v.header.Get("ETag"), `"v%d"`, &f.version); err != nil {
						continue // it broke before its head
					} else if !bytes.HasPrefix(f.bytes(start, end), v.body) || v.err == nil && int64(len(v.body)) != end-start {
						t.Errorf("%s of %s: got %d bytes that differ (%v)", byteRange(start, end), f.tag(), len(v.body), v.err)
					} else if v.err == nil {
						whole.Add(1)
					}
				}
			})
		}
		if viewers.Wait(); whole.Load() == 0 {
			t.Error("no response was whole")
		}
	})
}
