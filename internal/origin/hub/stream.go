package hub

import (
	"io"
	"sync"

	"edgego/internal/broadcast"
	"edgego/internal/buf"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/websocket"
)

// stream is the body of an event stream over HTTP/2 or 3, which shares its
// connection and so stays a request. On a loop it waits without detaching.
type stream struct {
	route  *Route
	grant  *grant
	task   *netio.Task
	cancel *msg.Cancel
	lent   *buf.Buf // what Next last returned

	mu      sync.Mutex
	ticket  *ticket
	sub     *broadcast.Subscription
	own     []byte // an event for this client alone
	ending  *websocket.Closure
	changed netio.Signal
	alarm   netio.Alarm
}

func (s *stream) open(req *msg.Request, in broadcast.Interest) (err error) {
	if err = s.route.hub.Prepare(in, req.Detach); err != nil {
		return err
	}
	s.task, _ = req.Worker.(*netio.Task)
	var start broadcast.Position
	s.mu.Lock()
	if s.ticket, s.sub, start, err = s.route.join(s, s.grant, in); err == nil {
		s.own, s.cancel = firstEvent(in, start), req.Cancel
		s.alarm.Set(s.grant.expires, s)
	}
	s.mu.Unlock()
	s.cancel.Watch(s)
	return err
}

// Notify implements broadcast.Reader.
func (s *stream) Notify(*broadcast.Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sub.Backlog() > int64(s.route.limits.Backlog) {
		s.end(slow)
	}
	s.changed.Notify()
}

func (s *stream) beat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ticket != nil && !s.ready() {
		s.own = commentEvent
		s.changed.Notify()
	}
}

// Expire runs when the client's credentials do.
func (s *stream) Expire() { s.stop(expired) }

// Next implements msg.Stream.
func (s *stream) Next() (p []byte, _ error) {
	s.takeBack()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.ready() {
		s.changed.Wait(s.task, &s.mu, nil)
	}
	switch {
	case s.ending == gone:
		return nil, msg.ErrClientGone
	case s.own != nil:
		p, s.own = s.own, nil
	case s.ending != nil:
		return nil, io.EOF
	default:
		p, s.lent = events.take(s.sub)
	}
	return p, nil
}

func (s *stream) ready() bool { return s.own != nil || s.ending != nil || s.sub.Peek() != nil }

// Ready implements msg.Stream.
func (s *stream) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ready()
}

// Trailer implements msg.Stream.
func (*stream) Trailer() *msg.Header { return nil }

// Abort implements msg.Aborter.
func (s *stream) Abort() { s.stop(gone) }

// Release implements msg.Releaser.
func (s *stream) Release() {
	s.cancel.Unwatch()
	s.stop(gone)
	s.takeBack()
}

func (s *stream) takeBack() {
	if s.lent != nil {
		s.lent.Release()
		s.lent = nil
	}
}

func (s *stream) stop(why *websocket.Closure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end(why)
}

func (s *stream) end(why *websocket.Closure) {
	if s.ending != nil || s.ticket == nil {
		return
	}
	s.ending, s.own = why, append(s.own[:len(s.own):len(s.own)], closeEvent(why.Reason)...)
	s.sub.Cancel()
	s.alarm.Clear()
	s.route.hub.dismiss(s.ticket, why)
	s.changed.Notify()
}
