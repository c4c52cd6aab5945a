package compress

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"edgego/internal/encoding/codingtest"
	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

const (
	html    = "Content-Type: text/html"
	browser = "Accept-Encoding: gzip, deflate, br, zstd"
)

var page = codingtest.Text(1, 3000)

// fields reads field lines that are separated by " | ".
func fields(lines string) (h msg.Header) {
	if lines != "" {
		http1.ParseBlock([]byte(strings.ReplaceAll(lines, " | ", "\r\n")+"\r\n"), &h)
	}
	return h
}

// script is an origin's body. A nil piece stands for a wait.
type script struct {
	pieces   [][]byte
	end      error
	trailer  msg.Header
	given    []byte
	released int
	onWait   func()
}

func (s *script) Ready() bool          { return len(s.pieces) == 0 || s.pieces[0] != nil }
func (s *script) Trailer() *msg.Header { return &s.trailer }
func (s *script) Release()             { s.released++ }

func (s *script) Next() ([]byte, error) {
	for ; !s.Ready(); s.pieces = s.pieces[1:] {
		if s.onWait != nil {
			s.onWait()
		}
	}
	if len(s.pieces) == 0 {
		return nil, cmp.Or(s.end, io.EOF)
	}
	piece := s.pieces[0]
	s.pieces, s.given = s.pieces[1:], append(s.given, piece...)
	return piece, nil
}

func (s *script) body(length int64) msg.Body { return msg.Body{Length: length, Stream: s, Owner: s} }

func bytesBody(p []byte) msg.Body { return msg.Body{Length: int64(len(p)), Bytes: p} }

// exchange plays both the front and the origin of a route without a store.
type exchange struct {
	*testing.T
	req      msg.Request
	resp     *msg.Response
	asked    msg.Header // at the origin
	sent     []byte
	detaches int
}

func (x *exchange) Detach() { x.detaches++ }

func serve(t *testing.T, method, request string, status int, response string, body msg.Body) *exchange {
	t.Helper()
	x := &exchange{T: t}
	x.req = msg.Request{Method: method, Header: fields(request), Worker: x}
	origin := msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		x.asked, req.Origin = req.Header.Clone(), "origin"
		return &msg.Response{Status: status, Header: fields(response), Body: body}, nil
	})
	var err error
	if x.resp, err = (&Stage{Next: &Origin{Next: origin}}).Serve(&x.req); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(x.finish)
	return x
}

func (x *exchange) finish() {
	x.resp.Body.Release()
	x.req.Finish(msg.Outcome{})
}

// read takes the body, and returns what broke it.
func (x *exchange) read() error {
	body := &x.resp.Body
	for x.sent = body.Bytes; body.Stream != nil; {
		piece, err := body.Stream.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		x.sent = append(x.sent, piece...)
	}
	if body.Length != msg.UnknownLength && body.Length != int64(len(x.sent)) {
		x.Errorf("%d bytes were announced and %d sent", body.Length, len(x.sent))
	}
	return nil
}

func (x *exchange) decoded() ([]byte, error) {
	return codingtest.Decode(string(x.resp.Header.Get(msg.ContentEncoding)), x.sent)
}

func (x *exchange) yields(want []byte) *exchange {
	x.Helper()
	broken := x.read()
	if got, err := x.decoded(); broken != nil || err != nil || !bytes.Equal(got, want) {
		x.Errorf("got %d bytes, want %d: %v, %v", len(got), len(want), broken, err)
	}
	return x
}

// has checks all of the response's fields, in any order.
func (x *exchange) has(want string) *exchange {
	x.Helper()
	lines := func(h msg.Header) []string {
		return slices.Sorted(strings.Lines(string(http1.AppendFields(nil, &h))))
	}
	if got, want := lines(x.resp.Header), lines(fields(want)); !slices.Equal(got, want) {
		x.Errorf("got %q, want %q", got, want)
	}
	return x
}
