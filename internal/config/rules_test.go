package config

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

const ruledSite = "sites:\n  - listen: 8080\n    routes: {proxy: 'http://app'}\n    "

func TestRuleErrorsPointIntoTheFile(t *testing.T) {
	for _, marked := range []string{
		"rules: |\n      // é\n\n      if req.Path == \"/é\" {\n        \treturn ‸Redirekt(\"/\")\n      }\n",
		"rules: &a !!str |+2 # Redirekt\n        BypassCache()\n      return   ‸Redirekt(\"${X}\")\n\n",
		"rules: >-\n      if req.Path == \"/a\"\n      { return\n      ‸Redirekt(\"/\") }\n",
		"rules: if req.Path == \"/a\"\n      { return ‸Redirekt(\"/\") }\n",
		"rules:\n      &a # note\n      return ‸Redirekt(\"/\")\n",
		"rules: 'if req.Path == \"/it''s\"\n      { return ‸Redirekt(\"/\") }'\n",
		`rules: "if req.Path == \"/\u00e9\U0001F600\x41\/\_\"\x20{\n\t\` + "\n" + `      \ return ‸Redirekt(\"/\") }"`,
		"<<: {hosts: [é.test], tls: off, rules: 'return ‸Redirekt(\"/\")'}\n",
	} {
		before, after, _ := strings.Cut(ruledSite+marked, "‸")
		want := fmt.Sprintf(`e.yaml:%d:%d: unknown action "Redirekt"; did you mean "Redirect"?`,
			1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]))
		for _, text := range []string{before + after, "\uFEFF" + strings.ReplaceAll(before+after, "\n", "\r\n")} {
			inFolder(t, "e.yaml", text)
			if _, err := newDecoder(testMachine()).load("e.yaml"); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%q:\n got %v\nwant %s", text, err, want)
			}
		}
	}
}

func TestRuleAndRouteMistakes(t *testing.T) {
	const route = "sites: {listen: 8080, routes: "
	for _, tt := range []struct{ main, other, want string }{
		{ruledSite + "rules: {file: o.txt}", "\uFEFFBypassCache()\r\n  for {}", "o.txt:2:3: rules have no loops"},
		{ruledSite + "rules: {file: none}", "", "e.yaml:4:19: file: cannot read"},
		{ruledSite + "rules: o.txt", "", "e.yaml:4:12: rules: for rules in a file, write {file: o.txt}"},
		{ruledSite + "rules: UsePool(\"apo\")\npools: {api: {servers: 'http://a'}}", "", `e.yaml:4:20: UsePool: "apo" is neither a pool nor a URL; did you mean "api"?`},
		{ruledSite + "redirects: o.txt", "from;to\r/a;/b\r/c;d", "o.txt:3:4: expected a path"},
		{ruledSite + "redirects: o.txt", "PK\x03\x04\x00", "e.yaml:4:16: redirects: o.txt is not text"},
		{route + "{respond: {status: 204, body: a}}}", "", "e.yaml:1:50: status: a 204 response has no body"},
		{"sites: {listen: 8080}", "", `e.yaml:1:8: this site needs "routes"`},
		{"sites: {listen: 8080, rules: return Abort(1)}", "", "e.yaml:1:43: expected a status"},
		{route + "{respond: 99}}", "", "e.yaml:1:41: status: must be at least 200"},
		{route + "{respond: {location: a.test}}}", "", "e.yaml:1:52: location: expected a path"},
		{route + "{respond: ok, cache: true}}", "", "e.yaml:1:52: cache: a fixed response has no origin"},
		{route + "{respond: ok, match: {}}}", "", "e.yaml:1:52: match needs"},
		{route + "{respond: ok, match: {methods: 'GET POST'}}}", "", `e.yaml:1:62: methods: "GET POST" is not a method`},
		{route + "{respond: ok, match: {regex: '(a'}}}", "", "e.yaml:1:60: regex: bad regular expression"},
		{route + "{respond: ok, match: {headers: {Host: a}}}}", "", "e.yaml:1:63: headers: Host belongs to the connection"},
		{route + "{respond: ok, match: {query: {a: {is: b, present: true}}}}}", "", "a condition has one of"},
		{route + "[{respond: a, match: {methods: [get, PUT]}}, {respond: b, match: {methods: [PUT, GET]}}]}", "", `already has a route for "/ where the method is in [GET PUT]"`},
	} {
		inFolder(t, "e.yaml", tt.main, "o.txt", tt.other)
		_, err := newDecoder(testMachine()).load("e.yaml")
		if got := fmt.Sprint(err); !strings.Contains(got, tt.want) || strings.Contains(got, "\n") {
			t.Errorf("%s:\n got %s\nwant %s", tt.main, got, tt.want)
		}
	}
}

func TestRulesReachNoGuardedPool(t *testing.T) {
	const sites = `
pools: {admin: {servers: "http://admin"}, beta: {servers: "http://beta"}}
sites:
  listen: 8080
  routes:
    - {path: /, proxy: "http://app"}
    - {path: /admin/, proxy: admin, allow: 10.0.0.0/8}
    - {path: /admin/health, proxy: "http://app"}
    - {path: /half/, proxy: admin, allow: 10.0.0.0/8, match: {methods: POST}}
    - {path: /files/, static: .}
  rules: |
    `
	const use = ` { UsePool("admin") }`
	for rules, open := range map[string]string{
		`UsePool("beta")`:         "",
		`UsePool("admin")`:        "/",
		`UsePool("http://admin")`: "/",
		`if req.Path == "/admin" || strings.HasPrefix(req.Path, "/admin/v2/")` + use:                       "",
		`if strings.HasPrefix(req.Path, "/files/") { if req.HasQuery("a")` + use + "}":                     "",
		`if strings.HasPrefix(req.Path, "/admin")` + use:                                                   "/",
		`if strings.HasPrefix(req.Path, "/admin/")` + use:                                                  "/admin/health",
		`if req.Path == "/half/a"` + use:                                                                   "/",
		`if req.Path == "/admin" {} else` + use:                                                            "/",
		`if req.Path == "/admin"` + use + `; if req.Path == "/b" { return Rewrite("/c") }`:                 "",
		`if req.Path == "/admin"` + use + `; if req.HasQuery("a") { return Rewrite("/c") }`:                "/",
		`if req.Path == "/admin" { UsePool("admin"); return Rewrite("/admin/v2/" + req.Query("a") + "") }`: "",
	} {
		inFolder(t, "e.yaml", sites+rules)
		_, err := newDecoder(testMachine()).load("e.yaml")
		want := fmt.Sprintf("requests of the unguarded route %q to the servers of the guarded route at e.yaml:7:7", open)
		if (err == nil) != (open == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", rules, err)
		}
	}
}
