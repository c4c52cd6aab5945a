package static

import (
	"net/url"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/stage/route"
)

const windows = runtime.GOOS == "windows"

func TestHiddenNames(t *testing.T) {
	for _, name := range []string{".env", "a/.git/config", ".well-known/.x", ".Well-Known/x", ".well-known./x", "a.php", "a.PhP",
		"a.php.", "a.php .", "a.php::$DATA", "a.php:x.js", "a.php5", "a.php~", "#a.php#", "a.php.bak", "a.php.txt", "a.php.gz",
		"a.inc.php", "d/a.phtml", "a.phar", "A~1.PHT"} {
		if !IsHidden([]byte(name)) {
			t.Errorf("%q is shown", name)
		}
	}
	for _, name := range []string{"", "a.b/", ".well-known/security.txt", "php", "php.ini.md", "a.php/b.txt", "a.photo", "a.pharmacy.txt", "prism.php.min.js"} {
		if IsHidden([]byte(name)) {
			t.Errorf("%q is hidden", name)
		}
	}
}

// What a file system that ignores case, dots or streams would also open is not listed.
func TestAliasesAreNotListed(t *testing.T) {
	s := newSite(t, map[string]string{"private/a.txt": "a"})
	dir, err := openFolder(s.root)
	s.must(err)
	defer dir.Close()
	for name, want := range map[string]bool{"private/a.txt": true, "Private/a.txt": false, "private./a.txt": false,
		"PRIVAT~1/a.txt": false, "private/A.TXT": false, "private/a.txt::$DATA": false} {
		if dir.lists(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

// guardedSite has secrets in every place that a path must not reach.
func guardedSite(t testing.TB) *site {
	s := newSite(t, map[string]string{"a.txt": "a", "d/index.html": "d", "d/a.txt": "a", ".well-known/a.txt": "a", "s/a.txt": "secret",
		".env": "secret", "d/.git/a.txt": "secret", "a.php": "secret", "guarded/a.txt": "secret", "guarded/index.html": "secret",
		"d/key.txt": "secret", "../a.txt": "secret", "../root2/a.txt": "secret"})
	if !windows {
		s.must(os.Symlink("..", s.path("out")))
	}
	guard := msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) { return req.Respond(401), nil })
	s.routes.Add(&route.Route{Config: &config.Route{Path: "/guarded/"}, Handler: guard})
	s.routes.Add(&route.Route{Config: &config.Route{Path: "/d/key.txt"}, Handler: guard})
	s.configure(stripping("/s/"), func(r *config.Route) { r.Static.Root = s.path(".well-known") })
	return s
}

// checkTarget returns what is wrong with the answer to a target, if anything.
func checkTarget(s *site, target string) string {
	r := s.do("GET", target)
	switch location := r.Get("Location"); {
	case strings.Contains(r.body, "secret"), r.status >= 500:
		return r.body
	case r.status == 301 && !strings.HasPrefix(location, "/d/"):
		return "a redirect to " + location
	}
	// Where the standard library finds a public file, so do we, or the router objects.
	raw, _, _ := strings.Cut(target, "?")
	decoded, _ := url.PathUnescape(raw)
	if clean := path.Clean(decoded); (clean == "/a.txt" || clean == "/d/a.txt" || clean == "/s/a.txt") && strings.HasSuffix(decoded, "txt") &&
		strings.Count(decoded, "/") == strings.Count(raw, "/") && !strings.Contains(decoded, `\`) && r.status != 400 && r.body != "a" {
		return "not found"
	}
	return ""
}

func TestNoSpellingReachesASecret(t *testing.T) {
	s := guardedSite(t)
	word := rapid.SampledFrom([]string{"", ".", "..", "%2e", ".%2E", "%252e%252e", "d", "s", "%73", "out", "root", "root2", "guarded", "Guarded",
		"%67uarded", "a.txt", "a.txt", "key.txt", "key%2etxt", ".env", "%2eenv", ".git", ".well-known", "a.php", "a.ph%70", "a.PHP", "evil.example"})
	tail := rapid.SampledFrom([]string{"", "", "", "", "", "", "", "", ".", "%20", "%00", "%", ";x", "::$DATA", "?/..", "%ff"})
	slash := rapid.SampledFrom([]string{"/", "/", "/", "/", "/", "//", "%2f", `\`, "%5C"})
	target := rapid.Custom(func(t *rapid.T) string {
		target := "/" + word.Draw(t, "word")
		for range rapid.IntRange(0, 4).Draw(t, "segments") {
			target += slash.Draw(t, "slash") + word.Draw(t, "word")
		}
		return target + tail.Draw(t, "tail")
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, target := range rapid.SliceOfN(target, 100, 100).Draw(t, "targets") {
			if fault := checkTarget(s, target); fault != "" {
				t.Fatalf("%s: %s", target, fault)
			}
		}
	})
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"d/../a.txt", "s/..%2fa.php", "/d", "guarded/../d//%6bey.txt", "out/a.txt", strings.Repeat("a", 300), strings.Repeat("a/", maxPath)} {
		f.Add(seed)
	}
	s := guardedSite(f)
	f.Fuzz(func(t *testing.T, target string) {
		if strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
			return // fronts refuse these
		}
		if fault := checkTarget(s, "/"+target); fault != "" {
			t.Fatal(fault)
		}
	})
}
