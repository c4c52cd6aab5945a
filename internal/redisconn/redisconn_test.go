package redisconn

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"edgego/internal/config"
	"edgego/internal/testrig"
)

func newRedis(t *testing.T) (*testrig.Redis, config.Redis) {
	server := testrig.RedisFor(t)
	return server, config.Redis{URL: config.RedisURL{Network: "tcp", Address: server.Addr, Password: "open sesame", Database: 2}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOutages(t *testing.T) {
	server, c := newRedis(t)
	var log strings.Builder
	conn := Open(c, slog.New(slog.NewTextHandler(&log, nil)))
	if _, err := conn.Session(); !errors.Is(err, ErrAway) {
		t.Fatalf("without a server: %v", err)
	}
	sessions := make(chan *Session)
	go func() {
		defer close(sessions)
		conn.Follow(t.Context(), func(ctx context.Context, s *Session) {
			sessions <- s
			<-ctx.Done()
		})
	}()
	for round := range 2 {
		must(t, server.Start("--requirepass", c.URL.Password))
		var s *Session
		select {
		case s = <-sessions:
		case <-time.After(30 * time.Second):
			t.Fatal("no session began")
		}
		must(t, s.Do(t.Context(), s.B().Set().Key("k").Value("v").Build()).Error())
		if round == 0 {
			server.Kill()
			<-s.Context.Done()
		}
	}
	conn.Close()
	if _, more := <-sessions; more {
		t.Error("a third session began")
	}
	if text := log.String(); strings.Count(text, "Redis is away") != 2 || strings.Count(text, "connected to Redis") != 2 {
		t.Errorf("want two outages in the log:\n%s", text)
	}
}

func TestPasswordStaysOutOfTheLog(t *testing.T) {
	server, c := newRedis(t)
	must(t, server.Start("--rename-command", "HELLO", "", "--rename-command", "AUTH", "")) // it quotes unknown commands
	conn := &Conn{config: c}
	_, err := connect(t.Context(), c)
	if err == nil {
		t.Fatal("connected without AUTH")
	}
	if logged := conn.withoutPassword(err); !strings.Contains(err.Error(), "sesame") || strings.Contains(logged, "sesame") {
		t.Errorf("%q is logged as %q", err, logged)
	}
}
