package e2e

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"edgego/internal/testrig"
)

var _ = addCommands(map[string]func(*script, []string){"fpm": (*script).fpm, "becomes": (*script).becomes})

const fpmConfig = `[global]
error_log = %[1]s/fpm.log
[socket]
listen = %[1]s/fpm.sock
pm = static
pm.max_children = 2
pm.max_requests = 20
[port]
listen = %[2]s
pm = static
pm.max_children = 2
`

// fpm is a php-fpm with two workers on a Unix socket, and two on a port.
type fpm struct{ socket, port string }

// startFPM returns nil if php-fpm, whose name has its version, is not installed. CI must have it.
func startFPM(t failer, cleanup func(func())) *fpm {
	found := surely(filepath.Glob("/usr/sbin/php-fpm*"))
	if len(found) == 0 && os.Getenv("CI") == "true" {
		t.Fatalf("php-fpm is not installed")
	} else if len(found) == 0 {
		return nil
	}
	dir, addr := surely(os.MkdirTemp("", "fpm")), surely(testrig.FreeAddr()) // a socket's path must be short
	cleanup(func() { _ = os.RemoveAll(dir) })
	conf := filepath.Join(dir, "fpm.conf")
	check(t, os.WriteFile(conf, fmt.Appendf(nil, fpmConfig, dir, addr), 0o600))
	process, err := testrig.Serve(exec.Command(found[0], "-n", "-F", "-R", "-y", conf, "-d", "display_errors=0", "-d", "log_errors=1"), dir, addr)
	check(t, err)
	cleanup(process.Stop)
	return &fpm{"unix:" + filepath.Join(dir, "fpm.sock"), addr}
}

// fpm starts one, with its addresses in $FPM and $FPM_PORT.
func (s *script) fpm([]string) {
	server := startFPM(s, s.Defer)
	if server == nil {
		s.Value(testKey{}).(testing.TB).Skip("php-fpm is not installed")
	}
	s.env = append(s.env, "FPM="+server.socket, "FPM_PORT="+server.port, "WORK="+s.Getenv("WORK"))
}

// becomes waits until the body for a target starts with a text.
func (s *script) becomes(args []string) {
	if !eventually(func() bool {
		_, body, _ := s.edge.get(args[0])
		return strings.HasPrefix(string(body), args[1])
	}) {
		s.Fatalf("%s never starts with %q", args[0], args[1])
	}
}

// servePHP runs a configuration before the given files, with $FPM, $FPM_PORT and their folder as $ROOT.
func (s setup) servePHP(t *testing.T, config string, files map[string]string) *edge {
	server := startFPM(t, t.Cleanup)
	if server == nil {
		t.Skip("php-fpm is not installed")
	}
	e := s.newEdge(t, t.TempDir())
	e.write(t, "edgego.yaml", config)
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(e.path("www/"+name)), 0o700))
		e.write(t, "www/"+name, text)
	}
	e.cmd.Env = append(e.cmd.Env, "FPM="+server.socket, "FPM_PORT="+server.port, "ROOT="+e.path("www"))
	return e.run(t)
}

const phpSite = `sites:
  listen: "127.0.0.1:0"
  routes:
    - {php: {server: "${FPM}", root: www}, compress: false}
    - {path: /port/, strip_prefix: true, php: {server: "${FPM_PORT}", root: www, reuse: always}, compress: false}
`

// textOf returns the body of a response, or why there is none.
func textOf(resp *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

// The script writes more than any socket holds before it reads.
func TestPHPBodies(t *testing.T) {
	const echo = `<?php echo str_repeat('x', $_GET['first']); $body = file_get_contents('php://input');
		echo $_SERVER['CONTENT_LENGTH'], ' ', md5($body);`
	eachSetupWhere(t, setup.isSample, func(t *testing.T, s setup) {
		e := s.servePHP(t, phpSite, map[string]string{"index.php": echo})
		for i, size := range []int{0, 60 << 10, 60<<10 + 1, 1 << 20} {
			sent := object{i, size}.bytes()
			for target, body := range map[string]io.Reader{"/": bytes.NewReader(sent), "/port/": io.MultiReader(bytes.NewReader(sent))} {
				req := surely(http.NewRequest("PUT", e.url(fmt.Sprint(target, "?first=", size)), body))
				if got, want := textOf(e.client.Do(req)), fmt.Sprintf("%s%d %x", strings.Repeat("x", size), size, md5.Sum(sent)); got != want {
					t.Errorf("%d bytes to %s: got %d, ending in %q", size, target, len(got), got[max(len(got)-99, 0):])
				}
			}
		}
		if left, _ := os.ReadDir(e.path("state/uploads")); len(left) > 0 {
			t.Errorf("the spool still has %v", left)
		}
	})
}

func TestPHPWorkers(t *testing.T) {
	files := map[string]string{
		"index.php": `<?php echo $_GET['n']; if ($_GET['n'] % 5 == 0) { fastcgi_finish_request(); error_log('late'); }`,
		"work.php":  `<?php echo 'done'; if (isset($_GET['stay'])) { fastcgi_finish_request(); while (!file_exists('leave')) usleep(5000); }`,
	}
	eachEngine(t, func(t *testing.T, engine string) {
		e := setup{engine, h1, h1}.servePHP(t, phpSite, files)

		// More clients than workers, which retire as they go and write after their replies have ended.
		var clients sync.WaitGroup
		for client := range 8 {
			clients.Go(func() {
				for i := range 18 {
					n := fmt.Sprint(client*1001 + i)
					req := surely(http.NewRequest([]string{"POST", "GET", "GET"}[i%3], e.url([]string{"/", "/port/"}[client%2]+"?n="+n), nil))
					if got := textOf(e.client.Do(req)); got != n {
						t.Errorf("%s %s: got %q", req.Method, req.URL, got)
					}
				}
			})
		}
		clients.Wait()

		// A worker that goes on after its reply gets no request, while the other is free.
		for _, query := range []string{"", "", "", "", "?stay", "", "", ""} {
			if _, body, err := e.get("/work.php" + query); err != nil || string(body) != "done" {
				t.Fatalf("%q: %q, %v", query, body, err)
			}
		}
		e.write(t, "www/leave", "")
	})
}

func TestWordPressExample(t *testing.T) {
	const page = `<?php $editor = $_COOKIE['wordpress_logged_in_1'] ?? null;
		echo $editor ? "draft for $editor" : 'public', ' with ', count($_COOKIE), ' cookies, run ', bin2hex(random_bytes(8));`
	example := strings.Replace(string(surely(os.ReadFile("../examples/wordpress.yaml"))), "127.0.0.1:8080", "127.0.0.1:0", 1)
	e := setup{allowedEngines()[0], h1, h1}.servePHP(t, strings.Replace(example, "ttl: 1m", "ttl: 1h", 1), map[string]string{
		"index.php": page, "wp-admin/index.php": page, "xmlrpc.php": page, "wp-content/uploads/a.php": page, "wp-content/a.css": "p {}",
		"wp-login.php": `<?php setcookie('wordpress_logged_in_1', 'ada'); echo 'welcome';`,
	})
	seen := map[string]bool{}
	for _, step := range []struct {
		target, cookie, want string
		again                bool // the very text that came before
	}{
		{"/hello/", "wordpress_logged_in_1=ada", "draft for ada", false},
		{"/hello/", "_ga_1=x", "public with 0 cookies", false},
		{"/hello/", "", "public", true},
		{"/hello/", "_ga=y; _gid=z", "public", true},
		{"/hello/", "_ga=y; wordpress_logged_in_1=ada", "draft for ada", false},
		{"/hello/", "wordpress_logged_in_1=ada", "draft for ada", false},
		{"/hello/", "", "public", true},
		{"/wp-admin/", "", "public", false},
		{"/wp-admin/", "", "public", false},
		{"/wp-login.php", "", "welcome", false},
		{"/wp-content/a.css", "", "p {}", false},
		{"/wp-content/uploads/a.php", "", "403 Forbidden: scripts", false},
		{"/xmlrpc.php/x", "", "403 Forbidden: this path", false},
	} {
		req := surely(http.NewRequest("GET", e.url(step.target), nil))
		if step.cookie != "" {
			req.Header.Set("Cookie", step.cookie)
		}
		got := textOf(e.client.Do(req))
		if !strings.HasPrefix(got, step.want) || seen[got] != step.again {
			t.Errorf("%+v: got %q, seen before: %v", step, got, seen[got])
		}
		seen[got] = true
	}
}
