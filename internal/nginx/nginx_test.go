package nginx

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edgego/internal/config"
)

// imported also has edgego check the result. DIR stands for the folder of the file.
func imported(t testing.TB, text string) (c *config.Config, yaml, listed string, err error) {
	dir := t.TempDir()
	source, result := filepath.Join(dir, "site.conf"), filepath.Join(dir, "edgego.yaml")
	if err := os.WriteFile(source, []byte(strings.ReplaceAll(text, "DIR", filepath.ToSlash(dir))), 0o600); err != nil {
		t.Fatal(err)
	}
	out, problems, err := Import(source)
	if err != nil {
		return nil, "", "", err
	} else if err := os.WriteFile(result, out, 0o600); err != nil {
		t.Fatal(err)
	} else if c, err = config.Load(result); err != nil {
		t.Fatalf("%v\nin:\n%s\nfrom:\n%s", err, out, text)
	}
	return c, string(out), fmt.Sprint(problems), nil
}

const app = " proxy_pass http://127.0.0.1:3000; "

func TestWhatMayRestrictRefuses(t *testing.T) {
	for text, listed := range map[string]string{
		"server { location / { include acl.conf;" + app + "} }":                                                   "site.conf:1: include: acl.conf was not read",
		"server { include acl/*.conf; location / {" + app + "} }":                                                 "its folder does not exist",
		"modsecurity on;\nserver { location / {" + app + "} }":                                                    "modsecurity: this has no equivalent",
		"server { location / {\naccess_by_lua_block { if x == '}' then ngx.exit(403) end }" + app + "} }":         "site.conf:2: access_by_lua_block",
		"server { location / { allow office.test; deny all;" + app + "} }":                                        "no address or network",
		"server { location / { auth_basic $realm; auth_basic_user_file users;" + app + "} }":                      "without variables",
		"server { location / { limit_req zone=elsewhere;" + app + "} }":                                           "zone elsewhere is not defined",
		"server { location / { auth_request /a;" + app + "} location = /a { return 403; } }":                      "must lead to a plain proxy_pass",
		"server { location / { if ($ssl_client_verify != SUCCESS) { return 403; }" + app + "} }":                  "rules cannot test",
		"server { if (-f DIR/closed) { return 503; } location / {" + app + "} }":                                  "rules cannot test",
		"map $geoip_country_code $no { default 1; } server { if ($no) { return 403; } location / {" + app + "} }": "cannot look this up",
		"server { listen 443 ssl; ssl_verify_client on; location / {" + app + "} }":                               "only with a CA",
		"server { listen 443 ssl; ssl_verify_client on; ssl_client_certificate ca.pem; location / {" + app + "}}": "ca.pem",
		"server { listen 443 ssl; ssl_crl crl.pem; location / {" + app + "} }":                                    "ssl_crl",
		"server { set_real_ip_from lb.test; location / { allow 10.0.0.0/8; deny all;" + app + "} }":               "names are not looked up",
		"server { location / { try_files $uri =404;" + app + "} }":                                                "does not look for a file",
		"server { location / { proxy_pass http://$arg_to; } }":                                                    "must be written out",
		"server { listen [::]:80; location / {" + app + "} } server { listen 80; deny all; }":                     "other version of IP",
		"server { set $a $uri;" + strings.Repeat("set $a $a$a;", 60) + "return 200 $a; }":                         "$a has no equivalent",
		"server {" + strings.Repeat("rewrite (.*)a(.*) $1b$2;", 40) + "}":                                         "too many ways",
		"server { root DIR; location / { try_files $host =A04; } }":                                               "=A04 is no status",
		"server { server_name ..; deny all; }":                                                                    ". is left out",
		"server { return 200 $arg; }":                                                                             "$arg has no equivalent",
		"server { return 200 $cookie; }":                                                                          "$cookie has no equivalent",
		"server { return 200 $http_; }":                                                                           "$http_ has no equivalent",
		"server { root DIR/none; }":                                                                               "cannot read",
	} {
		c, yaml, problems, err := imported(t, text)
		if err != nil || !strings.Contains(problems, listed) {
			t.Errorf("%s\nlists %s, not %q: %v", text, problems, listed, err)
			continue
		}
		refuses := strings.Contains(yaml, "rules: |\n      return Abort(403)\n")
		for _, r := range c.Sites[0].Routes {
			if !refuses && (r.Respond == nil || r.Respond.Status < 400) {
				t.Errorf("%s\nis open:\n%s", text, yaml)
			}
		}
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string][]string{
		"server { listen 8080; listen [::]:8080; location / {" + app + "} }":                                                  {"listen: http://:8080\n", "max_body: 1MiB", "host: origin"},
		"events {} http { server { location / {" + app + "} } }":                                                              {"listen: http://0.0.0.0:80\n", "compress: false"},
		"server { location / { proxy_pass https://origin.test; } }":                                                           {"insecure_skip_verify: true"},
		"server { location / { proxy_pass https://origin.test; proxy_ssl_verify on; } }":                                      {"proxy: 'https://origin.test'"},
		"server { location / { proxy_pass http://unix:/run/a.sock:/v1/; } }":                                                  {"unix:/run/a.sock", "to: /v1/$1"},
		"server { listen 80; listen [::]:80; return 204; } server { listen 80; server_name a.test; return 204; }":             {"http://:80\n", `if !req.InNetwork("0.0.0.0/0") { return Abort(421) }`},
		"server { listen [::]:80; return 204; }":                                                                              {`if req.InNetwork("0.0.0.0/0") { return Abort(421) }`},
		"server { root DIR; location /up/ { types {} default_type a/b; } }":                                                   {"Content-Type: a/b"},
		"server { root DIR; location = /id { default_type a/b; } }":                                                           {"Content-Type: a/b"},
		"server { root DIR; location / { try_files $uri @404; } location @404 {" + app + "} }":                                {"proxy: http://127.0.0.1:3000"},
		"server { root DIR; location / { try_files $uri /503; } location /503 {" + app + "} }":                                {"rewrite: /503"},
		"server { root DIR; location / { try_files $uri =444; } }":                                                            {"respond: 403"},
		"server { location / { grpc_pass 127.0.0.1:9000; } }":                                                                 {"h2c://127.0.0.1:9000"},
		"upstream a { hash $cookie_ID; server a.test backup; server b.test; } server { location / { proxy_pass http://a; } }": {"cookie:ID", "backup: true", "host: a"},
		"limit_conn_zone $server_name zone=all:1m; server { limit_conn all 9; location / {" + app + "} }":                     {"concurrency_limit: {max: 9, by: site, zone: all}"},
		"set_real_ip_from 10.0.0.0/8; real_ip_header proxy_protocol; server { listen 81 proxy_protocol; }":                    {"trusted_proxies: 10.0.0.0/8", "proxy_protocol: '81'"},
		"server { root DIR; location / { if (!-e $request_filename) { rewrite ^ /a.html last; } } }":                          {"fallback: /a.html"},
		"\uFEFFserver {\r\n  location / { return 200 'a\r\n${x}'; set $x 1; }\r\n}\r\n":                                       {`Respond(200, "a\n")`},
	} {
		_, yaml, problems, err := imported(t, text)
		for _, part := range want {
			if err != nil || problems != "[]" || !strings.Contains(yaml, part) {
				t.Errorf("%s\nlacks %q: %v %s\n%s", text, part, err, problems, yaml)
			}
		}
	}
}

func TestWhatDiffersIsListed(t *testing.T) {
	const zone, varying = "limit_req_zone $binary_remote_addr zone=z:1m rate=1r/s;", "add_header Cache-Control public$arg_v; try_files $uri @app;"
	for _, c := range []struct{ text, listed, has, lacks string }{
		{zone + "server { location /a { limit_req zone=z;" + app + "} location / { limit_req zone=z burst=4;" + app + "} }", "a zone has one burst", "zone: z-", ""},
		{zone + "server { limit_req zone=z; limit_req_dry_run on; location / { limit_req_dry_run off;" + app + "} }", "limit_req_dry_run", "rate: 1/s", ""},
		{"server { root DIR; location / {" + varying + "} location @app {" + app + "} }", "Cache-Control is left out", "", "public"},
		{"server { location / { proxy_redirect ~^a /;" + app + "} }", "must be written out", "", "relocate"},
		{`server { location / { proxy_set_header Upgrade "";` + app + "} }", "WebSocket", "", ""},
		{"server { root DIR; default_type text/plain; }", "unknown extension", "", ""},
		{"server { listen 127.0.0.1:80; listen [::]:80; return 204; }", "does not listen on http://127.0.0.1:80", "Abort(421)", ""},
		{"server { listen [::]:80; set_real_ip_from ::1; return 204; }", "both IPv4 and IPv6", "", ""},
	} {
		_, yaml, problems, err := imported(t, c.text)
		if err != nil || !strings.Contains(problems, c.listed) || !strings.Contains(yaml, c.has) || c.lacks != "" && strings.Contains(yaml, c.lacks) {
			t.Errorf("%+v: %v\n%s", c, err, yaml)
		}
	}
}

func TestMissingRootClosesOnlyItsLocation(t *testing.T) {
	_, yaml, problems, err := imported(t, "server { root DIR/none; location / { try_files $uri @app; } location @app {"+app+"} location /:api/ {"+app+"} }")
	if err != nil || strings.Count(problems, "site.conf:") != 1 || !strings.Contains(problems, "cannot read") ||
		!strings.Contains(yaml, "{path: /, respond: 403}") || strings.Count(yaml, "proxy:") != 1 || !strings.Contains(yaml, "/%3Aapi/") {
		t.Errorf("%v %s\n%s", err, problems, yaml)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"server {\n listen 80\n}":      `site.conf:2: "listen" lacks its ;`,
		"server {\n":                   "site.conf:1: the block of \"server\" is never closed",
		"server {}\n}\ndeny all;":      "site.conf:2: this } closes nothing",
		"server { root 'a; }":          "never closed",
		"server { deny; }":             "deny lacks an argument",
		"location / {}":                "location is not allowed here",
		"include site.conf;":           "includes itself",
		"# nothing":                    "no server block",
		strings.Repeat("server {", 99): "nest more than",
	} {
		if _, _, _, err := imported(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, not %q", text, err, want)
		}
	}
}

func TestAddressListsKeepTheFirstMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		var networks []netip.Prefix
		var verbs []string
		text := ""
		for range 5 {
			networks = append(networks, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(r.IntN(16))}), 28+r.IntN(5)))
			verbs = append(verbs, []string{"allow", "deny"}[r.IntN(2)])
			text += fmt.Sprintf("%s %s;", verbs[len(verbs)-1], networks[len(networks)-1])
		}
		verbs = append(verbs, []string{"allow", "deny"}[r.IntN(2)])
		c, yaml, _, _ := imported(t, fmt.Sprintf("server { location / { %s %s all; %s} }", text, verbs[5], app))
		for last := range byte(17) {
			ip, first := netip.AddrFrom4([4]byte{10, 0, 0, last}), 0
			for first < 5 && !networks[first].Contains(ip) {
				first++
			}
			site := c.Sites[0]
			admits := site.Routes[0].Respond == nil && !site.Deny.Contains(ip) && (!strings.Contains(yaml, "allow:") || site.Allow.Contains(ip))
			if admits != (verbs[first] == "allow") {
				t.Fatalf("%s is admitted: %t, by %s %s all:\n%s", ip, admits, text, verbs[5], yaml)
			}
		}
	}
}

// Configurations with words and lines of others in them give a valid result, or a syntax error.
func TestMixedConfigurations(t *testing.T) {
	const runs = 60
	files, _ := filepath.Glob("../../e2e/testdata/import/*.conf")
	filled := strings.NewReplacer("@ADDR@", "8080", "@TLS@", "8443", "@ORIGIN@", "127.0.0.1:3000", "@FPM@", "127.0.0.1:9000",
		"@WWW@/public", "DIR", "@WWW@/php", "DIR", "@WWW@", "DIR", "include /etc/nginx/", "env ")
	var samples []string
	for _, file := range files {
		text, _ := os.ReadFile(file)
		sample, _, _ := strings.Cut(filled.Replace(string(text)), "\n#")
		samples = append(samples, sample)
	}
	argument, statement := regexp.MustCompile(` [^\s;{}]+`), regexp.MustCompile(`\w+ [^;{}\n]*;`)
	all := strings.Join(samples, "\n")
	choices := map[*regexp.Regexp][]string{
		argument:  append(argument.FindAllString(all, -1), slices.Repeat([]string{"", ` ""`, " /", " $", " =", " @", " ()", " ."}, 30)...),
		statement: statement.FindAllString(all, -1),
	}
	r, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range runs {
		text := samples[r.IntN(len(samples))]
		for _, part := range []*regexp.Regexp{argument, statement} {
			text = part.ReplaceAllStringFunc(text, func(old string) string {
				if r.IntN(20) > 0 {
					return old
				}
				return choices[part][r.IntN(len(choices[part]))]
			})
		}
		if _, _, _, err := imported(t, text); err == nil {
			valid++
		} else if !strings.Contains(err.Error(), "site.conf:") || strings.Contains(err.Error(), "valid configuration") {
			t.Fatalf("%v\nfrom:\n%s", err, text)
		}
	}
	if valid < runs/4 {
		t.Errorf("only %d were imported", valid)
	}
}
