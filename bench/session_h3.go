//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"
)

const (
	h3Data    = 0
	h3Headers = 1
	h3NoError = 0x100
	h3Control = "\x00\x04\x00" // the control stream's type, and an empty SETTINGS frame
)

// An h3Session does the least that HTTP/3 allows, because quic-go's own client
// costs more than a good server, and would leave that idle.
type h3Session struct{ conn *quic.Conn }

// dialQUIC returns at once if the client has a ticket, so that requests go out as 0-RTT.
func (c *client) dialQUIC() (session, error) {
	// The windows are Chromium's.
	conn, err := quic.DialAddrEarly(context.Background(), c.addr, c.tlsConfig(), &quic.Config{
		InitialStreamReceiveWindow:     6 * mib,
		InitialConnectionReceiveWindow: 15 * mib,
	})
	if err != nil {
		return nil, err
	}
	s := h3Session{conn}
	control, err := conn.OpenUniStream()
	if err == nil {
		_, err = io.WriteString(control, h3Control)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s h3Session) Close() error { return s.conn.CloseWithError(h3NoError, "") }

func (s h3Session) roundTrip(request string) (*http.Response, error) {
	frame, err := headersFrame(request)
	if err != nil {
		return nil, err
	}
	stream, err := s.conn.OpenStreamSync(context.Background())
	if err != nil {
		return nil, err
	}
	if err := stream.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return nil, err
	}
	if _, err := stream.Write(frame); err != nil {
		return nil, err
	}
	_ = stream.Close() // It fails if the server has answered already, and stopped reading.
	reply := &h3Reply{in: quicvarint.NewReader(stream)}
	return reply.head()
}

// headersFrames has the frames of the requests that were sent so far.
var headersFrames sync.Map

func headersFrame(request string) ([]byte, error) {
	if frame, ok := headersFrames.Load(request); ok {
		return frame.([]byte), nil
	}
	req, err := parseRequest(request)
	if err != nil {
		return nil, err
	}
	var block bytes.Buffer
	encoder := qpack.NewEncoder(&block)
	write := func(name, value string) {
		err = errors.Join(err, encoder.WriteField(qpack.HeaderField{Name: strings.ToLower(name), Value: value}))
	}
	write(":method", req.Method)
	write(":authority", req.Host)
	write(":scheme", req.URL.Scheme)
	write(":path", req.URL.RequestURI())
	for name, values := range req.Header {
		write(name, values[0])
	}
	frame := append(quicvarint.Append([]byte{h3Headers}, uint64(block.Len())), block.Bytes()...)
	headersFrames.Store(request, frame)
	return frame, err
}

// An h3Reply reads the frames of a request's stream.
type h3Reply struct {
	in   quicvarint.Reader
	left uint64 // of the current frame
}

// seek skips to the payload of the next frame of a kind.
func (r *h3Reply) seek(kind uint64) error {
	for {
		found, err := quicvarint.Read(r.in)
		if err != nil {
			return err
		}
		if r.left, err = quicvarint.Read(r.in); err != nil || found == kind {
			return err
		}
		if _, err := io.CopyN(io.Discard, r.in, int64(r.left)); err != nil {
			return err
		}
	}
}

// head returns a response that has only its status and its body.
func (r *h3Reply) head() (*http.Response, error) {
	if err := r.seek(h3Headers); err != nil {
		return nil, err
	}
	block := make([]byte, min(r.left, 64*kib))
	if _, err := io.ReadFull(r, block); err != nil {
		return nil, err
	}
	status, err := qpack.NewDecoder().Decode(block)() // No field may come before it.
	if err != nil {
		return nil, err
	}
	code, err := strconv.Atoi(status.Value)
	return &http.Response{StatusCode: code, Body: io.NopCloser(r)}, err
}

func (r *h3Reply) Read(p []byte) (int, error) {
	for r.left == 0 {
		if err := r.seek(h3Data); err != nil {
			return 0, err
		}
	}
	n, err := r.in.Read(p[:min(uint64(len(p)), r.left)])
	r.left -= uint64(n)
	return n, err
}
