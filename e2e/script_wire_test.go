package e2e

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// wire returns a named connection, with time for one more command.
func (s *script) wire(name string) *wire {
	w := s.wires[name]
	if w == nil {
		s.Fatalf("no connection is named %q", name)
	}
	_ = w.SetDeadline(time.Now().Add(patience)) // if it is closed, the command will say so
	return w
}

func (s *script) dial(args []string) {
	if old := s.wires[args[0]]; old != nil {
		old.Close()
	}
	s.wires[args[0]] = s.edge.dialRaw(s)
}

func (s *script) accept(args []string) {
	s.serving = next(s, s.arrivals, "a request at an origin")
	s.wires[args[0]] = s.serving.conn().wire
}

func (s *script) send(args []string) { s.wire(args[0]).send(s, s.unescape(args[1:])) }

func (s *script) expect(args []string) {
	for _, pattern := range args[1:] {
		s.wire(args[0]).expect(s, pattern)
	}
}

func (s *script) shut(args []string) { s.wire(args[0]).closeWrite(s) }

func (s *script) close(args []string) {
	conn := s.wire(args[0]).Conn
	if slices.Contains(args[1:], "reset") {
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		s.Check(conn.(*net.TCPConn).SetLinger(0))
	}
	s.Check(conn.Close())
}

func (s *script) closed(args []string) {
	rest, err := io.ReadAll(s.wire(args[0]).in)
	wantsReset := slices.Contains(args[1:], "reset")
	if len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) || wantsReset != (err != nil) {
		s.Fatalf("read %q, and then the error %v", rest, err)
	}
}
