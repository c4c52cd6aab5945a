package testrig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Redis is a redis-server on loopback, which keeps its address and folder through restarts.
type Redis struct {
	Addr string

	dir     string
	process *Process // nil while it is down
}

// NewRedis chooses an address, and starts nothing yet. The caller must call Kill in the end.
func NewRedis(dir string) (*Redis, error) {
	addr, err := FreeAddr()
	return &Redis{Addr: addr, dir: dir}, err
}

// URL returns the value for the redis setting.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Start runs the server, which saves nothing unless options such as "--appendonly", "yes" say so.
func (r *Redis) Start(options ...string) error {
	bin, err := Tool("redis-server")
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(r.Addr)
	args := append([]string{"--bind", host, "--port", port, "--dir", r.dir, "--save", ""}, options...)
	r.process, err = Serve(exec.Command(bin, args...), r.dir, r.Addr)
	return err
}

// Stop ends the server in good order, if it runs.
func (r *Redis) Stop() {
	if r.process != nil {
		r.process.Stop()
		r.process = nil
	}
}

// Kill ends the server as a crash would, if it runs.
func (r *Redis) Kill() {
	if r.process != nil {
		r.process.Kill()
		r.process = nil
	}
}

// Do runs a command through redis-cli, and returns the reply as text.
func (r *Redis) Do(command ...string) (string, error) {
	host, port, _ := net.SplitHostPort(r.Addr)
	out, err := exec.Command("redis-cli", append([]string{"-e", "-h", host, "-p", port}, command...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("redis-cli %s: %w: %s", command, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// RedisFor returns a Redis, not yet started, that ends with a test. Outside CI, a missing redis-server skips the test.
func RedisFor(t testing.TB) *Redis {
	if _, err := Tool("redis-server"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	r, err := NewRedis(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Kill)
	return r
}
