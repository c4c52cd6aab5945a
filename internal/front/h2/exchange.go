package h2

import (
	"errors"
	"os"
	"sync"

	"edgego/internal/clock"
	"edgego/internal/front"
	"edgego/internal/h2conn"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http2"
	"edgego/internal/wire/section"
)

// exchange is one request and its response. It is the request's msg.Client.
type exchange struct {
	conn     *conn
	settings *front.Settings
	stream   h2conn.Stream
	req      msg.Request
	unsent   *msg.Response // whose head goes with the first content
	bequest  msg.Header    // the fields for pushed requests
}

var exchanges = sync.Pool{New: func() any {
	x := new(exchange)
	x.stream.Request, x.stream.Job = &x.req, x
	return x
}}

// Run implements netio.Job.
func (x *exchange) Run(task *netio.Task) {
	req := &x.req
	if x.stream.Task = task; task != nil {
		req.Worker = task
	}
	if req.Refusal == nil && req.Body.Length != 0 {
		x.startUpload()
	}
	if req.Cancel.Fired() { // so a request that is reset at once costs no origin anything
		req.Refusal = x.Blame(x.stream.Err())
	}
	resp, failure := msg.Run(x.settings.Handler, req)
	outcome, code := x.respond(resp, failure)
	outcome.End = clock.Now()
	req.Finish(outcome)
	x.stream.Close(code)
	x.bequest.Reset()
	x.conn, x.settings, x.stream.Limits, x.unsent = nil, nil, nil, nil
	exchanges.Put(x)
}

func (x *exchange) startUpload() {
	req, due := &x.req, clock.Past
	// A client that takes trailers may be making a call whose content comes later.
	if length := req.Body.Length; !req.AwaitsContinue && length <= msg.GatherSize && (length > 0 || !req.TakesTrailers) {
		due = req.Start.Add(msg.GatherTime)
	}
	if whole, ok := x.stream.Whole(due); ok {
		req.Body.Bytes, req.Body.Length, req.AwaitsContinue = whole, int64(len(whole)), false
		return
	}
	x.stream.StartBody(x.settings.Patience, x)
	req.Body.Stream = &x.stream
}

// respond sends resp and releases it. The code is for a stream that has not ended.
func (x *exchange) respond(resp *msg.Response, failure *msg.Error) (msg.Outcome, http2.Code) {
	defer resp.Body.Release()
	outcome := msg.Outcome{Status: resp.Status, Err: failure}
	if failure != nil && resp.Status == msg.StatusClientGone {
		return outcome, http2.Cancel
	} else if failure != nil && errors.Is(failure, section.ErrMalformed) { // told why, and then reset
		_ = x.stream.Respond(resp, x.content(resp), false)
		return outcome, http2.ProtocolError
	}
	var err error
	if outcome.BodyBytes, err = x.send(resp); err == nil {
		return outcome, http2.NoError
	}
	x.StopUpload()
	if broken := x.stream.Err(); broken != nil {
		err = x.Blame(broken)
	}
	if outcome.Err = msg.AsError(err); outcome.Err.Status == msg.StatusClientGone {
		return outcome, http2.Cancel
	}
	return outcome, http2.InternalError
}

func (x *exchange) content(resp *msg.Response) []byte {
	if msg.BodyAllowed(x.req.Method, resp.Status) {
		return resp.Body.Bytes
	}
	return nil
}

func (x *exchange) send(resp *msg.Response) (sent int64, err error) {
	defer msg.Recover(&err)
	if body := &resp.Body; body.Stream == nil && (body.Bytes != nil || body.File == nil) || !msg.BodyAllowed(x.req.Method, resp.Status) {
		content := x.content(resp)
		if err := x.stream.Respond(resp, content, true); err != nil {
			return 0, err
		}
		return int64(len(content)), nil
	}
	x.unsent = resp
	sent, trailer, err := resp.Body.CopyTo(x)
	if x.unsent != nil { // a gRPC error must be a head that ends its stream
		if ends := err == nil && trailer == nil; x.stream.Respond(resp, nil, ends) == nil && ends {
			return 0, nil
		}
	}
	if err != nil {
		return sent, err
	}
	return sent, x.stream.End(trailer)
}

// Data implements msg.Sink.
func (x *exchange) Data(p []byte, more bool) error {
	if resp := x.unsent; resp != nil {
		x.unsent = nil
		return x.stream.Respond(resp, p, false)
	}
	return x.stream.Data(p, more)
}

// Blame explains a failure of the stream.
func (x *exchange) Blame(err error) error {
	if e, ok := errors.AsType[*msg.Error](err); ok {
		return e
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return msg.ErrSlowUpload
	} else if errors.Is(err, netio.ErrStalled) {
		return msg.ErrSlowReader
	}
	return msg.ErrClientGone
}

// StopUpload implements msg.Client.
func (x *exchange) StopUpload() { x.stream.StopReading() }

// Inform implements msg.Client.
func (x *exchange) Inform(status int, h *msg.Header) error {
	resp := msg.Response{Status: status}
	if h != nil {
		resp.Header = *h
	}
	if x.stream.Respond(&resp, nil, false) != nil {
		return msg.ErrClientGone
	}
	return nil
}
