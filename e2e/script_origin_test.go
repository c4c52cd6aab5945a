package e2e

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
)

// originConn is a connection that edgego made to a scripted origin.
type originConn struct {
	*wire
	origin   string
	number   int // counts the origin's connections from 1
	arrivals chan<- exchange
}

func (c *originConn) conn() *originConn { return c }

// serve speaks p or, through TLS, what ALPN chooses.
func (c *originConn) serve(p protocol, secure *tls.Config) {
	if secure != nil {
		conn := tls.Server(c.Conn, secure)
		if conn.Handshake() != nil {
			return
		}
		if c.wire, p = newWire(conn), h1s; conn.ConnectionState().NegotiatedProtocol == "h2" {
			p = h2
		}
	}
	if p.version() == 2 {
		c.serveH2()
	} else {
		c.awaitH1()
	}
}

// exchange is the origin's end of a stream.
type exchange interface {
	stream
	conn() *originConn
	// request returns the head of the request.
	request() (*http.Request, error)
	// respond sends a whole response, and head the start of one or an interim one.
	respond(status string, header http.Header, body string) error
	head(status string, header http.Header) error
	// awaitCancel returns once edgego has given the exchange up.
	awaitCancel() error
}

func (s *script) origin(args []string) {
	name, url, p := args[0], "", s.setup.origin
	switch kind := strings.Join(args[1:], " "); kind {
	case "":
		var secure *tls.Config
		if p.secure() {
			secure = identity().server(p)
		}
		url = p.originURL(s.listen(name, p, "tcp", "127.0.0.1:0", secure))
	case "tls":
		secure := s.certify()
		if p.version() == 2 {
			secure.NextProtos = []string{"h2", "http/1.1"}
		}
		url = "https://" + s.listen(name, p, "tcp", "127.0.0.1:0", secure)
	case "unix":
		dir, err := os.MkdirTemp("", "e2e") // the script's own folder is too long a path for a socket
		s.Check(err)
		s.Defer(func() { _ = os.RemoveAll(dir) })
		url = "unix:" + s.listen(name, p, "unix", filepath.Join(dir, "s"), nil)
	case "dead":
		url = p.originURL(s.refusingAddr())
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

func (s *script) listen(name string, p protocol, network, address string, secure *tls.Config) string {
	ln, err := net.Listen(network, address)
	s.Check(err)
	context.AfterFunc(s.ctx, func() { ln.Close() })
	go func() {
		for number := 1; ; number++ {
			raw, err := ln.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(s.ctx, func() { raw.Close() })
			c := &originConn{newWire(raw), name, number, s.arrivals}
			go c.serve(p, secure)
		}
	}()
	return ln.Addr().String()
}

// takeHead names the next request at any origin, and describes its head.
func (s *script) takeHead(name string) string {
	s.accept([]string{name})
	s.streams[name] = s.serving
	req, err := s.serving.request()
	s.Check(err)
	c := s.serving.conn()
	text := fmt.Sprintf("%s %s\nHost: %s\nat %s\nconnection %d\nover h%d\n", req.Method, req.RequestURI, req.Host, c.origin, c.number, req.ProtoMajor)
	if secure, ok := c.Conn.(*tls.Conn); ok {
		text += fmt.Sprintf("resumed %v\n", secure.ConnectionState().DidResume)
	}
	if req.TransferEncoding != nil {
		text += "chunked\n"
	}
	return text + listFields("", req.Header)
}

func (s *script) take(args []string) { s.match(s.takeHead(args[0]), args[1:]) }

func (s *script) receive(patterns []string) {
	s.match(s.takeHead("origin")+s.describeRest("origin"), patterns)
}

func (s *script) reply(args []string) {
	if len(args) == 0 {
		s.Check(s.serving.end(nil))
		return
	}
	header, body := message(args[1:])
	if body != "" || args[0] != "304" && args[0] != "204" && header["Content-Length"] == nil {
		header.Set("Content-Length", fmt.Sprint(len(body)))
	}
	s.Check(s.serving.respond(args[0], header, body))
}

func (s *script) head(args []string) {
	header, _ := message(args[2:])
	s.Check(streamNamed[exchange](s, args[0]).head(args[1], header))
}

func (s *script) cancelled(args []string) {
	s.Check(within(s, "the origin's request to be cancelled", streamNamed[exchange](s, args[0]).awaitCancel))
}
