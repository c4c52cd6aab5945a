package nginx

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edgego/internal/nginx/conf"
)

// statements are put into a fuzzed file whole, since changes to single bytes seldom spell a directive.
var statements = strings.Split(`server { }
server { listen 81; server_name b.test; root DIR; }
listen 80 default_server;
listen [::]:80;
listen 443 ssl http2;
listen 81 proxy_protocol;
server_name a.test *.a.test .c.test;
server_name ~^(?<sub>\w+)\.a\.test$ "";
location / { }
location /a { }
location /a/ { }
location ^~ /a/b/ { }
location = /a { }
location = /a.html { internal; }
location ~ \.php$ { fastcgi_pass 127.0.0.1:9000; }
location ~* ^/a/(.+)\.(png|css)$ { }
location ~ /\.(?!well-known) { deny all; }
location ~ ^/a(?!.*\.x$) { }
location @app { proxy_pass http://127.0.0.1:3000; }
limit_except GET { deny all; }
if ($host = a.test) { }
if ($arg_a ~* ^(b)) { }
if ($request_method !~ ^(GET|HEAD)$) { }
if ($m) { }
if (!-e $request_filename) { }
root DIR;
alias DIR/;
alias DIR/$1;
index index.php a.html;
try_files $uri $uri/ /index.php?$args;
try_files $uri $uri.html =404;
try_files /a.html $uri @app;
error_page 404 = @app;
error_page 404 500 /a.html;
return 200 "$m $1 $uri";
return 301 https://$host$request_uri;
return 444;
rewrite ^/a/(.*)$ /b/$1 last;
rewrite ^/b(.*) /a$1?c=$arg_c? break;
rewrite ^ /a;
rewrite ^/(\w+) https://b.test/$1 permanent;
break;
internal;
set $m $m$cookie_a;
set $m 1;
map $http_a $m { default 0; a 1; ~^b(.) $1; }
map $host $m { hostnames; *.a.test 1; }
geo $m { default 0; 10.0.0.0/8 1; }
proxy_pass http://127.0.0.1:3000;
proxy_pass http://app/b/;
proxy_pass https://origin.test$request_uri;
grpc_pass app;
fastcgi_pass app;
fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
fastcgi_param A $http_a;
upstream app { server a.test weight=2 max_fails=1; server b.test backup; }
hash $cookie_a consistent;
least_conn;
proxy_set_header Host $host;
proxy_set_header X-A $m;
proxy_redirect http://app/ /a/;
proxy_hide_header X-A;
proxy_read_timeout 1m30s;
proxy_next_upstream error http_502;
proxy_cache_path DIR keys_zone=c:1m max_size=1g;
proxy_cache c;
proxy_cache_valid 200 404 1h;
proxy_cache_key $host$uri$cookie_a;
proxy_cache_bypass $cookie_a $m;
proxy_cache_use_stale error updating;
add_header X-A $m always;
add_header Cache-Control public;
expires 1d;
gzip on;
gzip_static on;
default_type a/b;
client_max_body_size 8m;
allow 10.0.0.0/8;
deny all;
satisfy any;
auth_basic a; auth_basic_user_file DIR/users;
auth_request /a;
auth_request_set $m $upstream_http_a;
limit_req_zone $binary_remote_addr zone=r:1m rate=1r/s;
limit_req zone=r burst=2 nodelay;
limit_conn_zone $server_name zone=n:1m;
limit_conn n 2;
set_real_ip_from 10.0.0.0/8;
real_ip_header proxy_protocol;
ssl_certificate DIR/a.pem; ssl_certificate_key DIR/a.pem;
ssl_verify_client on;
ssl_reject_handshake on;
ssl_preread on;
proxy_protocol on;`, "\n")

// withStatements takes pairs of bytes: after which ; or brace to put a statement, and which.
func withStatements(text string, picks []byte) string {
	for pick := range slices.Chunk(picks[:min(len(picks), 80)&^1], 2) {
		places := []int{0}
		for i, c := range text {
			if c == ';' || c == '{' || c == '}' {
				places = append(places, i+1)
			}
		}
		at := places[int(pick[0])%len(places)]
		text = text[:at] + "\n" + statements[int(pick[1])%len(statements)] + text[at:]
	}
	return text
}

var ownFile = regexp.MustCompile(`^(DIR(/(\w|\$\d)*(\.\w+)?)*|\$document_root\$fastcgi_script_name)$`)

// namesOtherFiles reports whether a block names a file outside the test's folder.
func namesOtherFiles(block *conf.Directive) bool {
	return slices.ContainsFunc(block.Block, func(d *conf.Directive) bool {
		switch words := strings.ToUpper(strings.Join(d.Args, " ")); {
		case len(d.Args) == 0:
		case names{"root", "alias", "*certificate*", "*_file", "*_path"}.has(d.Name):
			return !ownFile.MatchString(d.Args[0])
		case d.Name == "fastcgi_param" && (strings.Contains(words, "FILENAME") || strings.Contains(words, "ROOT ")):
			return len(d.Args) != 2 || !ownFile.MatchString(d.Args[1])
		}
		return namesOtherFiles(d)
	})
}

// FuzzImport checks that any file gives either a configuration that edgego takes, or an error that its author can mend.
func FuzzImport(f *testing.F) {
	const whole = "events {} http { root DIR; %s }"
	for _, inside := range []string{
		"server { }",
		"server { location / { } location /a/ { } location ~ \\.php$ { fastcgi_pass 127.0.0.1:9000; } }",
		"upstream app { server a.test; } server { listen 80; location / {" + app + "} location /a { proxy_pass http://app/b; } }",
		"map $uri $m { /a /b; } server { if ($m) { return 301 $m; } rewrite ^/a/(.*) /b/$1; location /b/ { try_files $uri =404; } }",
		"server { location / { try_files $uri =A04; } }",
	} {
		f.Add(strings.Replace(whole, "%s", inside, 1), []byte(nil))
	}
	f.Add("events {} stream { upstream app { server a.test:53; } server { listen 53 udp; proxy_pass app; proxy_timeout 1s; } }", []byte(nil))
	f.Add("events {} stream { map $ssl_preread_server_name $to { a.test 10.0.0.1:443; default 10.0.0.2:443; }"+
		" server { listen 443; ssl_preread on; proxy_pass $to; } }", []byte(nil))
	for i := range 10 {
		var picks []byte
		for n := i; n < len(statements); n += 10 {
			picks = append(picks, 5, byte(n))
		}
		f.Add(strings.Replace(whole, "%s", "server { }", 1), picks)
	}
	sites, _ := filepath.Glob("../../e2e/testdata/import/*.conf")
	folder, address, unread := regexp.MustCompile(`@(WWW|DIR|CERT)@(/\w+)*(\.\w+)?`), regexp.MustCompile(`@[A-Z0-9]+@`), regexp.MustCompile(`(?m)^#.*\n|include [^;]*;`)
	for _, name := range sites {
		text, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(address.ReplaceAllString(folder.ReplaceAllString(unread.ReplaceAllString(string(text), ""), "DIR"), "127.0.0.1:3000"), []byte(nil))
	}
	path := filepath.Join(f.TempDir(), "site.conf")
	mendable := regexp.MustCompile(`site\.conf:\d+: |there is no server block`)
	f.Fuzz(func(t *testing.T, text string, picks []byte) {
		text = withStatements(text, picks)
		if strings.Contains(strings.ReplaceAll(text, "\x00", ""), "include") { // also in UTF-16
			return
		} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		} else if source, err := conf.Read(path); err != nil || namesOtherFiles(source.Main) {
			return
		}
		t.Log(text)
		if _, _, _, err := imported(t, text); err != nil && !mendable.MatchString(err.Error()) {
			t.Fatal(err)
		}
	})
}
