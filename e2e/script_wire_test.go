package e2e

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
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
	conn, err := net.DialTimeout("tcp", s.edge.addr, patience)
	s.Check(err)
	if old := s.wires[args[0]]; old != nil {
		old.Close()
	}
	s.wires[args[0]] = newWire(conn)
}

func (s *script) send(args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(strings.Join(args[1:], ""), `"`, `\"`) + `"`)
	s.Check(err)
	s.wire(args[0]).send(s, text)
}

func (s *script) expect(args []string) {
	for _, pattern := range args[1:] {
		s.wire(args[0]).expect(s, pattern)
	}
}

func (s *script) shut(args []string) { s.wire(args[0]).closeWrite(s) }

func (s *script) close(args []string) {
	w := s.wire(args[0])
	if slices.Contains(args[1:], "reset") {
		s.Check(w.Conn.(*net.TCPConn).SetLinger(0))
	}
	s.Check(w.Close())
}

func (s *script) closed(args []string) {
	rest, err := io.ReadAll(s.wire(args[0]).in)
	wantsReset := slices.Contains(args[1:], "reset")
	if len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) || wantsReset != (err != nil) {
		s.Fatalf("read %q, and then the error %v", rest, err)
	}
}
