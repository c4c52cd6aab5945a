package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// script is the state of one script, which plays both the client and the origin.
type script struct {
	*testscript.TestScript
	edge *edge
	env  []string // the origins' URLs, for the configuration

	responses []chan string // to the requests under way, oldest first
	arrivals  chan *originConn
	serving   *originConn
	wires     map[string]*wire
	over      chan struct{}
}

type scriptKey struct{}

// commands are described in README.md.
var commands = map[string]func(*script, []string){
	"start": (*script).start, "stop": (*script).stop, "signal": (*script).signal, "await": (*script).await,
	"request": (*script).request, "response": (*script).response,
	"origin": (*script).origin, "receive": (*script).receive, "reply": (*script).reply,
	"dial": (*script).dial, "accept": (*script).accept, "send": (*script).send, "expect": (*script).expect,
	"shut": (*script).shut, "close": (*script).close, "closed": (*script).closed,
}

func TestScripts(t *testing.T) {
	cmds := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range commands {
		cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			s := ts.Value(scriptKey{}).(*script)
			s.TestScript = ts
			command(s, args)
		}
	}
	eachEngine(t, func(t *testing.T, engine string) {
		testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: cmds, RequireExplicitExec: true,
			Setup: func(env *testscript.Env) error {
				env.Vars = append(env.Vars, raceOptions, "EDGEGO_CONFIG=main.yaml", "ENGINE="+engine)
				s := &script{arrivals: make(chan *originConn), wires: map[string]*wire{}, over: make(chan struct{})}
				env.Values[scriptKey{}] = s
				env.Defer(func() { s.finish(env.T().(testing.TB)) })
				return nil
			}})
	})
}

// finish holds every script to a clean end of its server.
func (s *script) finish(t testing.TB) {
	close(s.over)
	for _, w := range s.wires {
		w.Close()
	}
	if s.edge == nil {
		return
	}
	defer func() {
		if s.edge.kill(); t.Failed() {
			t.Logf("the server's log:\n%s", s.edge.read("stderr.log"))
		}
	}()
	if !t.Failed() {
		s.edge.stop(t)
	}
}

func (s *script) start([]string) {
	s.edge = newEdge(s, s.Getenv("WORK"), s.Getenv("ENGINE"))
	s.edge.cmd.Env = append(s.edge.cmd.Env, s.env...)
	s.edge.start(s)
	s.Setenv("ADDR", s.edge.addr)
	s.Setenv("ADMIN", strings.TrimPrefix(s.edge.adminURL, "http://"))
}

func (s *script) stop([]string) { s.edge.stop(s) }

func (s *script) signal(args []string) { s.Check(s.edge.cmd.Process.Signal(signals[args[0]])) }

func (s *script) await(args []string) {
	match := s.edge.await(s, filepath.FromSlash(args[0]), args[1])
	s.Setenv("MATCH", match[len(match)-1])
}

// message reads "Name: value" arguments and an "=body".
func message(args []string) (header http.Header, body string) {
	header = http.Header{}
	for _, arg := range args {
		if text, ok := strings.CutPrefix(arg, "="); ok {
			body = text
		} else {
			name, value, _ := strings.Cut(arg, ": ")
			header.Add(name, value)
		}
	}
	return header, body
}

// match wants a whole line of text to match each pattern, and none to match a "!pattern".
func (s *script) match(text string, patterns []string) {
	if !slices.ContainsFunc(patterns, func(p string) bool { return strings.HasPrefix(p, "broken") }) {
		patterns = append(patterns, "!broken: .*")
	}
	for _, arg := range patterns {
		pattern, unwanted := strings.CutPrefix(arg, "!")
		if regexp.MustCompile("(?m)^(?:"+pattern+")$").MatchString(text) == unwanted {
			s.Fatalf("%#q does not hold for:\n%s", arg, text)
		}
	}
}

func (s *script) writeFile(name string, data []byte) {
	s.Check(os.WriteFile(s.MkAbs(name), data, 0o600))
}
