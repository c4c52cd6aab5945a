package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestClosedStdout(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		reader, writer, err := os.Pipe()
		check(t, err)
		defer writer.Close()
		e := configure(t, engine, proxied, serveObjects)
		e.cmd.Stdout = writer
		e.run(t)
		reader.Close()
		dropped := regexp.MustCompile(`(?m)^edgego_log_dropped_lines_total [1-9]`)
		if !eventually(func() bool {
			e.fetch(t, object{1, 10}, "")
			resp, err := e.client.Get(e.adminURL + "/metrics") //nolint:bodyclose // describe closes it
			check(t, err)
			return dropped.MatchString(describe(resp.Header, resp.Body, &resp.Trailer))
		}) {
			t.Error("no dropped line was counted")
		}
		e.fetch(t, object{1, 10}, "")
	})
}

func TestOutOfDescriptors(t *testing.T) {
	needLinux(t)
	const limit, clients = 100, 150
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, proxied, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close") // so that each request dials
			serveObjects(w, r)
		})
		limited := exec.Command("sh", "-c", fmt.Sprintf("ulimit -n %d && exec edgego run", limit))
		limited.Dir, limited.Env = e.cmd.Dir, append(e.cmd.Env, "GOMAXPROCS=2")
		e.cmd = limited
		e.run(t)

		o, early := object{1, 1 << 20}, e.dial(t)
		serves := func(c *wire) { check(t, o.verify(c.ask(t, o.target()).Body)) } //nolint:bodyclose // verify closes it
		serves(early)
		var flood []*wire
		for range clients {
			flood = append(flood, e.dial(t))
		}
		if !eventually(func() bool { return e.status(t).Connections > limit/3 }) {
			t.Fatalf("only %d clients were accepted", e.status(t).Connections)
		}
		for range 5 {
			serves(early)
		}
		e.client.CloseIdleConnections()
		e.reload(t)
		if n := e.status(t).Connections; n >= limit {
			t.Errorf("%d connections under a limit of %d", n, limit)
		}

		// Those in the backlog were kept waiting, not dropped.
		for _, c := range flood[:clients-1] {
			c.Close()
		}
		serves(flood[clients-1])
	})
}

func TestPin(t *testing.T) {
	needLinux(t)
	allowed := func(t *testing.T, path string) string {
		status, err := os.ReadFile(path)
		check(t, err)
		return string(regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status)[1])
	}
	cpu := regexp.MustCompile(`\d+$`).FindString(allowed(t, "/proc/self/status"))
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, proxied+"pin: {cpus: "+cpu+"}", serveObjects).run(t)
		e.fetch(t, object{1, 10}, "")
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", e.cmd.Process.Pid))
		if loops := e.status(t).Loops; loops != 1 || len(threads) == 0 {
			t.Errorf("%d loops on %d threads: %v", loops, len(threads), err)
		}
		for _, thread := range threads {
			if got := allowed(t, thread); got != cpu {
				t.Errorf("%s may run on %s, want %s", thread, got, cpu)
			}
		}
	})
}
