package rulelang

import (
	"fmt"
	"strings"
	"testing"
)

func redirectOf(table *Table, target string) string {
	req := newRequest(target)
	if e, ok := table.Find(req, []byte(req.url.Host), []byte(req.url.Path)); ok {
		return fmt.Sprintf("%d %s", e.Status, e.Value)
	}
	return ""
}

func TestTableRows(t *testing.T) {
	table, errs := ReadTable(`/a,/1
/a,/1,301
/a/,https://other.test/é 2#top,302
HTTP://B.test.:8080/a,/3
/a?id=7,/4
https://b.test/a?id=8,/5?x=1,308
/caf%C3%A9//x,/6?
https://c.test,/7
/s?q=a b|c,/8
/e%CC%81,/9
/a%CC%80,/à
`)
	if errs != nil {
		t.Fatal(errs)
	}
	for target, want := range map[string]string{
		"/a": "301 /1", "/a?id=9": "301 /1?id=9", "/a/?q": "302 https://other.test/%C3%A9%202?q#top", "/A": "", "/": "",
		"//b.test/a": "301 /3", "//b.test/a?id=7": "301 /4", "//b.test/a?id=8": "308 /5?x=1", "/a?id=8": "301 /1?id=8",
		"/café/x?q": "301 /6", "//c.test/": "301 /7", "/s?q=a+b|%63": "301 /8",
		"/é": "301 /9", "/e%CC%81": "301 /9", "/a%CC%80": "301 /%C3%A0", "/à": "",
	} {
		if got := redirectOf(table, target); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

var layouts = []string{
	"/a,\"/b,c\",302",
	"from,to,status\n\n,,\n /a , \"/b,c\",302.0,,\n",
	"sep=;\nRedirects of the old site;;\nexported;today\nStatus code;Notes;New URL;Old URL\n302,00;a, b;/b,c;/a\n",
	"Quelle\tZiel\tArt\n# /a\t/z\n/a\t/b,c\t302\n",
	"|id|x|y\n|1|/a|/b,c|302|a note\n",
	"Source,Target\n/a,\"/b,c\",302\n",
}

func TestTableLayouts(t *testing.T) {
	for _, text := range layouts {
		if table, errs := ReadTable(text); errs != nil || redirectOf(table, "/a") != "302 /b,c" || len(table.rows) != 1 {
			t.Errorf("%q: %v", text, errs)
		}
	}
}

func TestTableMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"a,/b":                          "1:1 expected a path",
		"/é,b":                          "1:4 expected a path",
		"/a,/b\n/c":                     "2:1 expected a path",
		"a,b\nc,d\n":                    "2:1 expected from,to",
		"from,to\nc,d\n":                "2:1 expected a path",
		"/a,/b,c":                       "1:7 expected a status",
		"/a,/b,200":                     "1:7 expected the status 301",
		"from,to,note\n/a,/b,c,note":    "2:9 this row has more cells",
		"/a,/b\n\n/%61,/c":              "3:1 line 1 already",
		"/a,/a?x=1":                     "1:4 this row redirects to itself",
		"http://h/a,https://h/a":        "1:12 this row redirects to itself",
		"/a/*,/b":                       "1:1 a row is for one URL",
		"/caf\xe9,/b":                   "1:1 this is not UTF-8",
		"/a,\"/b\nSet-Cookie: x\"":      `1:4 "/b\nSet-Cookie: x" has a line break`,
		"/a,/b\n/c,/d,,\"note\n/e,/f\n": `2:1 extraneous or missing "`,
	} {
		if _, errs := ReadTable(text); len(errs) != 1 || !strings.HasPrefix(fmt.Sprintf("%d:%d %s", errs[0].Line, errs[0].Column, errs[0].Cause), want) {
			t.Errorf("%q: got %v, want %s", text, errs, want)
		}
	}
}

func FuzzTable(f *testing.F) {
	for _, text := range layouts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, errs := ReadTable(text)
		if errs != nil {
			return
		}
		for _, r := range table.rows {
			from, target := r.in(table.text)
			if found, _, _ := table.lookup(from); found != r || from.path[0] != '/' || strings.ContainsAny(string(target), "\r\n \\") {
				t.Fatalf("accepted %q to %q", from, target)
			}
		}
	})
}
