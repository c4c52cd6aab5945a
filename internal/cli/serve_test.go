//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgego/internal/admin"
	"edgego/internal/testrig"
)

// A host is a folder in which one edgego serves and others talk to it.
type host struct {
	*testing.T
	dir, listen, admin string
	server             *exec.Cmd
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{T: t, dir: t.TempDir()}
	var err error
	h.listen, err = testrig.FreeAddr()
	h.must(err)
	h.admin, err = testrig.FreeAddr()
	h.must(err)
	return h
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.Context(), "edgego", args...)
	cmd.Dir = h.dir
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+h.dir, "EDGEGO_CONFIG=")
	return cmd
}

// start runs the server, and waits until it is ready.
func (h *host) start(output io.Writer, args ...string) {
	h.server = h.command(args...)
	h.server.Stdout, h.server.Stderr = output, output
	h.must(h.server.Start())
	h.Cleanup(func() { _ = h.server.Wait() }) // the test's context has killed it
	h.eventually("the server is ready", func() bool { return get(h.admin, "/readyz") == "ok\n" })
}

// run runs a command to its end, checks its exit status and returns its output.
func (h *host) run(status int, args ...string) string {
	h.Helper()
	cmd := h.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		h.Fatalf("edgego %v: %v, want exit status %d\n%s", args, err, status, out)
	}
	return string(out)
}

func (h *host) signal(s syscall.Signal) { h.must(h.server.Process.Signal(s)) }

func (h *host) wantExit(status int) {
	h.Helper()
	if err := h.server.Wait(); h.server.ProcessState.ExitCode() != status {
		h.Errorf("the server ended with %v, want exit status %d", err, status)
	}
}

func (h *host) eventually(what string, done func() bool) {
	h.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (h *host) wantIn(text, part string) {
	h.Helper()
	if !strings.Contains(text, part) {
		h.Errorf("want %q in:\n%s", part, text)
	}
}

func (h *host) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(h.dir, name))
	return string(data)
}

// origin starts a server and returns its URL.
func (h *host) origin(serve func() string) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, serve()) }))
	h.Cleanup(s.Close)
	return s.URL
}

func (h *host) configure(proxy string) {
	text := fmt.Sprintf("admin: %s\naccess_log: access.log\nsites:\n- listen: %s\n  routes:\n  - proxy: %s\n", h.admin, h.listen, proxy)
	h.must(os.WriteFile(filepath.Join(h.dir, "edgego.yaml"), []byte(text), 0o600))
}

// get returns the body of a response, or else the error.
func get(addr, path string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + addr + path)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

func TestReload(t *testing.T) {
	h := newHost(t)
	first, second := h.origin(func() string { return "first" }), h.origin(func() string { return "second" })
	h.configure(first)
	h.start(nil, "run")
	h.wantIn(get(h.listen, "/"), "first")

	h.configure(second)
	h.wantIn(h.run(0, "reload"), "edgego.yaml: generation 2\n")
	h.wantIn(get(h.listen, "/"), "second")

	h.configure("${EDGEGO_UNSET}")
	h.wantIn(h.run(1, "reload"), "edgego.yaml:6:12: proxy: the environment variable EDGEGO_UNSET is not set")
	h.wantIn(get(h.listen, "/"), "second")
	var status admin.Status
	h.must(json.Unmarshal([]byte(h.run(0, "status", "--json")), &status))
	if status.PID != h.server.Process.Pid || status.Generation != 2 {
		t.Errorf("status = %+v", status)
	}

	h.configure(first)
	h.signal(syscall.SIGHUP)
	h.eventually("HUP has reloaded", func() bool { return get(h.listen, "/") == "first" })
}

func TestUSR1ReopensTheLog(t *testing.T) {
	h := newHost(t)
	h.configure(h.origin(func() string { return "ok" }))
	h.start(nil, "run")
	h.must(os.Rename(filepath.Join(h.dir, "access.log"), filepath.Join(h.dir, "rotated.log")))
	h.signal(syscall.SIGUSR1)
	h.eventually("the new log has a line", func() bool {
		get(h.listen, "/after")
		return strings.Contains(h.read("access.log"), "/after")
	})
}

func TestStop(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT} {
		for _, twice := range []bool{false, true} {
			t.Run(fmt.Sprintf("%v twice=%t", s, twice), func(t *testing.T) {
				h := newHost(t)
				arrived, release, reply := make(chan struct{}), make(chan struct{}), make(chan string, 1)
				origin := h.origin(func() string { close(arrived); <-release; return "finished" })
				h.start(nil, "proxy", origin, "--listen", h.listen, "--admin", h.admin)
				go func() { reply <- get(h.listen, "/") }()
				select {
				case <-arrived:
				case early := <-reply:
					t.Fatalf("the request did not reach the origin: %s", early)
				}

				h.signal(s)
				h.eventually("the drain has begun", func() bool { return get(h.admin, "/readyz") != "ok\n" })
				if twice {
					defer close(release)
					h.signal(s)
					h.wantExit(exitFailed)
					return
				}
				close(release)
				h.wantIn(<-reply, "finished")
				h.wantExit(exitDone)
			})
		}
	}
}

func TestClosedOutputIsSurvived(t *testing.T) {
	h := newHost(t)
	r, w, err := os.Pipe()
	h.must(err)
	h.must(r.Close())
	h.start(w, "demo", "--listen", h.listen, "--admin", h.admin)
	h.must(w.Close())
	h.wantIn(get(h.listen, "/private"), "answer number 1,")
	h.signal(syscall.SIGTERM)
	h.wantExit(exitDone)
}

func TestDemo(t *testing.T) {
	h := newHost(t)
	out, err := os.Create(filepath.Join(h.dir, "out"))
	h.must(err)
	h.start(out, "demo", "--listen", h.listen, "--admin", h.admin, "--access-log", "off")
	h.must(out.Close())
	h.eventually("the tour is printed", func() bool { return strings.Contains(h.read("out"), "Ctrl-C") })
	h.wantIn(h.read("out"), "curl -i http://"+h.listen+"/cached\n")
	h.wantIn(h.read("out"), "edgego status --admin "+h.admin+"\n")
	h.wantIn(get(h.listen, "/cached"), "answer number 1,")
	h.wantIn(h.read("out"), "curl -N http://"+h.listen+"/live/chat\n")
	h.wantIn(get(h.listen, "/chat"), "new EventSource")
	h.wantIn(get(h.listen, "/live/"), "name a channel")

	h.wantIn(h.run(0, "status", "--admin", h.admin), "listeners    http://"+h.listen)
	h.wantIn(h.run(1, "reload", "--admin", h.admin), "the reload was refused")
}
