package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkParser compares what parse makes of each key with its value: the result
// as text, or "!" and a part of the error.
func checkParser[T any](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if part, fails := strings.CutPrefix(want, "!"); fails {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%q gives %v, %v; want an error with %q", text, got, err, part)
			}
		} else if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	checkParser(t, func(s string) (int64, error) { n, err := parseSize(s); return int64(n), err }, map[string]string{
		"4096": "4096", "64KiB": "65536", "10 GB": "10000000000", "1.5kib": "1536",
		"1,5GB": "!ambiguous", "-1": "!expected a size", "9EiB": "!expected a size", "big": "!expected a size",
	})
}

func TestDurations(t *testing.T) {
	checkParser(t, parseDuration, map[string]string{
		"0": "0s", "250ms": "250ms", "1.5h": "1h30m0s", "7d": "168h0m0s", "30 s": "30s", "5min": "5m0s", "1 hour 2 secs": "1h0m2s",
		"2562047h": "2400000h0m0s",
		"30":       "!did you mean 30s?", "-1s": "!expected", "1 month": "!expected", "1M": "!expected", "1 0s": "!expected", "999999w": "!expected",
	})
}

func TestCPUs(t *testing.T) {
	checkParser(t, parseCPUs, map[string]string{
		"3": "{[3]}", "0-2, 8": "{[0 1 2 8]}", "2-1": "!expected", "-1": "!expected", "1,": "!expected", "0-1024": "!below 1024",
	})
}

func TestListenAddresses(t *testing.T) {
	checkParser(t, parseListener, map[string]string{
		"8080": "http://:8080", ":0": "http://:0", "*:80": "http://:80", "http://:80/": "http://:80", "http://[::1]": "http://[::1]:80",
		"LocalHost:080": "http://localhost:80", "[0:0::1]:1": "http://[::1]:1", "HTTPS://a": "https://a:443", "https://:8443": "https://:8443",
		"tcp://:1": "!scheme", "65536": "!0 to 65535",
		"127.0.0.1": "!expected an address", "http://": "!expected an address", "127.0.0.256:80": "!not a host",
	})
}

func TestSiteHosts(t *testing.T) {
	checkParser(t, parseSiteHost, map[string]string{
		"Example.COM.": "example.com", "*.münchen.de": "*.xn--mnchen-3ya.de", "my_app": "my_app", "[::1]": "[::1]", "192.0.2.1": "192.0.2.1",
		"a.com:80": `!did you mean "a.com"?`, "http://a.com": "!scheme", "*": "!leave hosts out", "a.*.com": "!first label",
		"a.com, b.com": "!not a host", "a..com": "!not a host", "*.192.0.2.1": "!wildcard",
	})
}

func TestOrigins(t *testing.T) {
	checkParser(t, func(s string) (Origin, error) { return parseOrigin(s, ".") }, map[string]string{
		"http://a:80/":       "{http://a tcp a:80 a false false false }",
		"http://a:8080":      "{http://a:8080 tcp a:8080 a:8080 false false false }",
		"https://[::1]/x y/": "{https://[::1]/x%20y tcp [::1]:443 [::1] true false false /x%20y}",
		"H2C://a:50051":      "{h2c://a:50051 tcp a:50051 a:50051 false true false }",
		"https://a:80/%2F":   "{https://a:80/%2F tcp a:80 a:80 true false false /%2F}",

		"localhost:3000": `!did you mean "http://localhost:3000"?`, ":3000": `!did you mean "http://127.0.0.1:3000"?`,
		"http://u:p@a": "!password", "http://a?x": "!query", "ftp://a": "!expected an http", "http://": "!no host",
		"http://a:0": "!1 to 65535", "http://a:x": "!not a URL", "unix:": "!socket's path", "unix:/" + strings.Repeat("x", 108): "!longer than",
	})

	path, _ := absolute("run", "app.sock")
	got, _ := parseOrigin("unix:app.sock", "run")
	equal(t, got, Origin{URL: "unix:" + path, Network: "unix", Address: path, Host: "localhost"})
}

func TestRoutePaths(t *testing.T) {
	checkParser(t, parseRoutePath, map[string]string{
		"/": "/", "/a/": "/a/", "/a%20b": "/a b", "/100%25": "/100%",
		"a/": "!start with /", "/a/*": "!wildcard", "/a?b": "!query", "/%": "!escape", "/a%2Fb": "!encoded slash",
		"/a//b/": `!did you mean "/a/b/"?`, "/a/%2e%2e/b": `!did you mean "/b"?`, "//": `!did you mean "/"?`,
	})
}

func TestExpansion(t *testing.T) {
	inFolder(t, "full", "value\n", "blank", "\n")
	checkParser(t, newDecoder(testMachine()).expand, map[string]string{
		"a${PORT}b${PORT}": "a8081b8081", "${NONE:-x:1}": "x:1", "${EMPTY:-x}": "x", "${PORT:-x}": "8081", "${file:full}": "value",
		"$PORT $${PORT}": "$PORT ${PORT}", "${TRICKY}": "a: ${PORT} #",
		"${NONE}": "!NONE is not set", "${file:blank}": "!is empty", "${file:none}": "!cannot read none",
		"${PORT": "!not closed", "${A-b}": "!expected ${NAME}", "${A:-${B}}": "!cannot hold another",
	})
}

func TestAnyTextCanBeEscaped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("${}:-A"))).Draw(t, "text")
		got, err := newDecoder(testMachine()).expand(strings.ReplaceAll(text, "${", "$${"))
		if got != text || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
