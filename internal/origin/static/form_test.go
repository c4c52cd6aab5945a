package static

import (
	"os"
	"sync"
	"testing"
	"time"

	"edgego/internal/config"
	"edgego/internal/encoding"
	"edgego/internal/msg"
)

const browser = "Accept-Encoding: gzip, deflate, br, zstd"

func TestEachFormHasItsOwnTag(t *testing.T) {
	for _, size := range []int{encoding.MinSize, 4 * maxHeld} {
		content := prose(size)
		s := newSite(t, map[string]string{"a.js": content})
		seen := map[string]bool{}
		for accepted, coding := range map[string]string{"identity": "", "gzip, br, zstd": "zstd", "gzip;q=0.5, br": "br", "gzip": "gzip"} {
			accept := "Accept-Encoding: " + accepted
			r := s.want(200, content, "/a.js", accept)
			s.has(r, "Content-Encoding: "+coding, "Vary: Accept-Encoding", "Content-Type: "+script)
			for other := range seen {
				s.want(200, content, "/a.js", accept, "If-None-Match: "+other)
			}
			tag := r.Get("ETag")
			seen[tag] = true
			s.has(s.want(304, "", "/a.js", accept, "If-None-Match: "+tag), "ETag: "+tag, "Vary: Accept-Encoding")
			if rest := s.want(206, anything, "/a.js", accept, "Range: bytes=9-", "If-Range: "+tag); rest.body != r.body[9:] {
				t.Errorf("%s: a download resumes with other bytes", accepted)
			}
		}
		s.has(s.want(206, content[:5], "/a.js", browser, "Range: bytes=0-4"), "Content-Encoding:")
		s.has(s.want(200, content, "/a.js", browser, "Cache-Control: no-transform"), "Content-Encoding:")
	}
}

func TestWhatIsLeftPlain(t *testing.T) {
	files := map[string]string{"short.txt": prose(encoding.MinSize - 1), "a.png": prose(1000), "huge.txt": prose(maxRead + 1),
		"noise.txt": noise(1000), "a.txt": prose(1000)}
	s := newSite(t, files)
	plain := func(name, vary string) {
		t.Helper()
		s.has(s.want(200, files[name], "/"+name, browser), "Content-Encoding:", "Vary:"+vary, "ETag:"+s.do("HEAD", "/"+name).Get("ETag"))
	}
	plain("short.txt", "")
	plain("a.png", "")
	plain("huge.txt", "")
	plain("noise.txt", "Accept-Encoding")
	s.has(s.want(200, files["a.txt"], "/a.txt", browser), "Content-Encoding: zstd")
	s.configure(func(r *config.Route) { r.Compress = false })
	plain("a.txt", "")
	s.configure(func(r *config.Route) { r.Static.CacheControl = "no-transform" })
	plain("a.txt", "")
}

func TestCompressedOnceEvenAcrossAReload(t *testing.T) {
	s := newSite(t, map[string]string{"a.js": prose(2 << 20)})
	var forms sync.Map
	var clients sync.WaitGroup
	fetch := func() {
		resp, _ := msg.Run(&s.router, s.request("GET", "/a.js", browser))
		forms.Store(&resp.Body.Bytes[0], true)
	}
	for range 16 {
		clients.Go(fetch)
	}
	clients.Wait()
	s.configure()
	s.wait()
	fetch()
	count := 0
	for range forms.Range {
		count++
	}
	if count != 1 {
		t.Errorf("%d forms were made", count)
	}
}

func TestSiblings(t *testing.T) {
	content, large := prose(1000), noise(2*maxHeld)
	s := newSite(t, map[string]string{"a.js": content, "a.js.gz": "gz", "a.js.br": large, "a.js.zst": "", "lone.js.gz": "gz"})
	built := time.Date(2020, 2, 3, 0, 0, 0, 5e8, time.UTC)
	s.date("a.js", built)
	s.date("a.js.gz", built)
	gets := func(accepted, coding, body string) *reply {
		t.Helper()
		r := s.want(200, anything, "/a.js", "Accept-Encoding: "+accepted)
		if s.has(r, "Content-Encoding: "+coding, "Vary: Accept-Encoding", "Content-Type: "+script); r.body != body && s.decoded(r) != body {
			t.Errorf("%s: got %.20q, want %.20q", accepted, r.body, body)
		}
		return r
	}
	first := gets("gzip", "gzip", "gz")
	gets("gzip, br, zstd", "br", large)
	gets("zstd", "zstd", content)
	gets("deflate", "", content)
	s.has(s.want(200, "gz", "/a.js.gz", browser), "Content-Type: application/gzip", "Content-Encoding:")
	s.want(200, large, "/a.js.br", browser)
	s.want(404, anything, "/lone.js", browser)

	s.write("a.js.gz", "GZ")
	if s.wait(); gets("gzip", "gzip", "GZ").Get("ETag") == first.Get("ETag") {
		t.Error("a rewritten sibling kept its tag")
	}
	s.date("a.js.gz", built.Truncate(time.Second))
	s.wait()
	gets("gzip", "gzip", "GZ")
	s.date("a.js.gz", built.Add(-time.Millisecond))
	s.must(os.Remove(s.path("a.js.br")))
	s.wait()
	gets("gzip", "gzip", content)
	gets("br", "br", content)

	s.write("a.js.gz", "gz")
	s.configure(func(r *config.Route) { r.Compress = false })
	gets("zstd, gzip", "gzip", "gz")
	s.configure(func(r *config.Route) { r.Static.Precompressed = false })
	gets("gzip", "gzip", content)
}
