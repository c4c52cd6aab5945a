package static

import (
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edgego/internal/msg"
)

func TestChangesShowWithinASecond(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		s := newSite(t, nil)
		s.want(404, anything, "/f.txt")
		tags := map[string]bool{}
		// All versions have the same size and time, as after "cp -p".
		install := func(name, letter string) {
			s.write(name, strings.Repeat(letter, size))
			s.date(name, time.Unix(1e9, 0))
			s.must(os.Rename(s.path(name), s.path("f.txt")))
			s.wait()
			tag := s.want(200, strings.Repeat(letter, size), "/f.txt").Get("ETag")
			if s.want(200, strings.Repeat(letter, size), "/f.txt", browser); tags[tag] {
				t.Errorf("version %s has an earlier one's tag", letter)
			}
			tags[tag] = true
		}
		install("f.txt", "a")
		install("f.txt", "b")
		install("next", "c")
		s.must(os.Remove(s.path("f.txt")))
		s.wait()
		s.want(404, anything, "/f.txt")
	})
}

// A file that has been confirmed in a quiet folder is checked in a quicker way from then on.
func TestQuickConfirmationMissesNothing(t *testing.T) {
	for _, c := range []struct {
		name, want      string
		prepare, change func(*site)
	}{
		{"written", "new", nil, func(s *site) { s.write("a/b/f", "new") }},
		{"sibling added", "gz", nil, func(s *site) { s.write("a/b/f.gz", "gz") }},
		{"empty sibling filled", "gz", func(s *site) { s.write("a/b/f.gz", "") }, func(s *site) { s.write("a/b/f.gz", "gz") }},
		{"sibling written", "GZ", func(s *site) { s.write("a/b/f.gz", "gz") }, func(s *site) { s.write("a/b/f.gz", "GZ") }},
		{"moved out", "404", nil, func(s *site) {
			s.must(os.Rename(s.path("a"), s.path("../a")))
			_ = os.Symlink("../a", s.path("a")) // where links can be made
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, map[string]string{"a/b/f": "old"})
			if c.prepare != nil {
				c.prepare(s)
			}
			for range 3 {
				s.want(200, anything, "/a/b/f", browser)
				s.wait()
			}
			c.change(s)
			s.wait()
			if got := s.do("GET", "/a/b/f", browser).body; !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEqualFilesShareATag(t *testing.T) {
	for _, size := range []int{10, maxHeld + 1} {
		files := map[string]string{"f": noise(size)}
		here, there := newSite(t, files), newSite(t, files)
		there.want(304, "", "/f", "If-None-Match: "+here.do("GET", "/f").Get("ETag"))
	}
}

func TestOpenFileIsNeverSentUnderAnOldTag(t *testing.T) {
	s := newSite(t, map[string]string{"f.txt": prose(maxHeld + 1), "g.txt": prose(maxHeld + 1)})
	for name, accept := range map[string]string{"f.txt": "Accept-Encoding: identity", "g.txt": browser} {
		old := s.do("GET", "/"+name).Get("ETag")
		s.write(name, "new"+prose(maxHeld))
		if r := s.want(200, "new"+prose(maxHeld), "/"+name, accept); strings.HasPrefix(r.Get("ETag"), strings.TrimSuffix(old, `"`)) {
			t.Errorf("%s has new bytes under the old tag", name)
		}
	}
}

func TestTruncationBreaksOneResponse(t *testing.T) {
	s := newSite(t, map[string]string{"f": noise(4 * maxHeld)})
	for _, ranges := range []string{"Range: none", "Range: bytes=0-9,-9"} {
		s.write("f", noise(4*maxHeld))
		s.wait()
		req := s.request("GET", "/f", ranges)
		resp, _ := msg.Run(&s.router, req)
		s.must(os.Truncate(s.path("f"), 10))
		if r := receive(req, resp); !errors.Is(r.broken, msg.ErrTruncated) {
			t.Errorf("%s: the response ended with %v", ranges, r.broken)
		}
		s.want(200, noise(10), "/f")
	}
}

// keepWriting calls write over and over, until the function that it returns is called.
func keepWriting(write func(n int)) (stop func()) {
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 0; !stopped.Load(); n++ {
			write(n)
		}
	})
	return func() {
		stopped.Store(true)
		writer.Wait()
	}
}

func TestTornFileIsNeverKept(t *testing.T) {
	s := newSite(t, map[string]string{"f": strings.Repeat("a", maxHeld)})
	w, err := os.OpenFile(s.path("f"), os.O_WRONLY, 0)
	s.must(err)
	defer w.Close()
	for range 3 {
		stop := keepWriting(func(n int) { _, _ = w.WriteAt([]byte(strings.Repeat(string(rune('a'+n%26)), maxHeld)), 0) })
		s.do("GET", "/f")
		stop()
		if r := s.want(200, anything, "/f"); r.body != strings.Repeat(r.body[:1], maxHeld) {
			t.Fatal("two versions are mixed")
		}
		s.wait()
	}
}

func TestGrowingFileIsServed(t *testing.T) {
	for _, size := range []int{21, 21 * maxHeld} {
		s := newSite(t, map[string]string{"a.log": prose(size)})
		w, err := os.OpenFile(s.path("a.log"), os.O_WRONLY|os.O_APPEND, 0)
		s.must(err)
		stop := keepWriting(func(int) {
			_, _ = w.WriteString(prose(21))
			time.Sleep(time.Millisecond)
		})
		got := s.decoded(s.want(200, anything, "/a.log", browser))
		stop()
		if s.must(w.Close()); len(got) < size || got != prose(len(got)) {
			t.Errorf("got %d bytes that the file never had", len(got))
		}
	}
}
