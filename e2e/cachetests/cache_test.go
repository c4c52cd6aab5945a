//go:build suites

package cachetests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"edgego/internal/testrig"
)

// goals are, for each kind of test that is scored, how many the suite has and how many must pass.
var goals = []struct {
	kind         string
	total, least int
}{
	{"required", 157, 139},
	{"optimal", 86, 75},
}

// explanations is the page that must name every test that edgego misses.
const explanations = "../../docs/caching.md"

const config = `data_dir: ./state
admin: off
access_log: off
sites:
  - listen: %q
    routes:
      - {path: /, proxy: "http://%s", cache: {heuristic: true}}
`

func TestEdgego(t *testing.T) {
	s := install(t)
	outcomes := s.run(t, startEdgego(t, s.startOrigin(t)))

	page, err := os.ReadFile(explanations)
	if err != nil {
		t.Error(err)
	}
	explained := regexp.MustCompile(`[\w=-]+`).FindAllString(string(page), -1)

	for _, goal := range goals {
		total, misses := s.score(outcomes, goal.kind)
		for _, m := range misses {
			t.Logf("%s %s: %s", goal.kind, m.id, m.reason)
			if !slices.Contains(explained, m.id) {
				t.Errorf("%s does not explain %s", explanations, m.id)
			}
		}
		passed := total - len(misses)
		t.Logf("%d of %d %s tests pass", passed, total, goal.kind)
		if total != goal.total || passed < goal.least {
			t.Errorf("want at least %d of %d %s tests", goal.least, goal.total, goal.kind)
		}
	}
}

func startEdgego(t *testing.T, origin string) (addr string) {
	t.Helper()
	dir, addr := t.TempDir(), freeAddr(t)
	bin, err := testrig.Build(dir, "edgego/cmd/edgego")
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "edgego.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, config, addr, origin), 0o600); err != nil {
		t.Fatal(err)
	}
	serve(t, exec.Command(bin, "run", "-c", file), dir, addr)
	return addr
}

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := testrig.FreeAddr()
	if err != nil {
		t.Fatal(err)
	}
	return addr
}

// serve runs a server until the test ends, and shows its output if the test fails.
func serve(t *testing.T, cmd *exec.Cmd, dir, addr string) {
	t.Helper()
	p, err := testrig.Serve(cmd, dir, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), p.Output())
		}
	})
}
