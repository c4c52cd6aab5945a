package upstream

import (
	"errors"
	"net/http"
	"os"
	"sync"

	"edgego/internal/clock"
	"edgego/internal/h1conn"
	"edgego/internal/h2conn"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http2"
)

// stream is an exchange on an HTTP/2 connection.
type stream struct {
	flight
	h2     h2conn.Stream
	reused bool // its connection was not dialled for it
	call   bool // gRPC, which keeps its own deadlines and may be quiet for ever
}

var streams = sync.Pool{New: func() any { return new(stream) }}

func (s *stream) exchange(req *msg.Request, authority, target []byte) (*msg.Response, error) {
	s.h2.Task, _ = req.Worker.(*netio.Task)
	s.resp, s.call = msg.Response{Header: s.resp.Header}, req.IsGRPC()
	s.begin(req, &s.h2)
	// A route that is in a hurry does not make a quiet connection a dead one.
	var due, signDue clock.Time
	if now := clock.Now(); !s.call {
		due, signDue = now.Add(s.waits.head), now.Add(max(s.waits.head, s.server.responseTimeout))
	} else if s.waits.total > 0 {
		due = now.Add(s.waits.head)
	}
	// After a failure to send, the origin's response may still be there to read. A
	// streamed body cannot be sent again, so it waits to be sure of the connection;
	// but gRPC's servers punish pings, and warn before they close.
	if s.h2.Ask(req, authority, target, &s.resp, signDue) == nil && req.Body.Stream != nil && (s.call || s.h2.Confirm(due)) {
		if s.call {
			msg.AllowSilence(req.Body.Stream)
		}
		s.Unbind()
		s.startUpload(req, s.sendBody)
	}
	for {
		resp, err := s.h2.AwaitHead(s.upload.nextCheck(due))
		switch _, malformed := errors.AsType[*msg.Error](err); {
		case resp == &s.resp:
			s.accept()
			return resp, nil
		case err == nil:
			s.answered = true
			err = s.inform(req, resp.Status, &resp.Header)
		case malformed:
			s.answered, err = true, garbled(err)
		case errors.Is(err, os.ErrDeadlineExceeded) && s.upload != nil && s.h2.IsWaiting():
			due, err = s.checkUpload(req, due)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *stream) sendBody(body *msg.Body) error {
	_, trailer, err := body.CopyTo(&s.h2)
	if err == nil {
		err = s.h2.End(trailer)
	}
	if err != nil && errors.Is(err, s.h2.Err()) {
		return &h1conn.WriteError{Err: err}
	}
	return err
}

func (s *stream) accept() {
	s.answered, s.accepted = true, true
	if s.h2.StartBody(s.patience(), s); s.call {
		s.h2.AllowSilence()
	}
	s.resp.Body.Stream, s.resp.Body.Owner = &s.h2, s
}

func (s *stream) breaksOff(due clock.Time) error { return s.h2.BreaksOff(due) }

// errCallCancelled resets the client's stream too. A 502 would read as a reason to try again.
var errCallCancelled = msg.Refuse(msg.StatusClientGone, "the origin cancelled the call, as it does at the client's deadline")

// Blame implements msg.Blamer.
func (s *stream) Blame(err error) error {
	if s.call && errors.Is(err, h2conn.ResetError{Code: http2.Cancel}) {
		return errCallCancelled
	}
	return s.flight.Blame(err)
}

func (s *stream) reach(err error) reach {
	reset, isReset := errors.AsType[h2conn.ResetError](err)
	switch {
	case s.answered || s.upload != nil:
		return seen
	case errors.Is(err, h2conn.ErrLate):
		return late
	case reset == h2conn.ErrRefused:
		return unseen
	case reset.Code == http2.HTTP11Required && s.server.mayUseHTTP1():
		s.server.multiplexes.Store(false)
		return unseen
	case s.reused && !isReset:
		return maybeSeen
	}
	return seen
}

// Unbind lets another goroutine read the response.
func (s *stream) Unbind() {
	if s.upload == nil { // an upload has done so
		s.h2.Task = nil
	}
}

// Release ends the exchange.
func (s *stream) Release() {
	s.cancel.Unwatch()
	s.endUpload(s.upload != nil && s.accepted && !s.call && s.resp.Status < http.StatusMultipleChoices && s.h2.Complete() && s.h2.Err() == nil)
	if s.h2.Close(http2.Cancel); s.server.retired.Load() || s.server.waiting.Load() > 0 {
		s.server.closeShared()
	}
	s.lease.end()
	s.server, s.cancel, s.upload, s.lease = nil, nil, nil, lease{}
	streams.Put(s)
}
