package e2e

import (
	"flag"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"edgego/internal/buf"
	"edgego/internal/cli"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 15 * time.Second

// raceOptions spares each child process the race detector's pause at exit.
const raceOptions = "GORACE=atexit_sleep_ms=0"

// TestMain puts the test binary on PATH as edgego, so that -race covers the server.
func TestMain(m *testing.M) {
	parallel := "8"     // the tests mostly wait
	if buf.Invariants { // but under the race detector they compute, and would starve each other
		parallel = "4"
	}
	_ = flag.Set("test.parallel", parallel) // the command line overrides this
	testscript.Main(m, map[string]func(){"edgego": func() { os.Exit(cli.Main()) }})
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
}

func needSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
}

// failer is what a Go test and a script have in common.
type failer interface {
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	if h, ok := t.(interface{ Helper() }); ok {
		h.Helper()
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// eventually polls for a state that announces itself in no other way.
func eventually(done func() bool) bool {
	for end := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// next receives from c.
func next[T any](t failer, c <-chan T, what string) (v T) {
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("waited in vain for %s", what)
	}
	return v
}

// within returns what f does, unless that takes too long.
func within[T any](t failer, what string, f func() T) T {
	result := make(chan T, 1)
	go func() { result <- f() }()
	return next(t, result, what)
}

func wantContains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is missing from:\n%s", part, text)
	}
}
