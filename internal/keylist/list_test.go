package keylist

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// read returns the entries of the first of some files, which are given as names and contents.
func read(t *testing.T, files ...string) (string, error) {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, files[i])), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var found []string
	err := ReadFile(filepath.Join(dir, files[0]), func(u URL) error { found = append(found, u.String()); return nil })
	return strings.Join(found, " "), err
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

const (
	pages = `<?xml version="1.0" encoding="ISO-8859-1"?><!-- made today -->
<urlset xmlns:image="i"><url><loc> http://a.example/x,y;z </loc><image:image><image:loc>http://a.example/i.png</image:loc></image:image></url>
<url><lastmod>2026</lastmod><loc><![CDATA[/b]]></loc></url></urlset>`
	index = `<sitemapindex><sitemap><loc>https://a.example/maps/pages.xml.gz</loc></sitemap><sitemap><loc>https://a.example/index.xml</loc></sitemap></sitemapindex>`
)

func TestFormsOfAList(t *testing.T) {
	const want = "http://a.example/x,y;z /b"
	for _, files := range [][]string{
		{"l", "\ufeff# note\r\n\r\nhttp://a.example/x,y;z\r\n  /b"},
		{"l", "http://a.example/x,y;z  # the first\n/b #"},
		{"l", "Title,URL\n\"a \"\"b\"\"\n/c\nd\",\"http://a.example/x,y;z\"\n5\" disk,/b"},
		{"l", "Top pages, March\nURL\nhttp://a.example/x,y;z\n/b\n"},
		{"l", "Hits,Address\n1.5,\"http://a.example/x,y;z\"\n,\n2,/b\n"},
		{"l", "\"http://a.example/x,y;z\";200\n\"/b\";200\n"},
		{"l", "http://a.example/x,y;z\t200\n/b\t200\n"},
		{"l.CSV", "\"http://a.example/x,y;z\",200\n/b,200\n"},
		{"l", zipped("http://a.example/x,y;z\n/b")},
		{"l", "\n" + pages},
		{"index.xml", index, "pages.xml.gz", zipped(pages)},
	} {
		if got, err := read(t, files...); got != want || err != nil {
			t.Errorf("%q gives %q, %v", files[1], got, err)
		}
	}
	if got, _ := read(t, "l", "<urlset><url><loc>/?a=1&b=2&amp;copy=3</loc></url></urlset>"); got != "/?a=1&b=2&copy=3" {
		t.Errorf("got %q", got)
	}
}

func TestSitemapsOfOneName(t *testing.T) {
	const index = "<sitemapindex><sitemap><loc>/maps/en/s%201.xml</loc></sitemap><sitemap><loc>/maps/de/s%201.xml</loc></sitemap></sitemapindex>"
	if got, err := read(t, "index.xml", index, "en/s 1.xml", "/en", "de/s 1.xml", "/de"); got != "/en /de" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := read(t, "index.xml", index, "s 1.xml", "/en"); err == nil || !strings.Contains(err.Error(), "save each under its own path") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMistakesInAList(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "has no URL in it",
		"<urlset/>":             "has no URL in it",
		"/a\n\npage":            `l:3: "page" is not a URL`,
		"/a\nabout.html":        `l:2: "about.html" is not a URL`,
		"URL,Title\n/a,\"b\n/c": "l:2: a quoted cell is never closed",
		"htps://a.example/\n/a": "l:1: ",
		pages[:len(pages)-9]:    "l:3: bad XML: unexpected EOF",
		zipped(pages)[:60]:      "unexpected EOF",
		"<!DOCTYPE html><HTML>": "this is a web page",
		"<rss>":                 "not <rss>",
		"PK\x03\x04\x00":        "it is not text",
		index:                   "l:1: cannot read the sitemap https://a.example/maps/pages.xml.gz",
	} {
		if _, err := read(t, "l", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
