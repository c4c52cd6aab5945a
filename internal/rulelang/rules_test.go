package rulelang

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

// request is a GET from 10.1.2.3, whose fields and cookies are its query's parameters too.
type request struct {
	url     *url.URL
	query   []byte
	scratch []byte
}

func newRequest(target string) *request {
	base := &url.URL{Scheme: "https", Host: "www.example.com"}
	u, err := base.Parse(target)
	if err != nil {
		panic(err)
	}
	return &request{url: u, query: []byte(u.RawQuery)}
}

func (r *request) Addr() netip.Addr { return netip.AddrFrom4([4]byte{10, 1, 2, 3}) }

func (r *request) Buffer(size int) []byte {
	if size > len(r.scratch) {
		return make([]byte, 0, size)
	}
	out := r.scratch[:0:size]
	r.scratch = r.scratch[size:]
	return out
}

func (r *request) Read(part Part, name []byte) ([]byte, bool) {
	if part == RawQuery {
		return r.query, true
	} else if part >= Header {
		return []byte(r.url.Query().Get(string(name))), r.url.Query().Has(string(name))
	}
	return []byte(map[Part]string{Method: "GET", Scheme: r.url.Scheme, Device: "mobile", IP: r.Addr().String()}[part]), true
}

func compile(source string) (*Program, []Error) {
	return Compile(source, func(offset int) Place {
		return Place{1 + strings.Count(source[:offset], "\n"), offset - strings.LastIndexByte(source[:offset], '\n')}
	})
}

func mustCompile(t testing.TB, source string) *Program {
	t.Helper()
	p, errs := compile(source)
	if errs != nil {
		t.Fatalf("%.500s: %v", source, errs)
	}
	return p
}

func describe(effects ...Effect) string {
	var words []string
	for _, e := range effects {
		for name, a := range actions {
			if a.Action == e.Action {
				words = append(words, name)
			}
		}
		if e.Status != 0 {
			words = append(words, fmt.Sprint(e.Status))
		}
		if e.Action != Respond {
			words = append(words, string(e.Name))
		}
		words = append(words, string(e.Value))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func outcome(p *Program, target string) string {
	var r Run
	req := newRequest(target)
	if err := p.Run(&r, req, []byte(req.url.Host), []byte(req.url.Path)); err != nil {
		return "unsafe"
	}
	return describe(r.Effects...)
}

func TestConditions(t *testing.T) {
	const target = "/Docs/a%20b.html?q=x+y&empty="
	for _, condition := range []string{
		`req.Host == "www.example.com" && req.Path == "/Docs/a b.html" && req.Method != "POST" && "https" == req.Scheme`,
		`req.Query("q") == "x y" && req.RawQuery == "q=x+y&empty=" && req.HasQuery("empty") && !req.HasQuery("none")`,
		`req.Header("q") + "!" == "x y!" && req.Cookie("none") == "" && req.HasCookie("q") && req.HasHeader("q")`,
		`req.Device == "mobile" && req.IP == "::ffff:10.1.2.3" && req.InNetwork("::1", "10.0.0.0/8") && !req.InNetwork("10.2.0.0/16") && req.InNetwork("::ffff:10.1.0.0/112")`,
		`strings.HasPrefix(req.Path, "/Docs/") && strings.HasSuffix(req.Host, ".example.com") && strings.Contains(req.Path, " ")`,
		`strings.ToLower(req.Path) == "/docs/a b.html" && strings.ToUpper("é" + req.Query("q")) == "ÉX Y" && strings.EqualFold(req.Method, "get")`,
		`strings.TrimSuffix(strings.TrimPrefix(req.Path, "/Docs/"), ".html") == strings.TrimSpace(" a b ") && strings.ContainsAny(req.Path, "#.")`,
		`strings.ReplaceAll(strings.Trim(req.Path, "/l"), "/", "--") == "Docs--a b.htm" && strings.Count(req.Path, "/") == 2`,
		`len(req.Path) > 13 && len(req.Path) >= 14 && len(req.Path) <= 14 && len(req.Path) < 15 && !(len(req.Path) < 14)`,
		"Match(`(?i)^/docs/`, req.Path) && !Match(`^Docs`, req.Path) && Match(`^a.b$`, \"a\\nb\")",
		"m := Find(`^/(\\w+)/(x)?`, req.Path); m != nil && m[1] == \"Docs\" && m[2] == \"\" && Find(`o(.)`, m[0])[1] + m[1] == \"cDocs\"",
		"m := Find(`^/(x)`, req.Path); m == nil && m[1] == \"\"",
		`false || true && !false`,
	} {
		p := mustCompile(t, "if "+condition+" { return Abort(404) }")
		if got := outcome(p, target); got != "Abort 404" {
			t.Errorf("%s does not hold", condition)
		}
	}
}

func TestOrderAndScope(t *testing.T) {
	p := mustCompile(t, `
		name := "outer" // a comment
		if strings.HasPrefix(req.Path, "/a") { name := name + "+inner"; SetHeader("A", name) }
		switch req.Path {
		default:
			DelHeader("B")
		case "/a1", "/a2":
		case "/a3":
			return
		}
		if req.Path == "/a1" { BypassCache() } else if len(req.Path) == 3 { return Respond(200, name) } else { UsePool("p") }
		switch { case req.HasQuery("x"): return Rewrite("/x") }
		return Abort()`)
	for target, want := range map[string]string{
		"/a1":   "SetHeader A outer+inner BypassCache Abort 403",
		"/a2":   "SetHeader A outer+inner Respond 200 outer",
		"/a3":   "SetHeader A outer+inner",
		"/b?x=": "DelHeader B UsePool Rewrite /x?x=",
	} {
		if got := outcome(p, target); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func TestClientTextStaysText(t *testing.T) {
	const v = `req.Query("v")`
	for _, tt := range []struct{ action, target, want string }{
		{`return Redirect("/née d#top", 301)`, "/?a=1", "Redirect 301 /n%C3%A9e%20d?a=1#top"},
		{`return Redirect("/100%/%2F?")`, "/?a=1", "Redirect 302 /100%25/%2F"},
		{`return Redirect(req.Path + "/")`, "/a%3Fb%23%25%0D%0A%5C", "Redirect 302 /a%3Fb%23%25%0D%0A%5C/"},
		{`return Redirect(` + v + ` + "?")`, "/?v=//other.test", "Redirect 302 /other.test"},
		{`return Redirect(` + v + ` + "?")`, "/?v=https://other.test", "Redirect 302 /https://other.test"},
		{`return Redirect("/" + ` + v + ` + "?")`, "/?v=/%5C%09other.test", "Redirect 302 /%5C%09other.test"},
		{`return Redirect("https://a.test" + strings.TrimPrefix(req.Path, "/old"))`, "/old.other.test", "Redirect 302 https://a.test/.other.test"},
		{`u := "https://a.test" + ` + v + `; return Redirect(u + ".html?")`, "/?v=@other.test", "Redirect 302 https://a.test/@other.test.html"},
		{`return Redirect(req.Scheme + "://" + strings.TrimPrefix(req.Host, "www.") + ":8443" + req.Path)`, "/a?b", "Redirect 302 https://example.com:8443/a?b"},
		{`return Redirect("https://" + strings.TrimPrefix(req.Host, "www.example.com") + req.Path)`, "/other.test", "unsafe"},
		{`return Redirect("https://" + ` + v + ` + ".a.test/?")`, "/?v=de", "Redirect 302 https://de.a.test/"},
		{`return Redirect("https://" + ` + v + ` + ".a.test/")`, "/?v=other.test/", "unsafe"},
		{`return Rewrite("/files/" + ` + v + `)`, "/?v=../secret", "unsafe"},
		{`return Rewrite("/files/" + ` + v + `)`, "/?v=..%5Csecret", "unsafe"},
		{`return Rewrite("/files/" + ` + v + ` + "/x")`, "/?v=..%3B", "unsafe"},
		{`return Rewrite("/files/." + ` + v + ` + "/x")`, "/?v=.", "unsafe"},
		{`return Rewrite("/files/" + ` + v + ` + "?")`, "/?v=%252e%252e", "Rewrite /files/%252e%252e"},
		{`return Rewrite("/i.php?p=" + req.Path + "&" + req.RawQuery)`, "/a&admin=1+?x=%20;y", "Rewrite /i.php?p=/a%26admin%3D1%2B&x=%20;y"},
		{`return Rewrite("/i.php?p=" + req.RawQuery)`, "/?a&b", "Rewrite /i.php?p=a%26b"},
		{`return Rewrite("/i.php?p=1&" + req.RawQuery)`, "/", "Rewrite /i.php?p=1"},
		{`SetHeader("A", ` + v + `)`, "/?v=a%0D%0AB:%00c", "SetHeader A a%0D%0AB:%00c"},
		{`AddResponseHeader("Set-Cookie", "a=" + ` + v + ` + "; Secure")`, "/?v=1%3BDomain=x", "AddResponseHeader Set-Cookie a=1%3BDomain=x; Secure"},
		{`SetResponseHeader("location", ` + v + `)`, "/?v=//other.test", "SetResponseHeader location /other.test"},
		{`return Respond(200, "<p>" + ` + v + `, "text/html")`, "/?v=<b>", "Respond 200 <p>&#x3C;b&#x3E;"},
		{"return Respond(200, `{\"v\":\"` + " + v + " + `\"}`, \"application/json\")", "/?v=%22%0A", `Respond 200 {"v":"\u0022\u000A"}`},
	} {
		if got := outcome(mustCompile(t, tt.action), tt.target); got != tt.want {
			t.Errorf("%s on %s:\n got %s\nwant %s", tt.action, tt.target, got, tt.want)
		}
	}
}

// mistakes each cause one error, at the text after the mark ‸.
var mistakes = map[string]string{
	`‸for { }`:                                     "rules have no loops",
	`‸go Abort()`:                                  "rules have only if",
	`‸import "os"`:                                 "expected statement",
	`return ‸os.Exit(1)`:                           `unknown action "os.Exit"`,
	`if ‸strings.Repeat("a", 9) == "" {}`:          `unknown function "strings.Repeat"`,
	`if ‸req.Pth == "/" {}`:                        `unknown field "req.Pth"`,
	`if ‸func() bool { return true }() {}`:         "unknown function",
	`if ‸req.Path {}`:                              "expected a condition, found a string",
	`if req.Path == ‸1 {}`:                         "cannot compare a string with a number",
	`if len(req.Path) ‸* 2 > 1 {}`:                 "no operator *",
	`if req.Path == ‸'/' {}`:                       "a string in double quotes",
	`if req.Path == ‸"/a%20b" {}`:                  "req.Path is decoded",
	`if strings.HasPrefix(req.Path, ‸"api/") {}`:   "starts with /",
	`if req.Host == ‸"Example.com" {}`:             "lower case",
	`switch req.Method { case "GET", ‸"post": }`:   "upper case",
	`if req.Device == ‸"phone" {}`:                 `unknown device "phone"`,
	`if req.IP == ‸"10.0.0.0/8" {}`:                "use req.InNetwork",
	`if req.InNetwork("::1", ‸"10.0.0.0/33") {}`:   "expected an IP address",
	`SetResponseHeader(‸"Vary", "X-A")`:            "only add to it",
	`AddResponseHeader(‸"content_encoding", "br")`: "clients need content-encoding",
	`if req.HasHeader(‸"Host") {}`:                 "belongs to the connection",
	`if Match(‸"(a", req.Path) {}`:                 "missing closing ): `(a`",
	`if Match(‸req.Path, "a") {}`:                  "must be written out",
	`if Find("(a)", req.Path)[‸2] == "" {}`:        "from 0 to 1",
	`if true { a := "" }; SetHeader("A", ‸a)`:      `unknown name "a"`,
	`a := ""; ‸a := "b"`:                           "already defined",
	`‸req.Path = "/"`:                              "nothing can be assigned",
	`‸Redirect("/")`:                               "write return before it",
	`return ‸BypassCache()`:                        "does not end the rules",
	`return Abort(); ‸BypassCache()`:               "never runs",
	`return ‸Redirect()`:                           "expected Redirect(url[, status])",
	`return Redirect("/", ‸200)`:                   "301, 302",
	`return Redirect(‸"example.com/a")`:            "starts with /",
	`return Redirect(‸"https://" + req.Path)`:      "clients could choose it",
	`return Redirect(‸"//" + req.Header("A"))`:     "clients could choose it",
	`return Rewrite(‸"https://a.test/")`:           "use UsePool",
	`return Rewrite(‸"/a/%2e%2e")`:                 "dot segments",
	`return Abort(‸301)`:                           "from 400 to 599",
	`return Respond(204, ‸"a")`:                    "has no body",
	`SetHeader("A", ‸"a\r\nB: c")`:                 "control character",
	`SetResponseHeader(‸"Content-Length", "1")`:    "framing",
	"if true {}\n‸}\nfunc init() {":                "closes nothing",
	"if true ‸{\nif true {}":                       "is not closed",
	"if req.Path == ‸\"/a {\n}":                    "string literal not terminated",
	"a := req.Path; b := a+a+a+a; c := b+b+b+b; d := c+c+c+c; e := d+d+d+d; f := ‸e+e": "too large",
}

func TestMistakes(t *testing.T) {
	filler := strings.Repeat("if req.Path == \"/filler\" { return }\n", 2*pieceSize/36)
	for marked, want := range mistakes {
		for _, marked := range []string{marked, filler + marked} {
			before, after, _ := strings.Cut(marked, "‸")
			place := Place{1 + strings.Count(before, "\n"), len(before) - strings.LastIndexByte(before, '\n')}
			if _, errs := compile(before + after); len(errs) != 1 || errs[0].Place != place || !strings.Contains(errs[0].Cause, want) {
				t.Errorf("%s: got %v, want %q at %v", strings.TrimPrefix(marked, filler), errs, want, place)
			}
		}
	}
}

func TestRunningAllocatesNothing(t *testing.T) {
	p := mustCompile(t, strings.Repeat(`if req.Path == "/b" { return }`+"\n", indexFrom)+
		`if strings.HasPrefix(req.Path, "/a") { return Redirect("https://" + req.Host + strings.ToLower(req.Path)) }`)
	req, scratch, host, path := newRequest("/?q"), make([]byte, 1024), []byte("a.test"), []byte("/a B")
	var r Run
	allocs := testing.AllocsPerRun(10, func() {
		req.scratch = scratch
		_ = p.Run(&r, req, host, path)
	})
	if got := describe(r.Effects...); allocs > 0 || got != "Redirect 302 https://a.test/a%20b?q" {
		t.Errorf("%s, with %v allocations", got, allocs)
	}
}
