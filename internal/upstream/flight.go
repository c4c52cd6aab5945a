package upstream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
)

// carrier takes one request to an origin: an HTTP/1.1 connection, or an HTTP/2
// stream. It is the owner of the response.
type carrier interface {
	// expect sets the waits of the next exchange.
	expect(waits)
	// exchange sends a request and reads up to the final response's body.
	// Whatever the result, the carrier must be released.
	exchange(req *msg.Request, authority, target []byte) (*msg.Response, error)
	// reach says how far a request got that failed with err.
	reach(err error) reach
	// breaksOff waits until due for a small body of known length, and returns what cuts it short.
	breaksOff(due clock.Time) error
	// hold keeps a lease until the carrier is released.
	hold(lease)
	msg.Blamer
	msg.Releaser
}

type reach uint8

const (
	seen      reach = iota
	maybeSeen       // the origin gave up a connection that it had served on, without a word
	unseen
	late // unseen, by a connection that has served its share
)

// flight is what an exchange has under either protocol.
type flight struct {
	server   *server
	wire     msg.Aborter
	cancel   *msg.Cancel
	upload   *upload
	waits    waits
	lease    lease
	resp     msg.Response
	answered bool // something of a response has arrived
	accepted bool // resp is that of this exchange
}

// waits is how long an origin may be silent.
type waits struct {
	head, body time.Duration
	total      time.Duration // the route's timeout, if head is what is left of that
}

func (f *flight) expect(w waits) { f.waits = w }

func (f *flight) begin(req *msg.Request, wire msg.Aborter) {
	f.wire, f.cancel, f.answered, f.accepted = wire, req.Cancel, false, false
	f.cancel.Watch(wire)
}

func (f *flight) hold(l lease) { f.lease = l }

// inform passes a 1xx response on. A 100 goes only to a client that awaits one.
func (f *flight) inform(req *msg.Request, status int, h *msg.Header) error {
	if req.Client == nil || status == http.StatusContinue && !f.upload.invite() {
		return nil
	} else if req.Client.Inform(status, h) != nil { // which must not count against the origin
		return msg.ErrClientGone
	}
	return nil
}

// patience is how long the response's body may pause.
func (f *flight) patience() netio.Patience {
	if f.resp.Body.Tunnel != nil || f.resp.IsEventStream() {
		return netio.Patience{} // silence is no sign of trouble here
	}
	return netio.Patience{Stall: f.waits.body}
}

var errClosed = errors.New("it closed the connection without a response")

// Blame says whose fault a failure of the exchange is.
func (f *flight) Blame(err error) error {
	failure, known := errors.AsType[*msg.Error](err)
	ended := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	switch {
	case f.upload.clientError() != nil:
		return f.upload.clientError()
	case f.cancel.Fired():
		return msg.ErrClientGone
	case known && f.accepted && f.resp.Body.Tunnel == nil: // from the codec
		return originError(garbled(err))
	case known:
		return failure
	case errors.Is(err, os.ErrDeadlineExceeded) && f.accepted && f.upload != nil && !f.originDue().Expired():
		return nil // the rest of the response may depend on the upload
	case errors.Is(err, os.ErrDeadlineExceeded) && !f.accepted && f.waits.total > 0:
		return tooLate(f.waits.total)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("nothing came for %v (response_timeout): %w", f.waits.body, err)
	case ended && f.answered:
		err = errors.New("it closed the connection in the middle of its response")
	case ended:
		err = errClosed
	}
	return originError(err)
}

// garbled keeps only the text of a codec's error, which blames a client.
func garbled(err error) error { return errors.New("invalid response: " + err.Error()) }

func originError(err error) *msg.Error {
	status := http.StatusBadGateway
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, netio.ErrStalled) {
		status = http.StatusGatewayTimeout
	}
	return &msg.Error{Status: status, Fault: msg.OriginFault, Err: err}
}
