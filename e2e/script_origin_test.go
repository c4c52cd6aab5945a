package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// originConn is a connection that edgego made to a scripted origin.
type originConn struct {
	*wire
	origin string
	number int // counts the origin's connections from 1
}

func (s *script) origin(args []string) {
	name, url := args[0], ""
	switch kind := strings.Join(args[1:], " "); kind {
	case "":
		url = "http://" + s.listen(name, "tcp", "127.0.0.1:0", nil)
	case "tls":
		url = "https://" + s.listen(name, "tcp", "127.0.0.1:0", s.certify())
	case "unix":
		dir, err := os.MkdirTemp("", "e2e") // the script's own folder is too long a path for a socket
		s.Check(err)
		s.Defer(func() { _ = os.RemoveAll(dir) })
		url = "unix:" + s.listen(name, "unix", filepath.Join(dir, "s"), nil)
	case "dead":
		url = "http://" + s.refusingAddr()
	default:
		s.Fatalf("no origin is of the kind %q", kind)
	}
	s.env = append(s.env, name+"="+url)
	s.Setenv(name, url)
}

// certify returns a configuration for 127.0.0.1 and example.com, and writes its root to ca.pem.
func (s *script) certify() *tls.Config {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	s.writeFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	return &tls.Config{Certificates: donor.TLS.Certificates}
}

// refusingAddr returns the near end of a connection: nothing listens on that
// port, and no other test can be given it meanwhile.
func (s *script) refusingAddr() string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	s.Check(err)
	s.Defer(func() { ln.Close() })
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}).Dial("tcp", ln.Addr().String())
	s.Check(err)
	s.Defer(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func (s *script) listen(name, network, address string, secure *tls.Config) string {
	ln, err := net.Listen(network, address)
	s.Check(err)
	go func() {
		<-s.over
		ln.Close()
	}()
	go func() {
		for number := 1; ; number++ {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func(raw net.Conn) {
				<-s.over
				raw.Close()
			}(conn)
			if secure != nil {
				conn = tls.Server(conn, secure)
			}
			go s.watch(&originConn{newWire(conn), name, number})
		}
	}()
	return ln.Addr().String()
}

// watch hands c to the script when a request begins on it.
func (s *script) watch(c *originConn) {
	_ = c.SetDeadline(time.Time{})
	if _, err := c.in.Peek(1); err == nil {
		select {
		case s.arrivals <- c:
		case <-s.over:
		}
	}
}

func (s *script) accept(args []string) {
	s.serving = next(s, s.arrivals, "a request at an origin")
	s.wires[args[0]] = s.serving.wire
}

func (s *script) receive(patterns []string) {
	s.accept([]string{"origin"})
	c := s.serving
	req, err := http.ReadRequest(s.wire("origin").in)
	s.Check(err)
	text := fmt.Sprintf("%s %s\nHost: %s\nat %s\nconnection %d\n", req.Method, req.RequestURI, req.Host, c.origin, c.number)
	if secure, ok := c.Conn.(*tls.Conn); ok {
		text += fmt.Sprintf("resumed %v\n", secure.ConnectionState().DidResume)
	}
	if req.TransferEncoding != nil {
		text += "chunked\n"
	}
	s.match(text+describe(req.Header, req.Body, &req.Trailer), patterns)
}

func (s *script) reply(args []string) {
	if len(args) > 0 {
		header, body := message(args[1:])
		if body != "" || args[0] != "304" && args[0] != "204" && header["Content-Length"] == nil {
			header.Set("Content-Length", fmt.Sprint(len(body)))
		}
		var fields strings.Builder
		s.Check(header.Write(&fields))
		s.serving.send(s, fmt.Sprintf("HTTP/1.1 %s Scripted\r\n%s\r\n%s", args[0], &fields, body))
	}
	go s.watch(s.serving)
}
