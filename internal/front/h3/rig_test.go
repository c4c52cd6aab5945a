package h3

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go"
	client "github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"
	"go.uber.org/goleak"

	"edgego/internal/front"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http3"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// long is how long a test waits for what must happen.
const long = 20 * time.Second

// identity is both the server's and the client's, and its own authority.
var identity, roots = func() (tls.Certificate, *x509.CertPool) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"a.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	leaf, _ := x509.ParseCertificate(der)
	if err != nil {
		panic(err)
	}
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}, pool
}()

// policy is a front.Credentials that demands a client certificate unless it is empty.
type policy string

func (p policy) Select(_ *tls.ClientHelloInfo, quic bool) (*tls.Config, string, error) {
	if !quic {
		return nil, "", errors.New("asked for TCP")
	}
	config := &tls.Config{Certificates: []tls.Certificate{identity}, NextProtos: []string{"h3"}}
	if p != "" {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, roots
	}
	return config, string(p), nil
}

// rig is a server, and the means to be its client.
type rig struct {
	*testing.T
	*Server
	current  atomic.Pointer[front.Settings]
	outcomes chan msg.Outcome
	address  string
	tls      *tls.Config
	quic     *quic.Config
}

func start(t *testing.T, handler msg.HandlerFunc, changes ...func(*front.Settings)) *rig {
	t.Parallel()
	r := &rig{T: t, outcomes: make(chan msg.Outcome, 1<<12), quic: &quic.Config{},
		tls: &tls.Config{RootCAs: roots, ServerName: "a.test", NextProtos: []string{"h3"}}}
	settings := &front.Settings{Limits: msg.Limits{HeadSize: 16 << 10, HeadFields: 20, TargetSize: 1 << 10}, Streams: 100,
		HeadTimeout: long, IdleTimeout: long, Patience: netio.Patience{Stall: long}, Credentials: policy("")}
	settings.Handler = msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		if req.OnFinish(r); req.Refusal != nil {
			return nil, req.Refusal
		}
		return handler(req)
	})
	for _, change := range changes {
		change(settings)
	}
	r.current.Store(settings)
	r.Server = must(Listen("127.0.0.1:0", r.current.Load, 2))
	r.address = r.Addr().String()
	t.Cleanup(r.Close)
	r.Serve()
	return r
}

func (r *rig) Finish(_ *msg.Request, o msg.Outcome) { r.outcomes <- o }

func (r *rig) outcome() msg.Outcome { return receive(r.T, r.outcomes) }

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(long):
		t.Fatal("it never happened")
	}
	return value
}

func eventually(t *testing.T, happened func() bool) {
	t.Helper()
	for since := time.Now(); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Since(since) > long {
			t.Fatal("it never happened")
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.200v, want %.200v", got, want)
	}
}

func (r *rig) dial() *quic.Conn {
	c := must(quic.DialAddrEarly(context.Background(), r.address, r.tls, r.quic))
	r.Cleanup(func() { _ = c.CloseWithError(0x100, "") })
	return c
}

// connect returns a connection whose handshake the server has seen the end of.
func (r *rig) connect() *quic.Conn {
	c := r.dial()
	receive(r.T, c.HandshakeComplete())
	return c
}

// browser is quic-go's HTTP client on one connection.
type browser struct{ *client.ClientConn }

func (r *rig) browser() browser {
	return browser{(&client.Transport{DisableCompression: true}).NewClientConn(r.connect())}
}

// reply is a whole response, or as much as came before err.
type reply struct {
	http.Response
	body string
	err  error
}

func (b browser) do(method, path string, body io.Reader) reply {
	resp, err := b.RoundTrip(must(http.NewRequest(method, "https://a.test"+path, body)))
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	return reply{*resp, string(content), err}
}

// send opens a request stream and writes frames on it.
func send(c *quic.Conn, frames ...string) *quic.Stream {
	s := must(c.OpenStream())
	_ = s.SetDeadline(time.Now().Add(long))
	_, _ = s.Write([]byte(strings.Join(frames, ""))) // the server may have refused it already
	return s
}

// ask is send for a whole request.
func ask(c *quic.Conn, frames ...string) *quic.Stream {
	s := send(c, frames...)
	_ = s.Close()
	return s
}

func frame(t http3.FrameType, payload string) string {
	return string(http3.AppendFrameHeader(nil, t, len(payload))) + payload
}

func data(content string) string { return frame(http3.Data, content) }

func fields(pairs ...string) string {
	var p bytes.Buffer
	for e := qpack.NewEncoder(&p); len(pairs) > 0; pairs = pairs[2:] {
		_ = e.WriteField(qpack.HeaderField{Name: pairs[0], Value: pairs[1]})
	}
	return frame(http3.Headers, p.String())
}

func head(method, path string, pairs ...string) string {
	return fields(append([]string{":method", method, ":scheme", "https", ":authority", "a.test", ":path", path}, pairs...)...)
}

// next describes the next frame: content as it is, and fields but Date as "[name=value …]".
func next(s io.Reader) (string, error) {
	r := quicvarint.NewReader(s)
	kind, err := quicvarint.Read(r)
	if err != nil {
		return "", err
	}
	length, _ := quicvarint.Read(r) // a failure shows below
	payload := make([]byte, length)
	if _, err := io.ReadFull(s, payload); err != nil || http3.FrameType(kind) != http3.Headers {
		return string(payload), err
	}
	var lines []string
	for decode := qpack.NewDecoder().Decode(payload); ; {
		if f, err := decode(); errors.Is(err, io.EOF) {
			return "[" + strings.Join(lines, " ") + "]", nil
		} else if err != nil {
			return "", err
		} else if f.Name != "date" {
			lines = append(lines, f.Name+"="+f.Value)
		}
	}
}

// rest describes the remaining frames, and returns the code of a reset or close, or else 0.
func rest(s io.Reader) (text string, code http3.Code) {
	for {
		piece, err := next(s)
		if errors.Is(err, io.EOF) {
			return text, 0
		} else if err != nil {
			return text, codeOf(err)
		}
		text += piece
	}
}

func whole(s io.Reader) string {
	text, code := rest(s)
	if code != 0 {
		return text + " (broken)"
	}
	return text
}

func codeOf(err error) http3.Code {
	if e, ok := errors.AsType[*quic.StreamError](err); ok {
		return http3.Code(e.ErrorCode)
	} else if e, ok := errors.AsType[*quic.ApplicationError](err); ok {
		return http3.Code(e.ErrorCode)
	}
	panic(err)
}

func closedWith(t *testing.T, c *quic.Conn) http3.Code {
	receive(t, c.Context().Done())
	return codeOf(context.Cause(c.Context()))
}

func text(req *msg.Request, content string) (*msg.Response, error) {
	resp := req.Respond(http.StatusOK)
	resp.Body = msg.Body{Length: int64(len(content)), Bytes: []byte(content)}
	return resp, nil
}

func hello(req *msg.Request) (*msg.Response, error) { return text(req, "hello") }

// echo streams the request's body back.
func echo(req *msg.Request) (*msg.Response, error) {
	resp := req.Respond(http.StatusOK)
	resp.Body = req.Body
	return resp, nil
}

// feed is a msg.Stream of the strings and errors on a channel.
type feed struct {
	req    *msg.Request
	pieces chan any
}

func (f feed) serve(req *msg.Request) (*msg.Response, error) {
	resp := req.Respond(http.StatusOK)
	resp.Body = msg.Body{Length: msg.UnknownLength, Stream: feed{req, f.pieces}}
	return resp, nil
}

func (f feed) Ready() bool          { return len(f.pieces) > 0 }
func (f feed) Trailer() *msg.Header { return nil }

func (f feed) Next() ([]byte, error) {
	f.req.Detach()
	switch piece := (<-f.pieces).(type) {
	case string:
		return []byte(piece), nil
	case error:
		return nil, piece
	default:
		panic(piece)
	}
}

type collector struct{ bytes.Buffer }

func (c *collector) Data(p []byte, _ bool) error {
	c.Write(p)
	return nil
}
