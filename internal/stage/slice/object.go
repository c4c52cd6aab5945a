package slice

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"edgego/internal/clock"
	"edgego/internal/conditional"
	"edgego/internal/config"
	"edgego/internal/disk"
	"edgego/internal/msg"
)

// readAhead is how many slices are fetched beyond the one that is being sent.
const readAhead = 2

// object is one version of a sliced object, as the body of a response. It holds
// one slice at a time, and yields no byte of another version.
type object struct {
	stage   *Stage
	req     *msg.Request
	version []byte
	size    int64
	matched clock.Time // when the last slice of this version was asked for

	wanted span // what is left to yield
	held   *part

	cold  bool  // a slice had to be fetched, and so will the next
	ahead int64 // where the slices end that were fetched ahead

	// What Next has borrowed from Lend.
	lent msg.Body
	file disk.Section
}

var (
	_ msg.Lender         = (*object)(nil)
	_ conditional.Seeker = (*object)(nil)
)

func newObject(s *Stage, req *msg.Request, version []byte) *object {
	text, _, _ := bytes.Cut(version, []byte(" "))
	size, _ := msg.ParseUint(text)
	o := &object{stage: s, req: req, version: keep(req, version), size: size, matched: req.Start, wanted: span{0, size}}
	req.OnFinish(o)
	return o
}

func keep(req *msg.Request, p []byte) []byte { return append(req.Buffer(len(p)), p...) }

var byteUnit = []byte("bytes")

// respond answers the request, given one of the object's slices and its head.
func (o *object) respond(first *part, at span, head *msg.Header) (*msg.Response, error) {
	req := o.req
	resp := req.Respond(http.StatusOK)
	for _, f := range head.All() {
		if f.ID != msg.ContentRange {
			resp.Header.Append(f.ID, keep(req, f.Name), keep(req, f.Value))
		}
	}
	resp.Header.Set(msg.AcceptRanges, byteUnit)
	resp.Body = msg.Body{Length: o.size, Stream: o}
	if o.hold(first, at); req.Trace != nil {
		req.Trace.Note("slice", "its %s are fetched and stored in slices of %s", config.Size(o.size), config.Size(o.stage.Size))
	}
	if conditional.Apply(req, resp); resp.Body.Stream != o || !msg.BodyAllowed(req.Method, resp.Status) {
		return resp, nil
	}
	err := o.load()
	if err == nil {
		req.Cache, req.Origin = o.held.req.Cache, o.held.req.Origin
		if o.held.body.Stream == nil && o.wanted.end <= o.held.end {
			resp.Body, err = o.Lend()
		}
	}
	return resp, err
}

func (o *object) hold(p *part, at span) {
	p.span, p.next, o.held = span{at.start, min(at.end, o.size)}, at.start, p
}

func (o *object) drop() {
	if o.held != nil {
		o.held.close()
		o.held = nil
	}
}

// Finish implements msg.Finisher.
func (o *object) Finish(*msg.Request, msg.Outcome) {
	o.lent.Release()
	o.drop()
}

// Slice implements conditional.Seeker.
func (o *object) Slice(offset, length int64) { o.wanted, o.ahead = span{offset, offset + length}, 0 }

// SlicesAgain implements conditional.Seeker.
func (*object) SlicesAgain() {}

// lostSlice is an answer for a slice that is not of the object's version.
type lostSlice struct {
	start  int64
	status int
}

// changed reports whether the answer is about the object, and not about the client or the origin's health.
func (l *lostSlice) changed() bool {
	return l.status < http.StatusBadRequest || l.status == http.StatusNotFound || l.status == http.StatusGone ||
		l.status == http.StatusRequestedRangeNotSatisfiable
}

func (l *lostSlice) Error() string {
	if l.changed() {
		return fmt.Sprintf("the object changed between two slices, at byte %d", l.start)
	}
	return fmt.Sprintf("it answered %d for the slice at byte %d", l.status, l.start)
}

func (o *object) holdsNext() bool {
	return o.held != nil && o.held.next <= o.wanted.start && o.wanted.start < o.held.end
}

// load makes the held slice the one with the next byte.
func (o *object) load() error {
	if o.holdsNext() {
		return nil
	}
	err := o.ask()
	if lost, ok := errors.AsType[*lostSlice](err); ok && lost.changed() {
		// Either version may be the old one. If it is the other, the response goes on.
		o.stage.reset(o.req, o.matched)
		err = o.ask()
	}
	return err
}

func (o *object) ask() error {
	o.drop()
	p, at := newPart(o.req), o.stage.around(o.wanted.start)
	askPlainly(&p.req, "GET", at)
	o.hold(p, at)
	resp, err := o.stage.Cache.Serve(&p.req)
	if err == nil {
		if p.body = resp.Body; resp.Status == http.StatusOK && bytes.Equal(takeVersion(resp), o.version) {
			o.matched = p.req.Start
			return nil
		}
		err = &msg.Error{Status: http.StatusBadGateway, Fault: msg.OriginFault, Err: &lostSlice{at.start, resp.Status}}
	}
	o.req.Cache, o.req.Origin = p.req.Cache, cmp.Or(p.req.Origin, o.req.Origin)
	o.drop()
	return err
}

// fetchAhead keeps the wanted slices coming, if they are likely to be missing and to stay.
func (o *object) fetchAhead() {
	result := &o.held.req.Cache
	o.cold = o.cold || result.Outcome != msg.CacheHit
	if !o.cold || result.Reason != msg.NoReason || result.TTL <= 0 || o.req.Trace != nil {
		return
	}
	limit := min(o.held.end+readAhead*o.stage.Size, o.wanted.end)
	for o.ahead = max(o.ahead, o.held.end); o.ahead < limit; o.ahead += o.stage.Size {
		o.stage.fetchAhead(o.req, o.stage.around(o.ahead))
	}
}

// Lend implements msg.Lender.
func (o *object) Lend() (msg.Body, error) {
	if o.wanted.start == o.wanted.end {
		return msg.Body{}, io.EOF
	} else if err := o.load(); err != nil {
		return msg.Body{}, err
	}
	o.fetchAhead()
	p := o.held
	piece, from := p.body, p.start
	if piece.Stream == nil {
		p.body.Owner, p.next = nil, p.end
	}
	for p.next <= o.wanted.start {
		data, err := p.body.Stream.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return msg.Body{}, msg.ErrLength
		} else if err != nil {
			return msg.Body{}, err
		}
		piece, from = msg.Body{Bytes: data}, p.next
		p.next = min(p.next+int64(len(data)), p.end)
	}
	piece.Slice(o.wanted.start-from, min(p.next, o.wanted.end)-o.wanted.start)
	o.wanted.start += piece.Length
	return piece, nil
}

// Next implements msg.Stream.
func (o *object) Next() (_ []byte, err error) {
	if o.file.Length == 0 {
		o.lent.Release()
		if o.lent, err = o.Lend(); err != nil || o.lent.Bytes != nil {
			return o.lent.Bytes, err
		}
		o.req.Detach()
		o.file.File, o.file.Offset, o.file.Length = o.lent.File, o.lent.Offset, o.lent.Length
	}
	return o.file.Next()
}

// Ready implements msg.Stream.
func (o *object) Ready() bool {
	if o.file.Length > 0 || o.wanted.start == o.wanted.end {
		return true
	}
	return o.holdsNext() && (o.held.body.Stream == nil || o.held.next == o.wanted.start && o.held.body.Stream.Ready())
}

// Trailer implements msg.Stream.
func (*object) Trailer() *msg.Header { return nil }
