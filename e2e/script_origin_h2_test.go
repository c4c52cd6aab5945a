package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// h2Origin is an origin's HTTP/2 connection. It has no flow control, so a
// script's bodies must be small.
type h2Origin struct {
	*originConn
	mu     sync.Mutex // guards writing
	out    *bufio.Writer
	framer *http2.Framer
}

// h2Exchange is one of its streams.
type h2Exchange struct {
	*h2Origin
	id  uint32
	req *http.Request

	data      chan []byte // closed at the end of the request
	err       error       // set before that
	unread    []byte
	cancelled chan struct{}
}

// serveH2 hands each stream to the script.
func (c *originConn) serveH2() {
	if _, err := c.in.Discard(len(http2.ClientPreface)); err != nil {
		return
	}
	o := &h2Origin{originConn: c, out: bufio.NewWriter(c.Conn)}
	o.framer = http2.NewFramer(o.out, c.in)
	o.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	streams := map[uint32]*h2Exchange{}
	for err := o.locked(func() error { return o.framer.WriteSettings() }); ; {
		var frame http2.Frame
		if err == nil {
			frame, err = o.framer.ReadFrame()
		}
		if err != nil {
			for _, x := range streams {
				x.cancel(err)
			}
			return
		}
		err = o.handle(frame, streams)
	}
}

func (o *h2Origin) handle(frame http2.Frame, streams map[uint32]*h2Exchange) error {
	id := frame.Header().StreamID
	x := streams[id]
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return o.locked(o.framer.WriteSettingsAck)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return o.locked(func() error { return o.framer.WritePing(true, f.Data) })
		}
	case *http2.MetaHeadersFrame:
		header := http.Header{}
		for _, field := range f.RegularFields() {
			header.Add(field.Name, field.Value)
		}
		if x == nil {
			x = &h2Exchange{h2Origin: o, id: id, data: make(chan []byte, 256), cancelled: make(chan struct{}), req: &http.Request{
				Method: f.PseudoValue("method"), RequestURI: f.PseudoValue("path"), Host: f.PseudoValue("authority"), Header: header, ProtoMajor: 2}}
			if !f.StreamEnded() && header["Content-Length"] == nil {
				x.req.TransferEncoding = []string{"chunked"} // as near as HTTP/2 comes
			}
			streams[id] = x
			o.arrivals <- x
		} else {
			x.req.Trailer = header
		}
		if f.StreamEnded() {
			x.endRequest(io.EOF)
		}
	case *http2.DataFrame:
		if x == nil || x.err != nil {
			return fmt.Errorf("DATA on stream %d, which is not open", id)
		}
		if x.data <- bytes.Clone(f.Data()); f.StreamEnded() {
			x.endRequest(io.EOF)
		}
	case *http2.RSTStreamFrame:
		if x != nil {
			x.cancel(fmt.Errorf("reset with %v", f.ErrCode))
			delete(streams, id)
		}
	}
	return nil
}

// locked sends what write writes, in one piece.
func (o *h2Origin) locked(write func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return errors.Join(write(), o.out.Flush())
}

func (x *h2Exchange) endRequest(err error) {
	if x.err == nil {
		x.err = err
		close(x.data)
	}
}

func (x *h2Exchange) cancel(cause error) {
	x.endRequest(fmt.Errorf("cancelled: %w", cause)) // never io.EOF itself
	close(x.cancelled)
}

func (x *h2Exchange) request() (*http.Request, error) { return x.req, nil }

func (x *h2Exchange) incoming() (io.ReadCloser, *http.Header) { return io.NopCloser(x), &x.req.Trailer }

func (x *h2Exchange) Read(p []byte) (int, error) {
	if len(x.unread) == 0 {
		var open bool
		if x.unread, open = <-x.data; !open {
			return 0, x.err
		}
	}
	n := copy(p, x.unread)
	x.unread = x.unread[n:]
	return n, nil
}

// writeFields writes a head, or trailers if status is empty.
func (x *h2Exchange) writeFields(status string, header http.Header, last bool) error {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block) // Sensitive keeps it from using a table
	if status != "" {
		_ = encoder.WriteField(hpack.HeaderField{Name: ":status", Value: status, Sensitive: true})
	}
	for name, values := range header {
		for _, value := range values {
			_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: value, Sensitive: true})
		}
	}
	return x.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: x.id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: last})
}

func (x *h2Exchange) respond(status string, header http.Header, body string) error {
	return x.locked(func() error {
		if err := x.writeFields(status, header, body == ""); err != nil || body == "" {
			return err
		}
		return x.framer.WriteData(x.id, true, []byte(body))
	})
}

func (x *h2Exchange) head(status string, header http.Header) error {
	return x.locked(func() error { return x.writeFields(status, header, false) })
}

func (x *h2Exchange) write(text string) error {
	return x.locked(func() error { return x.framer.WriteData(x.id, false, []byte(text)) })
}

func (x *h2Exchange) end(trailers http.Header) error {
	return x.locked(func() error {
		if len(trailers) == 0 {
			return x.framer.WriteData(x.id, true, nil)
		}
		return x.writeFields("", trailers, true)
	})
}

func (x *h2Exchange) reset(code http2.ErrCode) error {
	return x.locked(func() error { return x.framer.WriteRSTStream(x.id, code) })
}

func (x *h2Exchange) abort() error { return x.reset(http2.ErrCodeInternal) }

func (x *h2Exchange) awaitCancel() error {
	<-x.cancelled
	return nil
}

func (s *script) refuse(args []string) {
	s.Check(streamNamed[*h2Exchange](s, args[0]).reset(http2.ErrCodeRefusedStream))
}

func (s *script) goaway(args []string) {
	x := streamNamed[*h2Exchange](s, args[0])
	s.Check(x.locked(func() error { return x.framer.WriteGoAway(x.id, http2.ErrCodeNo, nil) }))
}
