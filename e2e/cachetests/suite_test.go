//go:build suites

package cachetests

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const (
	npmName    = "http-cache-tests"
	npmVersion = "0.4.5"
)

// listenOnLoopback is preloaded into the origin, which has no setting for its address.
const listenOnLoopback = `import {Server} from "http"; const {listen} = Server.prototype;
	Server.prototype.listen = function (port) { return listen.call(this, port, "127.0.0.1") }`

// A suite is an installed copy of the npm package.
type suite struct {
	dir   string
	tests []test
}

func install(t *testing.T) *suite {
	t.Helper()
	root := t.TempDir()
	output(t, root, nil, "npm", "install", "--prefix", root, "--prefer-offline",
		"--ignore-scripts", "--no-audit", "--no-fund", npmName+"@"+npmVersion, "ajv@6.12.6") // export.mjs imports ajv.
	s := &suite{dir: filepath.Join(root, "node_modules", npmName)}
	var groups []struct {
		ID    string `json:"id"`
		Tests []test `json:"tests"`
	}
	s.node(t, &groups, nil, "export.mjs")
	for _, g := range groups {
		if g.ID != "surrogate-control" { // An extension, outside the suite's own index and totals.
			s.tests = append(s.tests, g.Tests...)
		}
	}
	return s
}

func (s *suite) startOrigin(t *testing.T) (addr string) {
	t.Helper()
	addr = freeAddr(t)
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("node", "--import", "data:text/javascript,"+listenOnLoopback, "server/server.mjs")
	cmd.Env = append(os.Environ(), "npm_config_protocol=http", "npm_config_port="+port, "npm_config_pidfile=server.pid")
	serve(t, cmd, s.dir, addr)
	return addr
}

// run tests the cache at addr.
func (s *suite) run(t *testing.T, addr string) (o outcomes) {
	t.Helper()
	s.node(t, &o, []string{"npm_config_base=http://" + addr, "npm_config_id=", "npm_package_config_id="}, "--no-warnings", "cli.mjs")
	return o
}

// node runs a script that prints JSON, and decodes that into result.
func (s *suite) node(t *testing.T, result any, env []string, args ...string) {
	t.Helper()
	if err := json.Unmarshal(output(t, s.dir, env, "node", args...), result); err != nil {
		t.Fatalf("node %v: %v", args, err)
	}
}

func output(t *testing.T, dir string, env []string, name string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}
