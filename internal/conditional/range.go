package conditional

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"

	"edgego/internal/msg"
)

// maxRanges bounds the parts of a response. A request for more gets the whole body.
const maxRanges = 32

type byteRange struct{ offset, length int64 }

// Seeker is a Stream that can yield one range of itself after another.
type Seeker interface {
	msg.Stream
	Slice(offset, length int64)
	SlicesAgain()
}

// RangeStart returns the first byte that a request asks for, or 0 if that depends on the size.
func RangeStart(req *msg.Request) int64 {
	_, list, _ := bytes.Cut(req.Header.Get(msg.Range), []byte("="))
	from, _, _ := bytes.Cut(list, []byte("-"))
	if start, ok := msg.ParseUint(msg.TrimSpace(from)); ok && req.Method == "GET" {
		return start
	}
	return 0
}

func applyRange(req *msg.Request, resp *msg.Response) {
	body, size := &resp.Body, resp.Body.Length
	if !req.Header.Has(msg.Range) || !body.CanSlice() || resp.Header.Has(msg.ContentRange) {
		return
	}
	var storage [maxRanges]byteRange
	ranges, ok := parseRanges(storage[:0], req.Header.Get(msg.Range), size)
	switch _, seeks := body.Stream.(Seeker); {
	case !ok, len(ranges) > 1 && body.Stream != nil && !seeks:
	case len(ranges) == 0:
		resp.Status, *body = http.StatusRequestedRangeNotSatisfiable, msg.Body{Owner: body.Owner}
		resp.Header.Del(^msg.Fields(msg.Other, msg.Date, msg.Vary, msg.SetCookie))
		resp.Header.Add(msg.ContentRange, fmt.Appendf(nil, "bytes */%d", size))
	case len(ranges) == 1:
		resp.Status = http.StatusPartialContent
		resp.Header.Set(msg.ContentRange, ranges[0].appendTo(req.Buffer(64), size))
		body.Slice(ranges[0].offset, ranges[0].length)
	case !resp.Header.Has(msg.ContentEncoding): // which would seem to apply to the multipart itself
		resp.Status = http.StatusPartialContent
		makeMultipart(req, resp, ranges)
	}
}

// parseRanges returns the ranges that can be satisfied. It is not ok if the
// field is invalid or asks for more than the whole, and should be ignored.
func parseRanges(ranges []byteRange, field []byte, size int64) (_ []byteRange, ok bool) {
	unit, list, _ := bytes.Cut(field, []byte("="))
	if !msg.EqualFold(unit, "bytes") {
		return nil, false
	}
	count, total := 0, int64(0)
	for spec, rest := msg.NextElement(list); spec != nil; spec, rest = msg.NextElement(rest) {
		r, valid := parseRange(spec, size)
		if count++; !valid || count > maxRanges {
			return nil, false
		}
		if r.length > 0 {
			ranges, total = append(ranges, r), total+r.length
		}
	}
	return ranges, count > 0 && total <= size && size > 0
}

func parseRange(spec []byte, size int64) (r byteRange, valid bool) {
	from, to, hasDash := bytes.Cut(spec, []byte("-"))
	first, hasFirst := msg.ParseUint(from)
	last, hasLast := msg.ParseUint(to)
	switch {
	case len(from) == 0 && hasLast:
		return byteRange{max(size-last, 0), min(last, size)}, true
	case hasFirst && hasDash && len(to) == 0:
		return byteRange{first, size - first}, true
	}
	return byteRange{first, min(last+1, size) - first}, hasFirst && hasLast && first <= last
}

func (r byteRange) appendTo(p []byte, size int64) []byte {
	p = strconv.AppendInt(append(p, "bytes "...), r.offset, 10)
	p = strconv.AppendInt(append(p, '-'), r.offset+r.length-1, 10)
	return strconv.AppendInt(append(p, '/'), size, 10)
}
