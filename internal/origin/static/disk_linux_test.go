package static

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"edgego/internal/disk"
	"edgego/internal/msg"
)

func TestColdFileIsReadOffTheLoop(t *testing.T) {
	content := noise(8 << 20)
	s := newSite(t, map[string]string{"film": content})
	s.do("HEAD", "/film")
	f, err := os.Open(s.path("film"))
	s.must(err)
	defer f.Close()
	s.must(f.Sync())
	evict := func() { s.must(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)) }
	if evict(); disk.Resident(f, 7<<20, 1<<20) && os.Getenv("CI") != "true" {
		t.Skip("this file system keeps its files in memory")
	}
	for _, cold := range []bool{true, false} {
		s.detaches.Store(0)
		req := s.request("GET", "/film", "Range: bytes=5-4000004")
		resp, _ := msg.Run(&s.router, req)
		if streamed, detached := resp.Body.Stream != nil, s.detaches.Load() > 0; streamed != cold || detached != cold {
			t.Errorf("cold %v: streamed %v, detached %v", cold, streamed, detached)
		}
		if r := receive(req, resp); r.body != content[5:4000005] {
			t.Errorf("cold %v: got %d other bytes, %v", cold, len(r.body), r.broken)
		}
	}
}

func TestUnreadableFileIsForbidden(t *testing.T) {
	s := newSite(t, map[string]string{"closed": "x", "a.txt": "a"})
	s.write("a.txt.gz", "gz")
	s.must(os.Chmod(s.path("closed"), 0))
	s.must(os.Chmod(s.path("a.txt.gz"), 0))
	runtime.LockOSThread() // for good: the thread gives up root's rights, and ends with the test
	s.must(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
	s.want(403, "403 Forbidden\n", "/closed")
	s.want(200, "a", "/a.txt", browser)
}
