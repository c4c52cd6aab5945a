package route

import (
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// The routes in capitals are guarded.
const matchingSite = `
data_dir: state
sites:
  listen: 8080
  routes:
    - {path: /, respond: open}
    - {path: /, match: {regex: '^/x/.*\.sql$'}, respond: DUMP, allow: 10.0.0.0/8}
    - {path: /m/, match: {methods: [GET, DELETE]}, respond: METHOD, allow: 10.0.0.0/8}
    - {path: /dav/, match: {methods: PROPFIND}, respond: dav}
    - {path: /h/, match: {headers: {X-Mode: admin}}, respond: FIELD, allow: 10.0.0.0/8}
    - {path: /q/, match: {query: {my_mode: admin}}, respond: PARAM, allow: 10.0.0.0/8}
    - {path: /p/, respond: PRIVATE, allow: 10.0.0.0/8}
    - {path: /p/, match: {methods: GET, query: {view: public, edit: {present: false}}}, respond: public}
    - {path: /Metrics, respond: METRICS, allow: 10.0.0.0/8}
    - {path: /login, respond: limited, rate_limit: 1/m}
    - {path: /closed/, respond: {status: 403, body: closed}}
    - {path: /t/, match: {methods: TRACE}, respond: 405}
    - {path: /p/help/, respond: help}
    - {path: /Q/, respond: other}
    - {path: /v/, match: {headers: {X-V: "2", X-W: {present: true}}}, respond: v2}
`

func loadMatchingSite(t testing.TB) *Site {
	file := filepath.Join(t.TempDir(), "e.yaml")
	if err := os.WriteFile(file, []byte(matchingSite), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	site := new(Site)
	for _, r := range c.Sites[0].Routes {
		site.Add(&Route{Config: r})
	}
	return site
}

// answerTo takes a method, a target and fields. It returns the body of the route, or the status of the refusal.
func answerTo(site *Site, words []string) string {
	req := &msg.Request{Method: words[0], Target: []byte(words[1])}
	for _, field := range words[2:] {
		name, value, _ := strings.Cut(field, ":")
		req.Header.AppendFields(msg.NewField(name, value))
	}
	route, err := site.choose(req)
	if err != nil {
		return strconv.Itoa(msg.AsError(err).Status)
	}
	return string(route.Config.Respond.Body)
}

func TestNoSpellingGetsRoundAGuard(t *testing.T) {
	site := loadMatchingSite(t)
	for want, requests := range map[string][]string{
		"open": {
			"GET /x/a.txt", "GET /A;b/", "GET /Metrics/a", "POST /M/", "POST /m/", "OPTIONS /m/", "PROPFIND /m/", "POST /m/?_method=PUT", "GET /h/ X-Mode:a X-Mode:b",
			"GET /q/?my_mode=a&my_mode=b", "GET /q/?my_modes=admin", "GET /v/ X-V:2", "GET /v/ X-V:1 X-V:2 X-W:", "BREW /dav/",
			"BREW /t/", "GET /Logins",
		},
		"help":    {"GET /p/help/A;b/"},
		"limited": {"POST /login"},
		"closed":  {"GET /closed/A"},
		"other":   {"GET /Q/?my_mode=admin"},
		"METRICS": {"GET /Metrics"},
		"DUMP":    {"GET /x/a.sql", "GET /x/%0A.s%71l"},
		"METHOD":  {"GET /m/", "HEAD /m", "dElEtE /m/", "GET /m/?_method=PUT", "OPTIONS /m/ Origin:a Access-Control-Request-Method:DELETE"},
		"FIELD":   {"GET /h/ x-mode:admin", "GET /h/ X-Mode:admin X-Mode:a"},
		"PARAM":   {"GET /q/?a&my%5Fmode=%61dmin", "GET /q/?my_mode=admin&my_mode=a"},
		"public":  {"GET /p/?view=public"},
		"PRIVATE": {"GET /p/", "POST /p/?view=public", "GET /p/?view=public&edit", "GET /p/?view=a&view=public"},
		"v2":      {"GET /v/ X-W: X-V:2 X-V:1"},
		"400": {
			"POST /login/", "POST /LOGIN", "POST /login;a", "GET /Closed/a",
			"GET /P/a", "GET /p;a/b", "GET /a/..;/p/", "GET /p/help/..;/a", "GET /P/../a", "GET /Metrics/", "GET /metrics", "GET /x/a.SQL",
			"GET /x/../a.sql", "GET /x//../a.sql", "BREW /m/", "POST /m/?_method=delete", "POST /m/ X_HTTP_Method_Override:DELETE",
			"GET /h/ X-Mode:a X-Mode:admin", "GET /h/ X-Mode:a,admin", "GET /h/ X_Mode:admin", "GET /h/ X-Mode:ADMIN",
			"GET /q/?my_mode=a&my_mode=admin", "GET /q/?a=1;my_mode=admin", "GET /q/?my.mode=admin", "GET /q/?+MY_MODE[]=admin",
			"GET /p/?view=public&view=all", "GET /p/?view=public&view=public", "GET /p/?view=public&a;edit", "GET /p/?view=public&_method=PUT",
		},
	} {
		for _, request := range requests {
			if got := answerTo(site, strings.Fields(request)); got != want {
				t.Errorf("%s: got %s, want %s", request, got, want)
			}
		}
	}
}

// FuzzConditions reads each request as an origin on Go's libraries would, and as one that is laxer.
func FuzzConditions(f *testing.F) {
	f.Add("POST", "m/", "_method=delete", "X-HTTP-Method-Override:PUT")
	f.Add("GET", "q/a", "my_mode=a&my%5Fmode=admi", "")
	f.Add("GET", "h/../h/", "", "X-Mode:a,b x_mode:admi")
	f.Add("GET", "p/;a", "view=public&edi", "")
	site := loadMatchingSite(f)
	f.Fuzz(func(t *testing.T, method, rest, query, fields string) {
		target := "/" + rest + "?" + query
		u, err := url.ParseRequestURI(target)
		if err != nil || method == "" || strings.Contains(" "+strings.Join(strings.Fields(fields), " "), " :") {
			return
		}
		got := answerTo(site, append([]string{method, target}, strings.Fields(fields)...))
		if got != "open" && got != "public" {
			return
		}
		values, header := url.Values{}, http.Header{}
		for _, text := range []string{u.RawQuery, strings.ReplaceAll(u.RawQuery, ";", "&")} {
			params, _ := url.ParseQuery(text)
			for name, list := range params {
				values[name] = append(values[name], list...)
			}
		}
		for field := range strings.FieldsSeq(fields) {
			name, value, _ := strings.Cut(field, ":")
			header.Add(strings.ReplaceAll(name, "_", "-"), value)
		}
		folder, _, _ := strings.Cut(path.Clean(u.Path)[1:], "/")
		if map[string]bool{
			"m": slices.Contains(slices.Concat([]string{method}, values["_method"], header.Values("X-HTTP-Method-Override")), "DELETE"),
			"h": slices.Contains(header.Values("X-Mode"), "admin"),
			"q": slices.Contains(values["my_mode"], "admin"),
			"p": got == "open" || values.Has("edit") || slices.ContainsFunc(values["view"], func(view string) bool { return view != "public" }),
		}[folder] {
			t.Fatalf("%s %q %q is %s", method, target, fields, got)
		}
	})
}
