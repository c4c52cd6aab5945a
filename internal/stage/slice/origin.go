package slice

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"

	"edgego/internal/conditional"
	"edgego/internal/encoding"
	"edgego/internal/msg"
)

// Origin stands between a Stage's cache and the origin. It fetches the slice that a
// request's key names, and makes a 200 of it. For a slice that is not to be had it
// answers 416, or if that is the first one, with the whole object.
type Origin struct {
	Next msg.Handler
	// WholeText is the size up to which text is not sliced, so that it is compressed only once.
	WholeText int64
}

var identity = []byte("identity")

// Serve implements msg.Handler.
func (o *Origin) Serve(req *msg.Request) (*msg.Response, error) {
	at, field := spanOf(req)
	if field == nil || req.Method != "GET" || req.Header.Has(msg.Range) { // the cache has given up on storing
		return o.passOn(req, at)
	}
	p := newPart(req)
	req.OnFinish(p)
	h := &p.req.Header
	h.Del(1 << msg.IfRange)
	h.Add(msg.Range, field)
	h.Set(msg.AcceptEncoding, identity) // one set of slices serves all clients
	resp, err := o.ask(&p.req)
	if req.Origin = p.req.Origin; err != nil {
		return nil, err
	}
	if !resp.Header.Has(msg.ContentEncoding) {
		dropCodingFromVary(&resp.Header)
	}
	why := ""
	switch {
	case resp.Status == http.StatusPartialContent:
		why = o.convert(resp, at)
	case resp.Status == http.StatusRequestedRangeNotSatisfiable:
		why = "it has no such range"
	case resp.Status == http.StatusOK && at.start > 0, resp.Status == http.StatusNotImplemented:
		why = "the origin serves no ranges"
	}
	if why == "" {
		return resp, nil
	} else if req.Trace != nil {
		req.Trace.Note("slice", "it is not sliced, as %s", why)
	}
	if resp.Body.Release(); at.start > 0 {
		return req.Respond(http.StatusRequestedRangeNotSatisfiable), nil
	}
	return o.ask(req)
}

// ask returns a response that cannot pass for a slice.
func (o *Origin) ask(req *msg.Request) (*msg.Response, error) {
	resp, err := o.Next.Serve(req)
	if err == nil {
		if takeVersion(resp); resp.Status == http.StatusOK {
			resp.Header.Del(1 << msg.ContentRange)
		}
	}
	return resp, err
}

// passOn forwards a request as it is. A whole object must not be stored as a later slice.
func (o *Origin) passOn(req *msg.Request, at span) (*msg.Response, error) {
	resp, err := o.ask(req)
	if err == nil && resp.Status == http.StatusOK && at.start > 0 {
		resp.Body.Release()
		return req.Respond(http.StatusRequestedRangeNotSatisfiable), nil
	}
	return resp, err
}

// convert turns a 206 into a slice or a whole object, or returns why it cannot.
func (o *Origin) convert(resp *msg.Response, at span) (why string) {
	h := &resp.Header
	got, total, _ := bytes.Cut(h.Get(msg.ContentRange), []byte("/"))
	size, _ := msg.ParseUint(total)
	at.end = min(at.end, size)
	length, validator := at.end-at.start, conditional.StrongValidator(h)
	switch {
	case length <= 0, !msg.EqualFold(got, at.appendTo([]byte("bytes "))), resp.Body.Length != length && resp.Body.Length != msg.UnknownLength:
		return "the origin answers with another range than it is asked for"
	case length == size:
		h.Del(1 << msg.ContentRange)
	case validator == nil:
		return "it has neither a strong ETag nor a settled Last-Modified to tie its slices together"
	case size <= o.WholeText && encoding.Eligible(resp):
		return "it is text that can be stored whole, and so compressed once"
	default:
		coding := cmp.Or(string(h.Get(msg.ContentEncoding)), "identity")
		h.DelFunc(encoding.IsDigest)
		h.Append(msg.Other, []byte(versionName), fmt.Appendf(nil, "%d %s %s", size, coding, validator))
		resp.Body.Length = length
	}
	resp.Status = http.StatusOK
	return ""
}

func dropCodingFromVary(h *msg.Header) {
	if !encoding.Varies(h) {
		return
	}
	var others [][]byte
	for name := range h.Elements(msg.Vary) {
		if msg.Identify(name) != msg.AcceptEncoding {
			others = append(others, name)
		}
	}
	h.Del(1 << msg.Vary)
	h.AddVary(nil, others...)
}
