package h2conn

import (
	"errors"
	"net/http"
	"os"

	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http2"
	"edgego/internal/wire/section"
)

// outgoing is the part of a stream that only a client has.
type outgoing struct {
	response  *msg.Response
	method    string
	interim   []*msg.Response // not yet taken
	interims  int
	confirmed bool // the answer to a ping shows that the server has read the head
}

var (
	errInterims  = errors.New("too many 1xx responses")
	errEarlyEnd  = section.Malformed("a 1xx response ends its stream")
	errEarlyData = section.Malformed("content comes before the response's head")
)

// Dial starts the client's end on a dialled link, and waits for the server's
// settings: a request sent past its limits might not be repeatable.
func Dial(link netio.Link, task *netio.Task, o Options) (*Conn, error) {
	c := new(Conn)
	c.init(link, o, minWindow)
	c.encoder.Shared = true
	c.out = http2.AppendSettings(append(c.buffer(), http2.Preface...), [2]uint32{http2.EnablePush, 0}, [2]uint32{http2.InitialWindowSize, minWindow})
	link.Raw.Bind(nil)
	c.start()
	link.Raw.Serve(c)
	link.Raw.Wake() // TLS may hold input already
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.greeted && c.err == nil {
		c.greeting.Wait(task, &c.mu, link.Raw)
	}
	return c, c.err
}

// Reserve takes a place for s on the connection, if it has one. s must then be closed.
func (c *Conn) Reserve(s *Stream) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ours.last >= http2.MaxStream-2*uint32(c.options.Streams) {
		c.refuseNew()
	}
	if c.phase != serving || c.err != nil || c.active >= c.peerStreams {
		return false
	}
	c.admit(s)
	return true
}

// IsIdle reports whether no stream is in use.
func (c *Conn) IsIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.active == 0
}

var (
	expectField   = [2][]byte{[]byte("expect"), []byte("100-continue")}
	trailersField = [2][]byte{[]byte("te"), []byte("trailers")}
)

// Ask opens a reserved stream with a request's head, and its body too unless
// that is a Stream. The final response's head will be put in resp. If nothing at
// all comes by due, the connection takes no more streams.
func (s *Stream) Ask(req *msg.Request, authority, target []byte, resp *msg.Response, due clock.Time) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.sendErr != nil {
		return s.sendErr
	} else if c.phase != serving || c.err != nil {
		s.sendErr, s.recvErr = ErrLate, ErrLate
		return ErrLate
	}
	c.ours.last = (c.ours.last + 1) | 1
	s.begin(c.ours.last)
	s.outgoing = outgoing{response: resp, method: req.Method}
	if c.signDue == 0 {
		c.signDue = due
		c.wakeAt(due)
	}
	s.priority = section.NoPriority

	e, body := &c.encoder, &req.Body
	start, p := c.beginBlock()
	p = e.AppendFields(e.AppendRequest(p, req.Method, !c.link.IsPlain(), authority, target), &req.Header)
	if req.StatesLength() {
		p = e.AppendLength(p, body.Length)
	}
	if req.AwaitsContinue {
		p = e.AppendField(p, expectField[0], expectField[1])
	}
	if req.TakesTrailers {
		p = e.AppendField(p, trailersField[0], trailersField[1])
	}
	if s.endBlock(p, start, body.Stream == nil && body.Length == 0); body.Stream != nil || body.Length == 0 {
		return nil
	}
	return s.write(body.Bytes, true, false)
}

// Confirm waits until the server has read the request's head, and reports whether
// it wants the body. A refusal then comes before any of the body is used up.
func (s *Stream) Confirm(due clock.Time) bool {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.control(http2.Ping, 0, 0, confirmingPing, s.id)
	for !s.confirmed && s.sendErr == nil && s.awaitInput(due) {
	}
	return s.confirmed && s.sendErr == nil
}

func (c *Conn) takeResponse(f *http2.Frame, s *Stream) *http2.Error {
	resp := s.response
	if err := c.decode(f, &resp.Header, &msg.ResponseLimits, &s.text); err != nil {
		return err
	}
	status, length, malformed := c.reader.Response()
	switch {
	case malformed != nil:
		s.reset(http2.ProtocolError, malformed)
	case status >= http.StatusOK:
		s.hasHead, resp.Status, resp.Body.Length = true, status, length
		if s.expected = length; !msg.BodyAllowed(s.method, status) {
			s.expected = 0
		}
		if f.Has(http2.EndStream) {
			s.takeEnd()
		}
	case f.Has(http2.EndStream):
		s.reset(http2.ProtocolError, errEarlyEnd)
	case s.interims == msg.MaxInformational:
		s.reset(http2.Cancel, errInterims)
	default:
		s.interims++
		s.interim = append(s.interim, &msg.Response{Status: status, Header: resp.Header.Clone()})
	}
	s.arrived.Notify()
	return nil
}

// AwaitHead returns the next 1xx response, or the final one.
func (s *Stream) AwaitHead(due clock.Time) (*msg.Response, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for {
		switch {
		case len(s.interim) > 0:
			next := s.interim[0]
			s.interim = s.interim[1:]
			return next, nil
		case s.hasHead:
			return s.response, nil
		case s.recvErr != nil:
			return nil, s.recvErr
		case !s.awaitInput(due):
			return nil, os.ErrDeadlineExceeded
		}
	}
}

// IsWaiting reports whether more may still come on the stream.
func (s *Stream) IsWaiting() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.recvErr == nil
}
