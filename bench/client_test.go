//go:build linux

package main

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/quic-go/quic-go/http3"

	"edgego/bench/lab"
)

const testRequest = "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n"

func sayBody(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "body") }

// serve returns a client of a server that speaks p.
func serve(t *testing.T, p protocol, config *tls.Config, handler http.HandlerFunc) *client {
	cert := must(lab.NewCertificate(t.TempDir(), host))
	config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(cert.File, cert.KeyFile))}
	c := &client{endpoint: endpoint{protocol: p, roots: cert.Roots}}
	if p == h3 {
		conn, srv := must(net.ListenPacket("udp", "127.0.0.1:0")), &http3.Server{TLSConfig: config, Handler: handler}
		go func() { _ = srv.Serve(conn) }()
		t.Cleanup(func() { srv.Close(); conn.Close() })
		c.addr = conn.LocalAddr().String()
	} else {
		srv := httptest.NewUnstartedServer(handler)
		srv.TLS, srv.EnableHTTP2 = config, p == h2
		pick(p == h1, srv.Start, srv.StartTLS)()
		t.Cleanup(srv.Close)
		c.addr = srv.Listener.Addr().String()
	}
	t.Cleanup(c.close)
	return c
}

func TestClientChecksBodies(t *testing.T) {
	for _, p := range []protocol{h1, h1TLS, h2, h3} {
		c := serve(t, p, new(tls.Config), sayBody)
		for body, want := range map[string]error{"body": nil, "bodY": errWrongBody, "bod": errWrongBody, "body!": errWrongBody} {
			if err := c.exchange(testRequest, []byte(body)); !errors.Is(err, want) {
				t.Errorf("protocol %d, expecting %q: got %v, want %v", p, body, err, want)
			}
		}
	}
}

func TestClientChecksResumption(t *testing.T) {
	for _, refuses := range []bool{false, true} {
		c := serve(t, h1TLS, &tls.Config{SessionTicketsDisabled: refuses}, sayBody)
		c.resume = true
		for visit, want := range []error{nil, pick(refuses, errNotResumed, nil)} {
			if err := c.exchange(testRequest, []byte("body")); !errors.Is(err, want) {
				t.Errorf("visit %d: got %v, want %v", visit, err, want)
			}
			c.close()
		}
	}
}

func TestClientDecodesTheCodingItExpects(t *testing.T) {
	encoded := must(zstd.NewWriter(nil)).EncodeAll([]byte("body"), nil)
	c := serve(t, h1, new(tls.Config), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "zstd")
		_, _ = w.Write(encoded)
	})
	for _, c.coding = range []string{"zstd", "gzip", ""} {
		if err := c.exchange(testRequest, []byte("body")); (err == nil) != (c.coding == "zstd") {
			t.Errorf("expecting %q: got %v", c.coding, err)
		}
	}
	if got := c.encoded.Load(); got != int64(len(encoded)) {
		t.Errorf("counted %d encoded bytes, want %d", got, len(encoded))
	}
}

func TestLinkDelaysTheTCPHandshake(t *testing.T) {
	l, err := newLink()
	if err != nil {
		pick(os.Getenv("CI") == "true", t.Fatal, t.Skip)(err)
	}
	defer l.close()
	start := time.Now()
	err = l.client.do(func() error {
		_, err := net.DialTimeout("tcp", serverIP+":80", replyTimeout)
		return err
	})
	if !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("got %v, want the other namespace's refusal", err)
	}
	if took := time.Since(start); took < 2*linkDelay {
		t.Errorf("the refusal took %s, less than a round trip", took)
	}
}
