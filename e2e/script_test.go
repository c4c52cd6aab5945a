package e2e

import (
	"context"
	"errors"
	"maps"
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
	setup setup
	edge  *edge
	env   []string // the origins' URLs, for the configuration

	ctx    context.Context // ends with the script
	cancel context.CancelFunc

	responses         []chan string // to the requests under way, oldest first
	answered, counted uint64        // responses read since the server had counted so many requests
	ending            bool          // the server was told to stop
	arrivals          chan exchange
	serving           exchange
	streams           map[string]stream
	wires             map[string]*wire
}

type (
	scriptKey struct{}
	testKey   struct{}
)

// commands are described in README.md.
var commands = map[string]func(*script, []string){
	"start": (*script).start, "drain": (*script).drain, "signal": (*script).signal, "await": (*script).await,
	"request": (*script).request, "response": (*script).response,
	"origin": (*script).origin, "receive": (*script).receive, "reply": (*script).reply,
	"open": (*script).open, "gets": (*script).gets, "take": (*script).take, "head": (*script).head,
	"write": (*script).write, "read": (*script).read, "end": (*script).end, "rest": (*script).rest,
	"abort": (*script).abort, "cancelled": (*script).cancelled, "refuse": (*script).refuse, "goaway": (*script).goaway,
	"dial": (*script).dial, "accept": (*script).accept, "send": (*script).send, "expect": (*script).expect,
	"shut": (*script).shut, "close": (*script).close, "closed": (*script).closed,
}

// addCommands lets a file bring commands of its own.
func addCommands(more map[string]func(*script, []string)) bool {
	maps.Copy(commands, more)
	return true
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
	eachSetup(t, func(t *testing.T, setup setup) {
		testscript.Run(t, testscript.Params{Files: setup.scripts(t), Cmds: cmds, Condition: setup.holds, RequireExplicitExec: true,
			Setup: func(env *testscript.Env) error {
				env.Vars = append(env.Vars, raceOptions, "EDGEGO_CONFIG=main.yaml",
					"ENGINE="+setup.engine, "SCHEME="+setup.client.scheme(), "VERSION="+setup.client.number())
				s := &script{setup: setup, arrivals: make(chan exchange, 64), streams: map[string]stream{}, wires: map[string]*wire{}}
				s.ctx, s.cancel = context.WithCancel(context.Background())
				env.Values[scriptKey{}], env.Values[testKey{}] = s, env.T()
				env.Defer(func() { s.finish(env.T().(testing.TB)) })
				return nil
			}})
	})
}

// The commands that speak HTTP/1.1 byte by byte, on each side.
var rawClient, rawOrigin = regexp.MustCompile(`(?m)^dial `), regexp.MustCompile(`(?m)^(accept|send origin) `)

var earlyEnd = regexp.MustCompile(`(?m)^(\[\S+\] )*stop\b`)

// scripts lists those that can run on the setup.
func (s setup) scripts(t *testing.T) []string {
	paths := surely(filepath.Glob("testdata/*.txtar"))
	if s.isSample() {
		paths = append(paths, surely(filepath.Glob("testdata/*/*.txtar"))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		text, err := os.ReadFile(path)
		if check(t, err); earlyEnd.Match(text) {
			t.Errorf("%s has testscript's stop, which passes over all that follows; drain ends the server", path)
		}
		return s.multiplexesClients() && rawClient.Match(text) || s.multiplexesOrigins() && rawOrigin.Match(text) ||
			!s.plain() && strings.HasPrefix(filepath.Base(path), "tls_") // these choose their own listeners
	})
}

// isSample picks three setups that between them have each engine and each version of HTTP.
func (s setup) isSample() bool {
	return s.client == h3 && s.origin == h1 || s.client == h2 && s.origin == h2 && s.engine == "std" || s.plain() && s.engine == allowedEngines()[0]
}

// holds decides a script's conditions, such as [h3] and [origin-h2].
func (s setup) holds(condition string) (bool, error) {
	side := s.client
	version, ofOrigin := strings.CutPrefix(condition, "origin-")
	if ofOrigin {
		side = s.origin
	}
	if !slices.Contains([]protocol{h1, h2, h3}, protocol(version)) {
		return false, errors.New("want h1, h2, h3, origin-h1 or origin-h2")
	}
	return side.version() == protocol(version).version(), nil
}

// finish holds every script to a clean end of its server.
func (s *script) finish(t testing.TB) {
	s.cancel()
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
	s.ending, s.answered, s.counted = false, 0, 0
	s.edge = s.setup.newEdge(s, s.Getenv("WORK"))
	for _, path := range surely(filepath.Glob(s.MkAbs("*.yaml"))) {
		s.edge.write(s, filepath.Base(path), s.ReadFile(path))
	}
	s.edge.cmd.Env = append(s.edge.cmd.Env, s.env...)
	if s.setup.multiplexesOrigins() && !s.setup.multiplexesClients() {
		// Each loop has its own HTTP/2 connections, and which loop a client gets is chance.
		s.edge.cmd.Env = append(s.edge.cmd.Env, "GOMAXPROCS=1")
	}
	s.edge.start(s)
	s.Setenv("ADDR", s.edge.addr)
	s.Setenv("ADMIN", strings.TrimPrefix(s.edge.adminURL, "http://"))
}

func (s *script) drain([]string) {
	s.ending = true
	s.edge.stop(s)
}

func (s *script) signal(args []string) {
	s.ending = s.ending || args[0] == "TERM"
	s.Check(s.edge.cmd.Process.Signal(signals[args[0]]))
}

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
