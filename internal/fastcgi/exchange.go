package fastcgi

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"

	"edgego/internal/buf"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/fastcgi"
)

// exchange is one request on a connection. It is the stream and the owner of a
// response that has not arrived whole.
type exchange struct {
	server *Server
	conn   conn
	cancel *msg.Cancel
	upload *upload
	reply
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// RoundTrip has req.Script run with the given variables, and returns once the
// response's head has arrived. It takes over body, which is bytes or a file. With a
// file, req must be detached.
func (s *Server) RoundTrip(req *msg.Request, variables *fastcgi.Request, body msg.Body) (*msg.Response, error) {
	defer body.Release()
	req.Origin = s.Server.URL
	records, err := variables.Records()
	if err != nil {
		return nil, msg.Refuse(http.StatusRequestHeaderFieldsTooLarge, "%v", err)
	} else if body.File == nil {
		records = fastcgi.AppendInputEnd(fastcgi.AppendInput(records, body.Bytes))
	}
	// A worker may end just as its connection is reused, so only what can be repeated takes that risk.
	for fresh := !req.IsIdempotent() || body.File != nil; ; fresh = true {
		c, err := s.acquire(req, fresh)
		if err != nil {
			return nil, err
		}
		x := s.begin(req, c, records, &body)
		resp, err := x.readResponse(req)
		if err == nil {
			return resp, nil
		}
		repeats := c.requests > 0 && errors.Is(err, errUnanswered)
		if x.Release(); !repeats {
			return nil, err
		}
	}
}

// begin sends a request. If that fails, reading will tell.
func (s *Server) begin(req *msg.Request, c conn, records []byte, body *msg.Body) *exchange {
	x := exchanges.Get().(*exchange)
	c.requests++
	x.server, x.conn, x.cancel = s, c, req.Cancel
	x.decoder.ID, x.patience.Stall = c.requests, s.ResponseTimeout
	x.script = append(append(x.script, req.Authority...), req.Script...)

	task, _ := req.Worker.(*netio.Task)
	c.Bind(task)
	x.cancel.Watch(c.Conn)
	fastcgi.Address(records, c.requests, c.keep)
	if _ = c.Send(records, nil, nil); c.requests == 1 {
		_ = c.Drain() // now, or the worker that is waking up to accept would go to sleep again
	}
	if body.File != nil {
		x.upload = startUpload(c, *body)
		body.Owner = nil
	}
	return x
}

// Unbind lets another goroutine read the response.
func (x *exchange) Unbind() { x.conn.Bind(nil) }

// Release ends the exchange. A script that is still running is stopped by PHP at its next output.
func (x *exchange) Release() {
	x.cancel.Unwatch()
	x.Unbind()
	x.logErrors()
	switch c := x.conn; {
	case x.upload != nil:
		x.upload.end(x.isWhole())
	case !x.isWhole():
		c.Abort()
	case x.ended && len(x.input) == 0 && !x.cancel.Fired() && x.server.putBy(c):
	case x.ended && x.server.Server.Network == "tcp":
		c.Abort() // nothing is lost, and a reset saves packets and TIME_WAIT
	default:
		_ = c.Close()
	}
	for _, b := range [...]*buf.Buf{x.in, x.head} {
		if b != nil {
			b.Release()
		}
	}
	*x = exchange{reply: reply{script: x.script[:0]}}
	exchanges.Put(x)
}

var (
	errUnanswered = errors.New("it closed the connection without a response: a worker may have died")
	errBrokenOff  = errors.New("it closed the connection in the middle of its response: a worker may have died")
)

// blame explains a failure to read.
func (x *exchange) blame(err error) error {
	switch {
	case x.cancel.Fired():
		return msg.ErrClientGone
	case x.upload.failure() != nil:
		return x.upload.failure()
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, netio.ErrStalled):
		err = fmt.Errorf("nothing came for %v (response_timeout): %w", x.server.ResponseTimeout, os.ErrDeadlineExceeded)
	case !x.answered:
		err = errUnanswered
	default:
		err = errBrokenOff
	}
	return originError(err)
}

func originError(err error) error {
	status := http.StatusBadGateway
	if os.IsTimeout(err) || errors.Is(err, os.ErrDeadlineExceeded) {
		status = http.StatusGatewayTimeout
	}
	return &msg.Error{Status: status, Fault: msg.OriginFault, Err: err}
}

// garbled keeps only the text of a codec's error, which may blame a client.
func garbled(err error) error { return originError(errors.New("invalid response: " + err.Error())) }
