//go:build suites

package e2e

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"testing"
)

func TestH2spec(t *testing.T) {
	rows := []setup{{"uring", h2, h1}, {"uring", h2c, h1}, {"epoll", h2, h1}, {"epoll", h2c, h1}, {"std", h2, h1}, {"std", h2c, h1}}
	eachOf(t, rows, func(t *testing.T, s setup) {
		// It wants a 200 with a short body for both GET and POST.
		e := s.configure(t, proxied, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, "hello, h2spec\n")
		}).run(t)
		host, port, err := net.SplitHostPort(e.addr)
		check(t, err)
		args := []string{"--host", host, "--port", port, "--timeout", "5"}
		if s.client.secure() {
			args = append(args, "--tls", "--insecure")
		}
		report, err := exec.CommandContext(t.Context(), tool(t, "h2spec"), args...).CombinedOutput()
		if s.client.secure() {
			wantContains(t, string(report), "\n145 tests, 145 passed, 0 skipped, 0 failed\n")
			check(t, err)
			return
		}
		// On a port that speaks HTTP/1.1 too, a wrong preface is a bad request line and gets 400.
		wantContains(t, string(report), "\n145 tests, 144 passed, 0 skipped, 1 failed\n")
		wantContains(t, string(report), "× 2: Sends invalid connection preface")
	})
}
