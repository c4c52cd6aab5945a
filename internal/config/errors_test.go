package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestEveryMistakeIsReported(t *testing.T) {
	inFolder(t, "e.yaml", `engine: epol
cache: {memory: 8MiB, max_object: 5MiB}
limits: {head_size: 2MiB, head_fields: many, idle_timeout: 30}
admin: {token: "${EMPTY}", open_to: [10.0.0.0/33]}
pools:
  api: {servers: ["localhost:3000"], tls: {ca: e.yaml}}
sites:
  - listen: ":80"
    routes:
      - proxy: apj
        cahce: true
      - path: /
        proxi: api
  - listen: [":80", "127.0.0.1:80", 9180]
    routes: []
    routes: []
  - hosts: ${HOST}
    routes: [{proxy: api, cache: maybe}]
`)
	_, err := newDecoder(testMachine()).load("e.yaml")
	got := strings.Split(fmt.Sprint(err), "\n")
	ca, _ := absolute(".", "e.yaml")
	equal(t, got, []string{
		`e.yaml:1:9: engine: unknown value "epol"; did you mean "epoll"?`,
		`e.yaml:2:35: max_object: must be at most 4MiB, which is half of cache.memory`,
		`e.yaml:3:21: head_size: must be at most 1MiB, not 2MiB`,
		`e.yaml:3:40: head_fields: expected a whole number, found "many"`,
		`e.yaml:3:60: idle_timeout: 30 needs a unit; did you mean 30s?`,
		`e.yaml:4:16: token: the value is empty`,
		`e.yaml:4:38: open_to: expected an IP address or a network such as 10.0.0.0/8, found "10.0.0.0/33"`,
		`e.yaml:6:19: servers: "localhost:3000" has no scheme; did you mean "http://localhost:3000"?`,
		`e.yaml:6:48: ca: ` + ca + ` holds no PEM certificate`,
		`e.yaml:10:16: proxy: "apj" is neither a pool nor a URL; did you mean "api"?`,
		`e.yaml:11:9: unknown key "cahce"; did you mean "cache"?`,
		`e.yaml:12:15: this site already has a route for "/", on line 10`,
		`e.yaml:13:9: unknown key "proxi"; did you mean "proxy"?`,
		`e.yaml:14:5: the site at e.yaml:8:5 already takes any host on :80; give one of them hosts`,
		`e.yaml:14:21: listen: 127.0.0.1:80 overlaps :80 at e.yaml:8:13; to share a port, write the same address`,
		`e.yaml:14:37: listen: :9180 overlaps the admin API's address, 127.0.0.1:9180`,
		`e.yaml:15:13: routes: the list is empty`,
		`e.yaml:16:5: duplicate key "routes"; the first is on line 15`,
		`e.yaml:17:12: hosts: the environment variable HOST is not set`,
		`e.yaml:18:34: cache: expected true, false or a mapping such as {ttl: 1m}, found "maybe"`,
	})
}

// mistakes each cause exactly one error, which starts as given. They seed the
// fuzzer too.
var mistakes = []struct{ name, main, other, want string }{
	{"empty", "# nothing\n", "", "e.yaml:1:1: there is nothing to serve"},
	{"not a mapping", "- a", "", "e.yaml:1:1: expected a mapping with keys such as sites, found a list"},
	{"two documents", oneSite + "---\nengine: std", "", "e.yaml:3:1: a file holds one YAML document"},
	{"tab", "cache:\n\tmemory: 1GB", "", "e.yaml:2:1: this line is indented with a tab"},
	{"no-break space", "engine:\u00A0std\nadmin: off", "", "e.yaml:2:6: mapping values are not allowed in this context; this line, or the one before, has a no-break space"},
	{"Latin-1", "\n# caf\xe9s\n\n", "", "e.yaml:2:7: invalid trailing UTF-8 octet"},
	{"open quote", "engine: \"std\n\n", "", "e.yaml:3:1: found unexpected end of stream (while scanning a quoted scalar that starts on line 1)"},
	{"bare wildcard", "sites: [{hosts: [*.a.com]}]", "", "e.yaml:1:18: a value that starts with * needs quotes"},
	{"bare variable", "admin: {token: ${T}}", "", "e.yaml:1:17: did not find expected ',' or '}'; inside [] or {}, a variable needs quotes"},
	{"tag", oneSite + "engine: !env X", "", "e.yaml:2:9: engine: the tag !env means nothing here"},
	{"a value for a section", oneSite + "acme: yes", "", "e.yaml:2:7: acme: expected a mapping"},
	{"a list for a section", oneSite + "acme: []", "", "e.yaml:2:7: acme: expected a mapping"},
	{"fence", "```yaml\nengine: std", "", "e.yaml:1:1: this line is Markdown's"},
	{"indentation", "sites:\n  - listen: 80\n  routes: []", "", "e.yaml:3:3: did not find expected '-' indicator; check this line's indentation against the block that starts on line 2"},
	{"no space", "sites: {listen: 80, routes: ['proxy:http://a']}", "", `e.yaml:1:30: routes: expected a mapping, found "proxy:http://a"; YAML needs a space`},
	{"key too high", oneSite + "routes: []", "", `e.yaml:2:1: unknown key "routes"; it belongs under sites`},
	{"route's key on a site", "sites: {listen: 80, cache: true, routes: {respond: 204}}", "", `e.yaml:1:21: unknown key "cache"; it belongs under routes`},
	{"nginx's key", "sites: {listen: 80, routes: {proxy_pass: 'http://a'}}", "", `e.yaml:1:30: unknown key "proxy_pass"; did you mean "proxy"?`},
	{"lifetime on the store", oneSite + "cache: {ttl: 1m}", "", `e.yaml:2:9: unknown key "ttl"; it belongs in a route's cache`},
	{"size on a route", "sites: {listen: 80, routes: {proxy: 'http://a', cache: {disk: 1GB}}}", "", `e.yaml:1:57: unknown key "disk"; it belongs in the cache at the top level`},
	{"caching on the store", oneSite + "cache: true", "", `e.yaml:2:8: cache: expected a mapping, found "true"; this one sizes the store`},
	{"several origins", "sites: {listen: 80, routes: {proxy: ['http://a', 'http://b']}}", "", "e.yaml:1:37: proxy: expected a single value, found a list; for several servers, name a pool"},
	{"hosts in one text", "sites: {hosts: 'a.com b.com', routes: {respond: 204}}", "", `e.yaml:1:16: hosts: "a.com b.com" is not a host name; write several as a list`},
	{"WebSocket origin", "sites: {listen: 80, routes: {proxy: 'wss://a'}}", "", `e.yaml:1:37: proxy: WebSockets pass as HTTP; did you mean "https://a"?`},
	{"shell's variable", "sites: {listen: 80, routes: {proxy: $APP}}", "", `e.yaml:1:37: proxy: a variable needs braces; did you mean "${APP}"?`},
	{"path with a parameter", "sites: {listen: 80, routes: {path: '/users/:id', respond: 403}}", "", `e.yaml:1:36: path: "/users/:id" has a parameter; "/users/" covers that subtree`},
	{"no value", oneSite + "engine:", "", "e.yaml:2:8: engine: expected a single value, found nothing"},
	{"wrong shape", oneSite + "cache: 1GB", "", `e.yaml:2:8: cache: expected a mapping, found "1GB"`},
	{"far key", oneSite + "cache: {volume: 1GB}", "", `e.yaml:2:9: unknown key "volume"; expected one of: memory, max_object`},
	{"misspelt sites", "site: []", "", `e.yaml:1:1: unknown key "site"; did you mean "sites"?`},
	{"format as path", oneSite + "access_log: combined", "", `e.yaml:2:13: access_log: "combined" would be a file's name`},
	{"target over head", oneSite + "limits: {target_size: 65KiB}", "", "e.yaml:2:23: target_size: must be at most head_size, which is 64KiB"},
	{"unused TLS", oneSite + "pools: {a: {servers: 'http://a', tls: {server_name: a}}}", "", "e.yaml:2:39: tls: no server of this pool is https://"},
	{"no servers", oneSite + "pools: {a: {}}", "", `e.yaml:2:12: this pool needs "servers"`},
	{"port for URL", "sites: {listen: 80, routes: {proxy: 3000}}", "", `e.yaml:1:37: proxy: "3000" is neither a pool nor a URL; did you mean "http://127.0.0.1:3000"?`},
	{"host claimed twice", "sites:\n- &s {hosts: a, listen: 80, routes: {proxy: 'http://a'}}\n- {<<: *s, hosts: [b, A]}", "", "e.yaml:3:23: hosts: a on :80 is already claimed at e.yaml:2:14"},
	{"merge cycle", oneSite + "cache: &c {<<: [*c, *c]}", "", "e.yaml:2:16: merges are nested more than 16 deep"},
	{"deep nesting", strings.Repeat("[", 20000), "", "e.yaml:1:10001: exceeded max depth"},
	{"missing include", "include: none.yaml", "", "e.yaml:1:10: cannot read none.yaml: "},
	{"include cycle", oneSite + "include: o.yaml", "include: e.yaml", "o.yaml:1:10: e.yaml includes itself"},
	{"mistake in include", oneSite + "include: o.yaml", "\nengine: x", `o.yaml:2:9: engine: unknown value "x"`},
	{"set twice", oneSite + "engine: std\ninclude: o.yaml", "engine: std", "o.yaml:1:1: engine is already set at e.yaml:2:9"},
	{"pool twice", oneSite + "pools: {a: {servers: 'http://a'}}\ninclude: o.yaml", "pools: {a: {}}", `o.yaml:1:9: pools: "a" is already defined at e.yaml:2:9`},
}

func TestOneMistakeOneError(t *testing.T) {
	for _, tt := range mistakes {
		t.Run(tt.name, func(t *testing.T) {
			inFolder(t, "e.yaml", tt.main, "o.yaml", tt.other)
			_, err := newDecoder(testMachine()).load("e.yaml")
			if got := fmt.Sprint(err); !strings.HasPrefix(got, tt.want) || strings.Contains(got, "\n") {
				t.Errorf("\n got %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestQuotedStatusAndEscapedParameter(t *testing.T) {
	c, err := Parse("e.yaml", []byte(`sites: {listen: 80, routes: {path: /%3Aid, respond: "403"}}`))
	if err != nil {
		t.Fatal(err)
	}
	if r := c.Sites[0].Routes[0]; r.Path != "/:id" || r.Respond.Status != 403 || r.Respond.Body != "" {
		t.Errorf("%s answers %+v", r.Path, r.Respond)
	}
}

func TestValueFromAFileOfPowerShell(t *testing.T) {
	inFolder(t, "e.yaml", oneSite+`admin: {token: "${file:token}"}`, "token", "\xff\xfek\x001\x00\r\x00\n\x00")
	if c, err := Load("e.yaml"); err != nil || c.Admin.Token != "k1" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestSizeLimits(t *testing.T) {
	bomb := "sites: [&s {listen: 80, routes: [&r {proxy: " + strings.Repeat("a", 1<<16) + "}" +
		strings.Repeat(", *r", 2000) + "]}" + strings.Repeat(", *s", 2000) + "]"
	inFolder(t, "bomb.yaml", bomb, "huge.yaml", "")
	if err := os.Truncate("huge.yaml", int64(maxSourceSize)+1); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"bomb.yaml": "with aliases and variables expanded, it grows by over 64MiB",
		"huge.yaml": "cannot read huge.yaml: it is larger than 256MiB",
	} {
		if _, err := Load(path); err == nil || !strings.HasSuffix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %.200v, want only %q", path, err, want)
		}
	}
}
