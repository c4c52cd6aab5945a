package msg

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Fault says who caused an error.
type Fault uint8

// The parties.
const (
	ServerFault Fault = iota
	ClientFault
	OriginFault
)

func (f Fault) String() string { return [...]string{"server", "client", "origin"}[f] }

// StatusClientGone is logged for a client that left before its response began.
const StatusClientGone = 499

// Error is why a request failed.
type Error struct {
	Status int
	Fault  Fault
	// Unsent means that no origin has seen the request, so any may be retried.
	Unsent bool
	// Quiet keeps it out of the server's log: it comes in floods, and its source sums them up.
	Quiet bool
	// Err is the cause. A client is shown only the causes that are its own fault.
	Err error
	// Fields go into the response, such as Retry-After.
	Fields []Field
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// ErrClientGone ends a request that nobody waits for any more.
var ErrClientGone = Refuse(StatusClientGone, "the client closed the connection")

// Refuse returns an error that is the client's fault.
func Refuse(status int, format string, args ...any) *Error {
	return &Error{Status: status, Fault: ClientFault, Err: fmt.Errorf(format, args...)}
}

// With returns a copy of e whose response has one more field.
func (e Error) With(name, value string) *Error {
	e.Fields = append(slices.Clip(e.Fields), NewField(name, value))
	return &e
}

// RetryAfter is With for how long the client should wait, rounded up to seconds.
func (e Error) RetryAfter(wait time.Duration) *Error {
	return e.With("Retry-After", strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10))
}

// AsError returns the *Error in err, or makes err an internal error.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok || err == nil {
		return e
	}
	return &Error{Status: http.StatusInternalServerError, Fault: ServerFault, Err: err}
}
