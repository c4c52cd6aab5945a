package h3

import (
	"cmp"
	"errors"

	"edgego/internal/msg"
	"edgego/internal/wire/http3"
	"edgego/internal/wire/section"
)

// respond sends resp and releases it.
func (x *exchange) respond(resp *msg.Response, failure *msg.Error) msg.Outcome {
	defer resp.Body.Release() // which may wait for the rest of an upload
	outcome := msg.Outcome{Status: resp.Status, Err: failure}
	var err error
	if failure != nil && resetCode(failure) != http3.InternalError {
		err = failure
	} else if outcome.BodyBytes, err = x.send(resp); err != nil {
		outcome.Err = cmp.Or(failure, msg.AsError(err))
	}
	if x.unwatch(); err == nil {
		_ = x.stream.Close()
	} else {
		x.upload.stopped.Store(true)
		reset(x.stream, resetCode(msg.AsError(err)))
	}
	return outcome
}

// resetCode tells the client why a stream is reset. Before a response has begun,
// only the causes with a code of their own lead to that.
func resetCode(cause *msg.Error) http3.Code {
	switch {
	case cause.Status == msg.StatusClientGone:
		return http3.RequestCancelled
	case cause == errNoHead:
		return http3.RequestIncomplete
	case cause.Fault == msg.ClientFault && errors.Is(cause, section.ErrMalformed):
		return http3.MessageError
	}
	return http3.InternalError
}

func (x *exchange) send(resp *msg.Response) (sent int64, err error) {
	defer msg.Recover(&err)
	queue := x.out.queue()
	if *queue = http3.AppendResponse(*queue, resp); msg.BodyAllowed(x.req.Method, resp.Status) {
		var trailer *msg.Header
		if sent, trailer, err = resp.Body.CopyTo(&x.out); err != nil {
			return sent, err
		} else if trailer != nil {
			queue = x.out.queue()
			*queue = http3.AppendTrailer(*queue, trailer)
		}
	}
	return sent, x.out.finish()
}

// Inform implements msg.Client.
func (x *exchange) Inform(status int, h *msg.Header) error {
	resp := msg.Response{Status: status}
	if h != nil {
		resp.Header = *h
	}
	queue := x.out.queue()
	*queue = http3.AppendResponse(*queue, &resp)
	return x.out.flush()
}
