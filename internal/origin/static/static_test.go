package static

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"
	"time"

	"edgego/internal/config"
)

func TestFields(t *testing.T) {
	s := newSite(t, map[string]string{"a.CSS": "a{}", "empty.txt": "", "LICENSE": "<html>", "m.wasm": "w", "nix.js": "1", "soon.js": "2"},
		func(r *config.Route) { r.Static.CacheControl = "max-age=60" })
	s.date("a.CSS", time.Date(2020, 2, 3, 4, 5, 6, 7, time.UTC))
	s.date("nix.js", time.Unix(1, 0))
	s.date("soon.js", time.Now().Add(time.Hour))

	get := s.want(200, "a{}", "/a.CSS?v=1")
	s.has(get, "Content-Type: text/css; charset=utf-8", "X-Content-Type-Options: nosniff", "Accept-Ranges: bytes",
		"Last-Modified: Mon, 03 Feb 2020 04:05:06 GMT", "Cache-Control: max-age=60", "Vary:")
	if head := s.do("HEAD", "/a.CSS"); fmt.Sprint(head.Header) != fmt.Sprint(get.Header) || head.length != 3 || len(get.Values("Date")) != 1 {
		t.Errorf("HEAD gives %+v, and GET %+v", head, get)
	}
	s.want(200, "", "/empty.txt")
	s.has(s.want(200, "<html>", "/LICENSE"), "Content-Type: application/octet-stream")
	s.has(s.want(200, "w", "/m.wasm"), "Content-Type: application/wasm")
	s.has(s.want(200, "1", "/nix.js"), "Last-Modified:")
	if modified, err := http.ParseTime(s.want(200, "2", "/soon.js").Get("Last-Modified")); err != nil || modified.After(time.Now()) {
		t.Errorf("a file from the future was modified at %v, %v", modified, err)
	}
}

func TestOnlyGetAndHead(t *testing.T) {
	s := newSite(t, map[string]string{"a.txt": "a"})
	for _, method := range []string{"POST", "PUT", "DELETE", "OPTIONS", "get"} {
		r := s.do(method, "/a.txt")
		if s.has(r, "Allow: GET, HEAD"); r.status != 405 {
			t.Errorf("%s: %d", method, r.status)
		}
	}
}

func TestIndexes(t *testing.T) {
	files := map[string]string{"index.html": "top", "a b/index.htm": "second", "both/index.htm": "second", "both/index.html": "first",
		"bare/x.txt": "x", "odd/index.html/x": "x", "evil.example/index.html": "e", "q?#%/index.html": "q"}
	if windows {
		delete(files, "q?#%/index.html")
	}
	s := newSite(t, files, func(r *config.Route) { r.Static.Index = []string{"index.html", "index.htm"} })
	s.want(200, "top", "/")
	s.want(200, "first", "/both/")
	s.want(200, "first", "/both/x/..")
	s.want(200, "second", "/a%20b/")
	for _, target := range []string{"/bare/", "/bare", "/odd/", "/bare/x.txt/", "/bare/x.txt/.", "/bare/x.txt/y"} {
		s.want(404, anything, target)
	}
	for target, location := range map[string]string{
		"/both": "/both/", "/both?a=%2f&b": "/both/?a=%2f&b", "/a%20b": "/a%20b/",
		"//evil.example": "/evil.example/", "//evil.example/../both": "/both/", "/.//evil.example": "/evil.example/",
	} {
		s.has(s.want(301, "", target), "Location: "+location)
	}
	if !windows {
		s.has(s.want(301, "", "/q%3f%23%25"), "Location: /q%3F%23%25/")
	}
}

func TestStripPrefix(t *testing.T) {
	s := newSite(t, map[string]string{"index.html": "top", "d/index.html": "d", "a.txt": "a"}, stripping("/my files/"))
	s.want(200, "a", "/my%20files/a.txt")
	s.want(200, "a", "/%6dy%20files//d/../a.txt")
	s.want(200, "a", "/my%20files/../my%20files/a.txt")
	s.want(200, "top", "/my%20files/")
	s.has(s.want(301, "", "/my%20files?x"), "Location: /my%20files/?x")
	s.has(s.want(301, "", "/my%20files//d"), "Location: /my%20files/d/")

	s.configure(stripping("/about")) // whose slash form is another route's
	s.want(200, "top", "/about")
}

func TestFallbackAndErrorPages(t *testing.T) {
	page := prose(1000)
	s := newSite(t, map[string]string{"app.html": "app", "a.txt": "a", "users/photo.png": "p", ".pages/404.html": page, ".pages/no.html": "no"},
		func(r *config.Route) {
			r.Static.Fallback, r.Static.CacheControl = []string{"/missing.html", "/app.html"}, "max-age=60"
			r.Static.Errors = map[int]string{404: "/.pages/404.html", 405: "/.pages/no.html", 412: "/missing.html"}
		})
	s.want(200, "a", "/a.txt")
	s.want(200, "app", "/users")
	app := s.want(200, "app", "/users/7?tab=1")
	s.has(app, "Content-Type: text/html; charset=utf-8")
	s.want(304, "", "/users/8", "If-None-Match: "+app.Get("ETag"))

	// An error page is whole, whatever was asked about the file that is not there.
	r := s.want(404, page, "/.env", "Range: bytes=0-1", "If-None-Match: *", "Accept-Encoding: gzip")
	s.has(r, "Content-Type: text/html; charset=utf-8", "Content-Encoding: gzip", "Vary: Accept-Encoding",
		"ETag:", "Last-Modified:", "Cache-Control: no-store")
	s.want(404, page, "/.pages/no.html")
	if r = s.do("POST", "/a.txt"); r.status != 405 || r.body != "no" || r.Get("Allow") == "" {
		t.Errorf("POST: %+v", r)
	}
	s.want(404, page, "/.pages/no.html") // although it is in the cache by now
	s.has(s.want(412, anything, "/a.txt", `If-Match: "other"`), "Content-Type: text/plain; charset=utf-8")
}

func TestConditionalsAndRanges(t *testing.T) {
	const before, modified = "Sun, 02 Feb 2020 00:00:00 GMT", "Mon, 03 Feb 2020 00:00:00 GMT"
	eachSize(t, func(t *testing.T, size int) {
		content := noise(size)
		s := newSite(t, map[string]string{"f.bin": content})
		s.date("f.bin", time.Date(2020, 2, 3, 0, 0, 0, 5e8, time.UTC))
		tag := s.want(200, content, "/f.bin").Get("ETag")
		const part = "Range: bytes=5-9"
		for _, c := range []struct {
			status int
			fields []string
		}{
			{304, []string{"If-None-Match: W/" + tag}},
			{304, []string{"If-Modified-Since: " + modified}},
			{206, []string{part, "If-Modified-Since: " + before}},
			{206, []string{part, `If-Match: "x", ` + tag, "If-Unmodified-Since: " + before}},
			{206, []string{part, "If-Match: *"}},
			{206, []string{part, "If-Unmodified-Since: " + modified}},
			{206, []string{part, "If-Unmodified-Since: whenever"}},
			{206, []string{part, "If-Range: " + tag}},
			{206, []string{part, "If-Range: " + modified}},
			{200, []string{part, `If-Range: "x"`}},
			{412, []string{"If-Match: W/" + tag}},
			{412, []string{`If-Match: "x"`, "If-None-Match: " + tag}},
			{412, []string{"If-Unmodified-Since: " + before}},
			{416, []string{"Range: bytes=-0"}},
		} {
			s.want(c.status, map[int]string{200: content, 206: content[5:10], 412: anything}[c.status], "/f.bin", c.fields...)
		}
		s.has(s.want(206, content[size-3:], "/f.bin", "Range: bytes=-3"), fmt.Sprintf("Content-Range: bytes %d-%d/%d", size-3, size-1, size))
		s.want(404, anything, "/none", "If-Match: *")

		r := s.want(206, anything, "/f.bin", "Range: bytes=1-2,100-")
		_, parameters, _ := mime.ParseMediaType(r.Get("Content-Type"))
		parts := multipart.NewReader(strings.NewReader(r.body), parameters["boundary"])
		for _, want := range []string{content[1:3], content[100:]} {
			p, err := parts.NextPart()
			s.must(err)
			if got, err := io.ReadAll(p); err != nil || string(got) != want {
				t.Errorf("a part has %d bytes, want %d: %v", len(got), len(want), err)
			}
		}
	})
}
