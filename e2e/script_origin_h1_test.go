package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// h1Exchange is a request on an origin's HTTP/1.1 connection.
type h1Exchange struct {
	*originConn
	req *http.Request // nil if the script reads the bytes itself

	chunked           bool // the response
	reading, answered bool // the connection is free once the request is read and answered
}

// awaitH1 hands the connection to the script when a request begins on it.
func (c *originConn) awaitH1() {
	_ = c.SetDeadline(time.Time{})
	if _, err := c.in.Peek(1); err == nil {
		c.arrivals <- &h1Exchange{originConn: c}
	}
}

func (x *h1Exchange) request() (req *http.Request, err error) {
	_ = x.SetDeadline(time.Now().Add(patience))
	x.req, err = http.ReadRequest(x.in)
	x.reading = err == nil && x.req.Body != http.NoBody
	return x.req, err
}

func (x *h1Exchange) incoming() (io.ReadCloser, *http.Header) { return io.NopCloser(x), &x.req.Trailer }

func (x *h1Exchange) Read(p []byte) (int, error) {
	n, err := x.req.Body.Read(p)
	if err == io.EOF && x.reading {
		x.reading = false
		x.release()
	}
	return n, err
}

func (x *h1Exchange) release() {
	if x.answered && !x.reading {
		go x.awaitH1()
	}
}

func crlfFields(header http.Header) string {
	return strings.ReplaceAll(listFields("", header), "\n", "\r\n") + "\r\n"
}

func h1Head(status string, header http.Header) string {
	var text strings.Builder
	_ = header.Write(&text) // sorted, and never fails
	return "HTTP/1.1 " + status + " Scripted\r\n" + text.String() + "\r\n"
}

func (x *h1Exchange) put(text string) error {
	_, err := io.WriteString(x.Conn, text)
	return err
}

func (x *h1Exchange) respond(status string, header http.Header, body string) error {
	return errors.Join(x.put(h1Head(status, header)+body), x.end(nil))
}

func (x *h1Exchange) head(status string, header http.Header) error {
	if x.chunked = status[0] != '1' && header["Content-Length"] == nil; x.chunked {
		header.Set("Transfer-Encoding", "chunked")
	}
	return x.put(h1Head(status, header))
}

func (x *h1Exchange) write(text string) error {
	if x.chunked {
		text = fmt.Sprintf("%x\r\n%s\r\n", len(text), text)
	}
	return x.put(text)
}

func (x *h1Exchange) end(trailers http.Header) (err error) {
	if x.chunked {
		err = x.put("0\r\n" + crlfFields(trailers))
	}
	x.answered = true
	x.release()
	return err
}

func (x *h1Exchange) abort() error { return x.Close() }

// awaitCancel wants a reset, since an orderly end could pass for that of a body.
func (x *h1Exchange) awaitCancel() error {
	if _, err := io.Copy(io.Discard, x.in); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("want a reset, got the error %w", err)
	}
	return nil
}
