package static

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"edgego/internal/buf"
	"edgego/internal/config"
	"edgego/internal/msg"
)

// hit returns a function that serves a GET as a front does, with one Request.
func (s *site) hit(fields ...string) func(target []byte) {
	model, req := s.request("GET", "/", fields...), new(msg.Request)
	return func(target []byte) {
		req.Method, req.Target, req.Start, req.Worker = "GET", target, s.now, s
		req.Header.Assign(&model.Header)
		resp, err := s.origin.Serve(req)
		if err != nil || resp.Status != 200 && resp.Status != 206 && resp.Status != 304 {
			s.Fatal(resp, err)
		}
		resp.Body.Release()
		req.Finish(msg.Outcome{})
	}
}

func TestHitsNeitherAllocateNorDetach(t *testing.T) {
	s := newSite(t, map[string]string{"a b/index.html": prose(1000), "app.js": prose(1000), "large.bin": noise(2 * maxHeld)},
		func(r *config.Route) { r.Static.Fallback = []string{"/none", "/app.js"} })
	for _, field := range []string{browser, "If-None-Match: *", "Range: bytes=1-2"} {
		for _, target := range []string{"/app.js?v=1", "/a%20b/", "/users/7", "/large.bin"} {
			hit, target := s.hit(field), []byte(target)
			hit(target)
			s.detaches.Store(0)
			if n := testing.AllocsPerRun(100, func() { hit(target) }); n > 0 && !buf.Invariants && !windows || s.detaches.Load() > 0 {
				t.Errorf("%s, %s: %v allocations, %d detaches", target, field, n, s.detaches.Load())
			}
		}
	}
}

func TestOnlyAFileInUseIsConfirmedOnTheLoop(t *testing.T) {
	s := newSite(t, map[string]string{"a": "a"})
	for i, step := range []struct {
		after    time.Duration
		detaches int64
	}{{0, 1}, {time.Second, 1}, {time.Hour, 2}} {
		s.now = s.now.Add(step.after)
		if s.want(200, "a", "/a"); s.detaches.Load() != step.detaches {
			t.Errorf("step %d: %d detaches", i, s.detaches.Load())
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	const limit = 256 << 10
	s := newSite(t, nil)
	s.cache.files.SetMaximum(limit)
	for i := range 2000 {
		s.want(404, anything, fmt.Sprint("/missing/", i))
	}
	if n := s.cache.files.EstimatedSize(); n != 0 {
		t.Errorf("missing files take %d entries", n)
	}
	content := fmt.Sprintf("%x", noise(maxHeld/2))
	for i := range 20 {
		s.write(fmt.Sprint(i, ".txt"), content)
	}
	for i := range 20 {
		s.want(200, content, fmt.Sprintf("/%d.txt", i), browser)
	}
	s.cache.files.CleanUp()
	held := 0
	for f := range s.cache.files.Values() {
		held += int(f.weight())
	}
	if held == 0 || held > limit || int64(held) != s.weight.Load() {
		t.Errorf("%d bytes are held, and %d reported", held, s.weight.Load())
	}
}

func TestOpenFilesAreBoundedAndOutliveEviction(t *testing.T) {
	const limit, files = 4, 16
	s, content := newSite(t, nil), noise(maxHeld+1)
	s.cache.descriptors.SetMaximum(limit)
	for i := range files {
		s.write(fmt.Sprint(i), content)
	}
	var opened sync.Map
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for i := range 10 * files {
				req := s.request("GET", fmt.Sprint("/", i%files))
				resp, _ := msg.Run(&s.router, req)
				opened.Store(resp.Body.Owner, true)
				if s.cache.descriptors.CleanUp(); receive(req, resp).body != content {
					t.Error("a file was closed while it was being sent")
				}
				s.want(412, anything, string(req.Target), `If-Match: "other"`)
			}
		})
	}
	clients.Wait()
	settlesAt := func(most int) {
		t.Helper()
		for deadline, open := time.Now().Add(10*time.Second), most+1; open > most; time.Sleep(time.Millisecond) {
			open = 0
			for d := range opened.Range {
				if _, err := d.(*descriptor).file.Stat(); !errors.Is(err, os.ErrClosed) {
					open++
				}
			}
			if time.Now().After(deadline) {
				t.Fatalf("%d files are open, want at most %d", open, most)
			}
		}
	}
	s.cache.descriptors.CleanUp()
	settlesAt(limit)
	s.cache.Close()
	settlesAt(0)
}

func BenchmarkHit(b *testing.B) {
	for name, size := range map[string]int{"held": 1024, "open": maxHeld + 1} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, nil)
			s.cache.descriptors.SetMaximum(2000)
			var targets [][]byte
			for i := range 1000 {
				s.write(fmt.Sprintf("assets/%d.bin", i), noise(size))
				targets = append(targets, fmt.Appendf(nil, "/assets/%d.bin", i))
			}
			hit := s.hit(browser)
			for _, target := range targets {
				hit(target)
			}
			for i := 0; b.Loop(); i++ {
				hit(targets[i%len(targets)])
			}
		})
	}
}

func BenchmarkConfirm(b *testing.B) {
	s := newSite(b, map[string]string{"assets/app.js": "a"})
	f, err := s.origin.find(s.request("GET", "/"), []byte("assets/app.js"))
	for s.must(err); b.Loop(); {
		s.origin.confirmAtOnce(f, s.now)
	}
}

// On Windows, files of one size that were made and written together have one stamp.
func TestNamesWithOneStampShareNoDescriptor(t *testing.T) {
	s := newSite(t, map[string]string{"a": noise(maxHeld + 1)})
	s.must(os.Link(s.path("a"), s.path("b")))
	opened := func(target string) *os.File {
		resp, _ := msg.Run(&s.router, s.request("HEAD", target))
		defer resp.Body.Release()
		return resp.Body.File
	}
	if opened("/a") == opened("/b") {
		t.Error("one file was taken for the other")
	}
}

func TestAFormThatWouldNotStayIsNotMadeAgain(t *testing.T) {
	content := fmt.Sprintf("%x", noise(256<<10))
	s := newSite(t, map[string]string{"a.txt": content})
	s.cache.files.SetMaximum(128 << 10)
	s.want(200, content, "/a.txt", browser)
	s.cache.files.CleanUp()
	s.detaches.Store(0)
	if s.want(200, content, "/a.txt", browser); s.detaches.Load() > 0 {
		t.Error("the file was loaded again")
	}
}
