package keylist

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		" HTTPS://Example.COM:443 ":          "https://example.com/",
		"https://example.com:80?a#b":         "https://example.com:80/?a",
		"example.com:443/a?u=http://x":       "example.com/a?u=http://x",
		"//localhost:08080/a/./b/../c/..":    "localhost:8080/a/",
		"http://[0:0::1]:80/a\\b":            "http://[::1]/a/b",
		"bücher.example/é {x}|%2f%?q='é' {}": "xn--bcher-kva.example/%C3%A9%20%7Bx%7D|%2f%?q=%27%C3%A9%27%20{}",
		"my_app:81/a//b?":                    "my_app:81/a//b?",
		"http://my_app":                      "http://my_app/",
	} {
		if u, err := Parse(text); err != nil || u.String() != want {
			t.Errorf("%q gives %q, %v; want %q", text, u, err, want)
		}
	}
	for _, text := range []string{
		"", "/path", "ftp://a/", "http://", "http://a:x/", "a:70000", "user@a/", "*.a.example", "a b", "[::1", "[1.2.3.4]",
		"news", "blog/post", "urls.txt", "index.php?id=1", "-", "//a/\x00", "http:/a", "//a/" + strings.Repeat("x", MaxURL),
	} {
		if u, err := Parse(text); err == nil {
			t.Errorf("%.40q gives %q", text, u)
		}
	}
}

func TestSpellings(t *testing.T) {
	for text, want := range map[string][]string{
		"//a/plain?x=1": {"/plain?x=1"},
		"//a/é":         {"/%C3%A9", "/%c3%a9", "/é"},
		"//a/x|y?z='":   {"/x%7Cy?z=%27", "/x%7cy?z=%27", "/x|y?z=%27", "/x|y?z='"},
	} {
		if u, _ := Parse(text); !slices.Equal(u.Spellings(), want) {
			t.Errorf("%q gives %q, want %q", text, u.Spellings(), want)
		}
	}
}

func TestFollow(t *testing.T) {
	page, _ := Parse("https://a.example/dir/page?x=/")
	for reference, want := range map[string]string{
		"next.html": "https://a.example/dir/next.html", "../up/": "https://a.example/up/", "?y": "https://a.example/dir/page?y",
		"/top": "https://a.example/top", "http://b.example": "http://b.example/",
	} {
		if u, err := page.Follow(reference); err != nil || u.String() != want {
			t.Errorf("%q gives %q, %v; want %q", reference, u, err, want)
		}
	}
}

// The command line sends on what it has parsed, and the server parses that again.
func TestParseIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(https?://|//)?[aBü.:\[\]180]{1,8}[/?.%2fé\\#' ]{0,12}`).Draw(t, "text")
		u, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(u.String()); err != nil || again.String() != u.String() {
			t.Fatalf("%q becomes %q, %v", u, again, err)
		}
	})
}
