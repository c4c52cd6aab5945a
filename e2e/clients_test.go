package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// large is what the real clients send and receive.
var large = object{1, 3<<20 + 1}

func wantLarge(t *testing.T, got string) {
	t.Helper()
	check(t, large.verify(io.NopCloser(strings.NewReader(got))))
}

func wantHashOfLarge(t *testing.T, got string) {
	t.Helper()
	if want := sha256.Sum256(large.bytes()); got != string(want[:]) {
		t.Errorf("the upload was answered with %q", got)
	}
}

// forRealClient runs a caching proxy, with the large object in the file "large".
func (s setup) forRealClient(t *testing.T, client string) *edge {
	tool(t, client)
	e := s.configure(t, cached, serveObjects).run(t)
	e.write(t, "large", string(large.bytes()))
	return e
}

func TestCurl(t *testing.T) {
	flags := map[protocol]string{h1: "--http1.1", h1s: "--http1.1", h2: "--http2", h2c: "--http2-prior-knowledge"}
	eachSetupWhere(t, func(s setup) bool { return flags[s.client] != "" }, func(t *testing.T, s setup) {
		e := s.forRealClient(t, "curl")
		curl := func(args ...string) string {
			return output(t, "curl", slices.Concat([]string{"-qsSf", "--noproxy", "*", "--cacert", e.path(identityFile), flags[s.client]}, args)...)
		}
		for _, want := range []string{"fwd=uri-miss; stored", "(hit|.*collapsed)"} {
			head, body, _ := strings.Cut(curl("-i", e.url(large.target())), "\r\n\r\n")
			wantLarge(t, body)
			wantMatch(t, head, fmt.Sprintf(`(?is)^HTTP/%d(\.1)? 200 .*cache-status: edgego; %s`, s.client.version(), want))
			if s.client.secure() {
				wantMatch(t, head, `(?i)alt-svc: h3=":`+e.port()+`"`)
			}
		}
		wantHashOfLarge(t, curl("--data-binary", "@"+e.path("large"), e.url("/")))
	})
}

func (e *edge) port() string {
	_, port, _ := net.SplitHostPort(e.addr)
	return port
}

func (s setup) http2Client() bool { return s.client.version() == 2 }

func TestNghttp(t *testing.T) {
	eachSetupWhere(t, setup.http2Client, func(t *testing.T, s setup) {
		e := s.forRealClient(t, "nghttp")
		wantLarge(t, output(t, "nghttp", e.url(large.target())))
		wantLarge(t, output(t, "nghttp", "--window-bits=10", "--header-table-size=0", "--padding=200", "--continuation", e.url(large.target())))
		wantHashOfLarge(t, output(t, "nghttp", "--data", e.path("large"), "--padding=200", "--trailer", "x-sum: 1", e.url("/")))
		report := output(t, "h2load", "--requests=2000", "--clients=2", "--max-concurrent-streams=100", e.url("/1/100"), e.url("/2/20000"))
		wantContains(t, report, "2000 succeeded, 0 failed, 0 errored")
		wantContains(t, report, "2000 2xx")
	})
}

func TestPreloadWithNghttp(t *testing.T) {
	const config = `sites:
  listen: 127.0.0.1:0
  routes:
    - {path: /, proxy: "$ORIGIN", cache: true}
    - {path: /hinted, proxy: "$ORIGIN", preload: [/app.css]}
    - {path: /pushed, proxy: "$ORIGIN", preload: [/app.css], push: true, headers: {request: {set: {Authorization: for-the-origin}}}}
`
	const hint = `(?s):status: 103\n[^\n]*link: </app.css>; rel=preload; as=style.*:status: 200\n`
	eachSetupWhere(t, setup.http2Client, func(t *testing.T, s setup) {
		e := s.configure(t, config, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "max-age=600")
			fmt.Fprintf(w, "body of %s\n", r.URL.Path)
		}).run(t)
		for _, c := range []struct {
			path, flag string
			pushes     bool
		}{{"/hinted", "-v", false}, {"/pushed", "--no-push", false}, {"/pushed", "-v", true}, {"/pushed", "-v", true}} {
			trace := output(t, "nghttp", "-v", c.flag, e.url(c.path))
			if wantContains(t, trace, "body of "+c.path); strings.Contains(trace, "for-the-origin") {
				t.Errorf("the client is shown the origin's credentials:\n%s", trace)
			}
			if c.pushes {
				wantMatch(t, trace, `(?s):path: /app.css\n.*recv PUSH_PROMISE.*body of /app.css`)
				continue
			}
			if wantMatch(t, trace, hint); strings.Contains(trace, "PUSH_PROMISE") {
				t.Errorf("%s with %s was pushed to:\n%s", c.path, c.flag, trace)
			}
		}
	})
}

func TestGtlsclient(t *testing.T) {
	eachSetupWhere(t, func(s setup) bool { return s.client == h3 }, func(t *testing.T, s setup) {
		e := s.forRealClient(t, "gtlsclient")
		// It saves a body under the last segment of the path, and exits with 0 whatever happens.
		fetch := func(target string, flags ...string) string {
			dir := t.TempDir()
			output(t, "gtlsclient", append(flags, "--quiet", "--exit-on-all-streams-close", "--download="+dir, "127.0.0.1", e.port(), e.url(target))...)
			body, err := os.ReadFile(filepath.Join(dir, filepath.Base(target)))
			check(t, err)
			return string(body)
		}
		wantLarge(t, fetch(large.target()))
		wantLarge(t, fetch(large.target(), "--max-stream-data-bidi-local=16K", "--max-stream-window=16K"))
		wantLarge(t, fetch(large.target(), "--rx-loss=0.02", "--tx-loss=0.02"))
		wantHashOfLarge(t, fetch("/upload", "--http-method=POST", "--data="+e.path("large")))
		e.await(t, "stdout.log", `"protocol":"HTTP/3.0","status":200.*"cache":"hit"`)
	})
}

// protocolPage shows how it was loaded, what its style sheet says, and the
// hash of the large object after a trip to the browser and back.
const protocolPage = `<!doctype html><link rel=stylesheet href=/app.css><body><script>
function request(method, path, body) {
  const xhr = new XMLHttpRequest();
  xhr.open(method, path, false);
  xhr.overrideMimeType("text/plain; charset=x-user-defined");
  xhr.send(body);
  return Uint8Array.from(xhr.responseText, c => c.charCodeAt(0));
}
document.body.append(
  "hash " + request("POST", "/upload", request("GET", "%s")).join(" ") + "\n",
  "color " + getComputedStyle(document.body).color + "\n",
  "page " + performance.getEntriesByType("navigation")[0].nextHopProtocol + "\n",
  "style " + performance.getEntriesByName(location.origin + "/app.css")[0].nextHopProtocol + "\n");
</script>`

func TestChromium(t *testing.T) {
	const config = "sites: {listen: '127.0.0.1:0', routes: [{proxy: '$ORIGIN', cache: true}, {path: /page, proxy: '$ORIGIN', preload: [/app.css]}]}"
	eachOf(t, []setup{{"std", h1s, h1}, {"uring", h2, h1}, {"epoll", h3, h1}}, func(t *testing.T, s setup) {
		e := s.configure(t, config, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/page":
				fmt.Fprintf(w, protocolPage, large.target())
			case "/app.css": // long enough to be compressed
				w.Header().Set("Content-Type", "text/css")
				_, _ = w.Write(bytes.Repeat([]byte("body { color: rgb(1, 2, 3) }\n"), 100))
			default:
				serveObjects(w, r)
			}
		}).run(t)
		key := sha256.Sum256(identity().Leaf.RawSubjectPublicKeyInfo)
		flags := map[protocol][]string{h1s: {"--disable-quic", "--disable-http2"}, h2: {"--disable-quic"}, h3: {"--origin-to-force-quic-on=" + e.addr}}
		dom := browse(t, e.url("/page"), append(flags[s.client], "--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(key[:]))...)
		hash := strings.Trim(fmt.Sprint(sha256.Sum256(large.bytes())), "[]")
		wantContains(t, dom, fmt.Sprintf("hash %s\ncolor rgb(1, 2, 3)\npage %s\nstyle %[2]s\n", hash, s.client.alpn()[0]))
	})
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no match for %#q in:\n%s", pattern, text)
	}
}
