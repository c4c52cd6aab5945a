package section

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"edgego/internal/msg"
)

// ErrMalformed is in the errors that call for the stream to be reset.
var ErrMalformed = errors.New("malformed message")

// Malformed returns such an error.
func Malformed(cause string) *msg.Error {
	return &msg.Error{Status: http.StatusBadRequest, Fault: msg.ClientFault, Err: fmt.Errorf("%w: %s", ErrMalformed, cause)}
}

var (
	errName       = Malformed("a field name is not a lower-case token or a known pseudo-field")
	errValue      = Malformed("a field value has a control character, or white space where none may be")
	errPseudo     = Malformed("a pseudo-field is repeated, missing or out of place")
	errConnection = Malformed("a field is about an HTTP/1.1 connection")
	errLength     = Malformed("content-length is not a single number")
	errTarget     = Malformed("the request target is not a path")
	errHost       = Malformed("the request needs exactly one valid host")
	errStatus     = Malformed(":status is not a status code that can be sent here")
	// ErrLength is for content that contradicts its content-length.
	ErrLength = Malformed("the content differs from its content-length")
)

// Reader gathers one field section. The message borrows the fields' bytes.
type Reader struct {
	header *msg.Header
	limits *msg.Limits

	pseudo        [Status + 1][]byte
	seen          uint8 // a bit for each Kind
	hops          msg.FieldSet
	size, count   int
	cookies       int
	host, expect  []byte
	length        int64
	takesTrailers bool
	err           *msg.Error
}

// Start begins a section whose ordinary fields go to h.
func (r *Reader) Start(h *msg.Header, limits *msg.Limits) {
	*r = Reader{header: h, limits: limits, length: msg.UnknownLength}
	h.Reset()
}

// Add takes the next field. Past an error or a limit it keeps nothing.
func (r *Reader) Add(f *Field) {
	const syntax = len(": \r\n") // so that a head is as large as under HTTP/1.1
	r.size += len(f.Name) + len(f.Value) + syntax
	switch {
	case r.err != nil:
	case f.Kind == Path && len(f.Value) > r.limits.TargetSize && r.limits.TargetSize > 0:
		r.err = msg.TargetTooLarge(r.limits.TargetSize)
	case r.size > r.limits.HeadSize:
		r.err = msg.HeadTooLarge(r.limits.HeadSize)
	case f.Kind == Regular:
		if r.seen |= 1 << Regular; f.ID == msg.Cookie {
			r.cookies++
		}
		// Browsers split one Cookie into a field for each pair.
		if f.ID != msg.Cookie || r.cookies == 1 {
			r.countField()
		}
		r.header.Append(f.ID, f.Name, f.Value)
	case f.Kind == hop:
		r.seen |= 1 << Regular
		r.countField()
		r.addHop(f)
	case f.Kind == badName:
		r.err = errName
	case f.Kind == badValue:
		r.err = errValue
	case r.seen&(1<<Regular|1<<f.Kind) != 0:
		r.err = errPseudo
	default:
		r.seen |= 1 << f.Kind
		r.pseudo[f.Kind] = f.Value
	}
}

func (r *Reader) countField() {
	if r.count++; r.count > r.limits.HeadFields {
		r.err = msg.TooManyFields(r.limits.HeadFields)
	}
}

func (r *Reader) addHop(f *Field) {
	repeated := r.hops.Has(f.ID)
	r.hops |= 1 << f.ID
	switch f.ID {
	case msg.Host:
		if r.host = f.Value; repeated {
			r.err = errHost
		}
	case msg.Expect:
		if r.expect = f.Value; repeated {
			r.expect = nil
		}
	case msg.ContentLength:
		n, ok := msg.ParseUint(f.Value)
		if !ok || n >= 1<<62 || repeated && n != r.length {
			r.err = errLength
		}
		r.length = n
	case msg.TE:
		if r.takesTrailers = msg.EqualFold(f.Value, "trailers"); !r.takesTrailers {
			r.err = errConnection
		}
	case msg.Connection, msg.KeepAlive, msg.ProxyConnection, msg.TransferEncoding, msg.Upgrade:
		r.err = errConnection
	}
}

func (r *Reader) hasOnly(required, optional uint8) bool {
	return r.seen&^(optional|1<<Regular) == required
}

// Request completes req, whose header was given to Start and whose Secure is
// set. Ended says that no content follows. It sets the body's length alone. After
// an error req holds what was understood.
func (r *Reader) Request(req *msg.Request, ended bool) *msg.Error {
	req.Method, req.Target = msg.Method(r.pseudo[Method]), r.pseudo[Path]
	req.Body.Length = r.length
	switch target := req.Target; {
	case r.err != nil:
		return r.err
	case req.Method == "CONNECT" && r.hasOnly(1<<Method|1<<Authority, 0):
		return msg.ErrConnect
	case req.Method == "CONNECT", !r.hasOnly(1<<Method|1<<Scheme|1<<Path, 1<<Authority):
		return errPseudo
	case len(target) == 0, target[0] != '/' && (string(target) != "*" || req.Method != "OPTIONS"):
		return errTarget
	case ended && r.length > 0:
		return ErrLength
	case !r.setAuthority(req):
		return errHost
	case r.hops.Has(msg.Expect) && !msg.EqualFold(r.expect, "100-continue"):
		return msg.ErrExpectation
	}
	if ended {
		req.Body.Length = 0
	}
	req.AwaitsContinue = r.hops.Has(msg.Expect) && req.Body.Length != 0
	req.TakesTrailers = r.takesTrailers
	if r.cookies > 1 {
		joinCookies(req)
	}
	return nil
}

func (r *Reader) setAuthority(req *msg.Request) (ok bool) {
	normal := func(p []byte) ([]byte, bool) {
		return msg.NormalAuthority(append(req.Buffer(len(p)), p...), req.Secure)
	}
	if r.seen&(1<<Authority) == 0 {
		req.Authority, ok = normal(r.host)
		return ok && r.hops.Has(msg.Host)
	}
	if req.Authority, ok = normal(r.pseudo[Authority]); ok && r.hops.Has(msg.Host) {
		host, valid := normal(r.host)
		return valid && bytes.Equal(host, req.Authority)
	}
	return ok
}

func joinCookies(req *msg.Request) {
	size, fields := 0, req.Header.All()
	for i := range fields {
		if fields[i].ID == msg.Cookie {
			size += len(fields[i].Value) + len("; ")
		}
	}
	joined := req.Buffer(size)
	for i := range fields {
		if f := &fields[i]; f.ID == msg.Cookie && len(f.Value) > 0 {
			if len(joined) > 0 {
				joined = append(joined, "; "...)
			}
			joined = append(joined, f.Value...)
		}
	}
	req.Header.Set(msg.Cookie, joined)
}

// Response returns the status and the content-length of a response.
func (r *Reader) Response() (status int, length int64, err *msg.Error) {
	n, ok := msg.ParseUint(r.pseudo[Status])
	switch {
	case r.err != nil:
		return 0, 0, r.err
	case !r.hasOnly(1<<Status, 0):
		return 0, 0, errPseudo
	case !ok || len(r.pseudo[Status]) != 3 || n < 100 || n == http.StatusSwitchingProtocols:
		return 0, 0, errStatus
	}
	return int(n), r.length, nil
}

// Trailer leaves in the header, as its own copy, the fields that may follow content.
func (r *Reader) Trailer() *msg.Error {
	if r.err == nil && !r.hasOnly(0, 0) {
		return errPseudo
	}
	*r.header = r.header.AsTrailer()
	return r.err
}
