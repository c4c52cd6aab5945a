package fastcgi

import (
	"bytes"
	"errors"
	"io"
	"os"

	"edgego/internal/buf"
	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/fastcgi"
	"edgego/internal/wire/http1"
)

// How much one read asks for, if the reply is busy and if it may be quiet.
const (
	busyBuffer  = 64 << 10
	quietBuffer = 16 << 10
)

var errShort = errors.New("the script wrote less than its Content-Length")

// reply is the receiving state of an exchange.
type reply struct {
	decoder  fastcgi.Decoder
	patience netio.Patience
	in       *buf.Buf // the latest read
	input    []byte   // what is left of it to decode
	head     *buf.Buf

	piece     []byte // of output, decoded and not yet taken
	err       error  // follows the piece, unless the reply has ended
	remaining int64  // of a body whose length was announced
	sized     bool
	answered  bool // something has arrived
	ended     bool // and so has the last record

	script     []byte // its host and path, for the log
	complaints []byte // from its error stream
}

// readResponse reads the head, and with it whatever of the body is at hand. If that
// is all of it, the exchange is over and its worker free before the client is written to.
func (x *exchange) readResponse(req *msg.Request) (*msg.Response, error) {
	resp := req.Respond(0)
	body, err := x.readHead(resp)
	if err != nil {
		return nil, err
	}
	if !msg.BodyAllowed(req.Method, resp.Status) {
		x.sized, body = true, nil
	} else if length := resp.Body.Length; length != msg.UnknownLength {
		x.sized, x.remaining, body = true, length, body[:min(int64(len(body)), length)]
	} else if x.ended {
		resp.Body.Length = int64(len(body))
	}
	if x.sized && x.remaining == int64(len(body)) || !x.sized && x.ended {
		resp.Body.Bytes, resp.Body.Owner = body, x.head
		x.head, x.remaining = nil, 0
		x.Release()
		return resp, nil
	}
	if resp.IsEventStream() {
		x.patience = netio.Patience{} // silence is no sign of trouble here
	}
	x.piece, resp.Body.Stream, resp.Body.Owner = body, x, x
	return resp, nil
}

// readHead gathers output until it holds a head, and returns what follows that.
func (x *exchange) readHead(resp *msg.Response) (body []byte, err error) {
	for {
		if x.await(); len(x.piece) == 0 && x.ended {
			return nil, garbled(errNoHead)
		} else if len(x.piece) == 0 {
			return nil, x.err
		} else if x.head == nil {
			x.head = buf.Append(buf.Get(len(statusLine)+len(x.piece)+len(x.input)), []byte(statusLine))
		}
		seen := len(x.head.B) - len("\n\r")
		for ; len(x.piece) > 0; x.advance() {
			x.head, x.piece = buf.Append(x.head, x.piece), nil
		}
		if text := x.head.B; http1.HeadEnds(text[seen:]) || len(text) >= msg.ResponseLimits.HeadSize {
			if body, err = parseHead(text, resp); err != nil {
				err = garbled(err)
			}
			return body, err
		}
	}
}

// isWhole reports whether the body has arrived. One of an announced length need
// not wait for its script to end.
func (r *reply) isWhole() bool { return r.ended || r.sized && r.remaining == 0 }

// Ready implements msg.Stream.
func (x *exchange) Ready() bool { return len(x.piece) > 0 || x.err != nil || x.isWhole() }

// Trailer implements msg.Stream.
func (x *exchange) Trailer() *msg.Header { return nil }

// Next implements msg.Stream.
func (x *exchange) Next() ([]byte, error) {
	x.await()
	piece := x.piece
	if x.piece = nil; x.sized {
		piece = piece[:min(int64(len(piece)), x.remaining)]
	}
	switch {
	case len(piece) > 0:
		x.remaining -= int64(len(piece))
		x.advance()
		return piece, nil
	case !x.isWhole():
		return nil, x.err
	case x.remaining > 0:
		return nil, originError(errShort)
	}
	return nil, io.EOF
}

// await reads until Ready.
func (x *exchange) await() {
	for !x.Ready() {
		size := quietBuffer
		if x.in != nil {
			if len(x.in.B) >= quietBuffer {
				size = busyBuffer
			}
			x.in.Release()
		}
		x.conn.SetReadDue(x.patience.Due(clock.Now()))
		var err error
		if x.in, err = x.conn.ReadBuffer(size); err == nil {
			x.input, x.answered = x.in.B, true
			x.advance()
		} else if !errors.Is(err, os.ErrDeadlineExceeded) || !x.upload.hasMoved() {
			x.err = x.blame(err)
		}
	}
}

// advance decodes the input in hand up to the next piece of output.
func (x *exchange) advance() {
	for len(x.piece) == 0 && len(x.input) > 0 && x.err == nil && !x.ended {
		kind, piece, rest, err := x.decoder.Decode(x.input)
		if x.input = rest; kind != fastcgi.Stderr {
			x.piece = piece
		} else if x.complaints = append(x.complaints, piece...); !x.decoder.Midway() {
			x.logErrors()
		}
		if x.ended = errors.Is(err, io.EOF); err != nil && !x.ended {
			x.err = garbled(err)
		}
	}
}

func (x *exchange) logErrors() {
	if text := bytes.TrimSpace(x.complaints); len(text) > 0 {
		x.server.log.Warn("script complained", "text", string(text), "script", string(x.script), "origin", x.server.Server.URL)
	}
	x.complaints = nil
}
