package h1

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"

	"edgego/internal/clock"
	"edgego/internal/front"
	"edgego/internal/h1conn"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http1"
)

// exchange is one request and its response. It is the request's msg.Client.
type exchange struct {
	conn     *conn
	settings *front.Settings
	req      msg.Request
	head     http1.Head
	upload   h1conn.Body
	streamed bool   // upload is the request's body
	invited  bool   // a 100 has been sent
	text     []byte // in which heads are put together
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// serveRequest handles the request that starts in the buffer.
func (c *conn) serveRequest(task *netio.Task, start clock.Time) next {
	x := exchanges.Get().(*exchange)
	x.conn, x.settings, x.streamed, x.invited = c, c.server.Settings(), false, false
	req := &x.req
	req.Start, req.Shard, req.Client, req.Cancel = start, c.shard, x, &c.cancel
	req.Peer, req.TLS, req.Secure = c.peer, c.handshake, c.handshake != nil
	if task != nil {
		req.Worker = task
	}
	if c.patience != x.settings.Patience {
		c.patience = x.settings.Patience
		c.Raw.SetWritePatience(c.patience)
	}

	if req.Refusal = x.readRequest(); req.Refusal != nil && req.Method == "PRI" && !c.served && c.IsPlain() {
		return speakHTTP2
	}
	c.served = true
	resp, failure := msg.Run(x.settings.Handler, req)
	outcome, then := x.respond(resp, failure)
	outcome.End = clock.Now()
	req.Finish(outcome)

	c.EndMessage()
	if then == keepOpen && !x.bodyIsRead() {
		then = closeAfterInput
	} else if then == keepOpen {
		c.setIdleDue(outcome.End.Add(x.settings.IdleTimeout))
	}
	x.conn, x.settings = nil, nil
	exchanges.Put(x)
	return then
}

func (x *exchange) readRequest() (err error) {
	c, req, limits := x.conn, &x.req, &x.settings.Limits
	for {
		x.head, err = http1.ParseRequest(c.Buffered(), req, limits)
		if err != http1.ErrIncomplete { //nolint:errorlint // never wrapped
			break
		}
		c.Raw.SetReadDue(req.Start.Add(x.settings.HeadTimeout))
		if err := c.AwaitHead(headBuffer, limits.HeadSize); err != nil {
			req.Target = nil // the buffer has moved
			req.Header.Reset()
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return msg.HeadTooSlow(x.settings.HeadTimeout)
			}
			return x.Blame(err)
		}
	}
	c.KeepHead(x.head.Size)
	if err != nil || x.head.Framing == http1.NoBody {
		return err
	}
	x.upload.Start(&c.Conn, x.head, c.patience, x)
	if req.Body.Length = x.head.Length; !req.AwaitsContinue {
		x.upload.Gather(req.Start.Add(msg.GatherTime))
	}
	if whole, ok := x.upload.Whole(); ok {
		req.Body.Bytes, req.AwaitsContinue = whole, false
	} else if err := x.upload.Err(); err != nil {
		return err
	} else {
		req.Body.Stream, x.streamed = &x.upload, true
	}
	return nil
}

func (x *exchange) bodyIsRead() bool { return !x.streamed || x.upload.Complete() }

// Blame explains a failure to read from the client.
func (x *exchange) Blame(err error) error {
	if e, ok := errors.AsType[*msg.Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return msg.ErrSlowUpload
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return msg.Refuse(http.StatusBadRequest, "the connection ended in the middle of the request")
	}
	return msg.ErrClientGone
}

// StopUpload implements msg.Client.
func (x *exchange) StopUpload() {
	if x.streamed {
		x.upload.Stop()
	}
}

// Inform implements msg.Client.
func (x *exchange) Inform(status int, h *msg.Header) error {
	if x.req.Version == msg.HTTP10 {
		return nil
	}
	x.invited = x.invited || status == http.StatusContinue
	resp := msg.Response{Status: status}
	if h != nil {
		resp.Header = *h
	}
	x.text = http1.AppendResponse(x.text[:0], &resp, false, http1.Implied)
	if _, err := x.conn.WriteMessage(x.text, &resp.Body, false); err != nil {
		return msg.ErrClientGone
	}
	return nil
}
