package h3

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edgego/internal/msg"
	"edgego/internal/testrig"
)

// ngtcp2 returns a way to run that project's client, whose QUIC and HTTP/3 share
// no code with ours, in dir. A run returns the body that it has received.
func (r *rig) ngtcp2(dir string) func(options string) string {
	bin, err := testrig.Tool("gtlsclient")
	if err != nil && os.Getenv("CI") != "true" {
		r.Skip(err)
	} else if err != nil {
		r.Fatal(err)
	}
	return func(options string) string {
		ctx, cancel := context.WithTimeout(r.Context(), long)
		defer cancel()
		args := strings.Fields("--quiet --exit-on-all-streams-close --download=. " + options)
		cmd := exec.CommandContext(ctx, bin, append(args, "127.0.0.1", strconv.Itoa(r.Addr().Port), "https://a.test/body")...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			r.Fatalf("%v: %s", err, out)
		}
		return string(must(os.ReadFile(filepath.Join(dir, "body"))))
	}
}

func TestNgtcp2Transfers(t *testing.T) {
	dir, sent := t.TempDir(), noise(1<<20)
	run := start(t, echo).ngtcp2(dir)
	equal(t, os.WriteFile(filepath.Join(dir, "upload"), []byte(sent), 0o600), nil)
	for _, options := range []string{"", "--nat-rebinding --change-local-addr=5ms", "--max-stream-data-bidi-local=1K --max-stream-window=4K"} {
		if got := run("--http-method=PUT --data=upload " + options); got != sent {
			t.Errorf("%s: %d bytes came back as %d", options, len(sent), len(got))
		}
	}
}

func TestNgtcp2SendsEarlyRequests(t *testing.T) {
	run := start(t, func(req *msg.Request) (*msg.Response, error) {
		return text(req, strconv.FormatBool(req.Early))
	}).ngtcp2(t.TempDir())
	const resume = "--session-file=session --tp-file=parameters"
	equal(t, run(resume), "false")
	// On loopback the end of the handshake can win the race with the request's handler.
	eventually(t, func() bool { return run(resume) == "true" })
}
