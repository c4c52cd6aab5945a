package e2e

import (
	"os"
	"sync"
	"testing"

	"edgego/internal/testrig"
)

var _ = addCommands(map[string]func(*script, []string){"redis": (*script).redis})

var scriptRedis sync.Map // of *testrig.Redis, by *script

// startRedis runs a Redis for the length of a Go test.
func startRedis(t *testing.T, options ...string) *testrig.Redis {
	r := testrig.RedisFor(t)
	check(t, r.Start(options...))
	return r
}

// redis is "redis start [OPTION…]", "redis stop", "redis kill" or "redis do COMMAND…", which
// prints the reply. Any of them sets $REDIS, so a first "redis stop" names one that is away.
func (s *script) redis(args []string) {
	if _, err := testrig.Tool("redis-server"); err != nil && os.Getenv("CI") != "true" {
		s.Value(testKey{}).(testing.TB).Skip(err)
	}
	known, ok := scriptRedis.Load(s)
	if !ok {
		r, err := testrig.NewRedis(s.MkAbs("."))
		s.Check(err)
		s.Defer(r.Kill)
		s.Setenv("REDIS", r.URL())
		s.env, known = append(s.env, "REDIS="+r.URL()), r
		scriptRedis.Store(s, r)
	}
	switch r := known.(*testrig.Redis); args[0] {
	case "start":
		s.Check(r.Start(args[1:]...))
	case "stop":
		r.Stop()
	case "kill":
		r.Kill()
	case "do":
		reply, err := r.Do(args[1:]...)
		s.Check(err)
		_, _ = s.Stdout().Write([]byte(reply + "\n"))
	default:
		s.Fatalf("want start, stop, kill or do")
	}
}
