package route

import (
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"

	"edgego/internal/config"
	"edgego/internal/metrics"
	"edgego/internal/msg"
)

func newSite(name string, paths ...string) *Site {
	s := new(Site)
	for _, p := range paths {
		s.Add(&Route{
			Config:  &config.Route{Path: p},
			Metrics: &metrics.Route{Site: name, Path: p},
			Handler: msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) { return req.Respond(200), nil }),
		})
	}
	return s
}

// outcome returns the site and path of the route taken, or the status of the refusal.
func outcome(r *Router, host, target string) string {
	req := &msg.Request{Authority: []byte(host), Target: []byte(target)}
	if _, err := r.Serve(req); err != nil {
		return strconv.Itoa(msg.AsError(err).Status)
	}
	return req.Route.Site + req.Route.Path
}

func apiRouter() *Router {
	r := new(Router)
	r.Add(nil, newSite("", "/", "/api/", "/api/v2/", "/api/health", "/login.php", "/é/"))
	return r
}

func TestPaths(t *testing.T) {
	r := apiRouter()
	for want, targets := range map[string][]string{
		"/":           {"/", "/apix", "/API/x", "/login.php/x", "/a/../b", "/a//b", "/a/%2F/b", "/?/api/", "/..", "/.well-known/x", "/a/.../api"},
		"/api/":       {"/api", "/api/", "/api/x?y=/../..", "/%61pi/x", "/api/health/x", "/api/a/../b", "/api/a%2Fb", "/api/x//y"},
		"/api/v2/":    {"/api/v2", "/api/v2/" + strings.Repeat("x/", 4000)},
		"/api/health": {"/api/health", "/api/%68ealth?x"},
		"/é/":         {"/%C3%A9/x", "/é"},
		"400": {
			"//api/x", "/api/..%2Fx", "/api/../x", "/x/../api/y", "/api/%2e%2E/x", "/api%2Fx", "/./api/x", "/api//v2/x",
			`/api\x`, `/x\..\api/y`, "/api/..%5Cx", "/x//../api/y", "/api/x/../../api/../y", "/100%", "/%zz", "/a%00",
		},
	} {
		for _, target := range targets {
			if got := outcome(r, "a", target); got != want {
				t.Errorf("%.40s: got %s, want %s", target, got, want)
			}
		}
	}
}

func TestHosts(t *testing.T) {
	r := new(Router)
	r.Add([]string{"example.com", "[::1]"}, newSite("exact", "/"))
	r.Add([]string{"*.example.com"}, newSite("wild", "/"))
	r.Add([]string{"*.deep.example.com"}, newSite("deep", "/only"))
	for host, want := range map[string]string{
		"example.com": "exact/", "example.com.:8080": "exact/", "[::1]:81": "exact/", "[::1]": "exact/",
		"a.example.com": "wild/", "a.b.example.com": "wild/", "deep.example.com": "wild/", "a.deep.example.com": "404",
		"badexample.com": "421", "": "421",
	} {
		if got := outcome(r, host, "/"); got != want {
			t.Errorf("%q: got %s, want %s", host, got, want)
		}
	}
	if r.Add(nil, newSite("any", "/")); outcome(r, "other", "/") != "any/" {
		t.Error("a site without hosts does not take the rest")
	}
}

// A path that is let through must take the route of its canonical form.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"api/x", "a/../api", "/api", "api/%2e%2e%2fx", "api/v2/..", "api/./health", "%61pi/.%2E"} {
		f.Add(seed)
	}
	r := apiRouter()
	f.Fuzz(func(t *testing.T, rest string) {
		target, _, _ := strings.Cut("/"+rest, "?")
		got := outcome(r, "a", target)
		decoded, err := url.PathUnescape(target)
		if got == "400" || strings.Contains(target, "\x00") {
			return
		} else if err != nil {
			t.Fatalf("an invalid escape reached %s", got)
		}
		canonical := path.Clean(decoded)
		if last := decoded[strings.LastIndexByte(decoded, '/')+1:]; last == "" || last == "." || last == ".." {
			canonical += "/"
		}
		if route, _ := r.fallback.(*Site).Lookup(new(msg.Request), []byte(canonical)); got != route.Config.Path {
			t.Fatalf("%q took %s, but %q takes %s", target, got, canonical, route.Config.Path)
		}
	})
}
