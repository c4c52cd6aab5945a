package conditional

import (
	"crypto/rand"
	"fmt"
	"io"

	"edgego/internal/disk"
	"edgego/internal/msg"
)

func makeMultipart(req *msg.Request, resp *msg.Response, ranges []byteRange) {
	whole, boundary := resp.Body, rand.Text()
	parts, length := new(pieces), int64(0)
	addText := func(p []byte) { *parts, length = append(*parts, piece{text: p}), length+int64(len(p)) }
	for _, r := range ranges {
		head := fmt.Appendf(nil, "\r\n--%s\r\n", boundary)
		if resp.Header.Has(msg.ContentType) {
			head = fmt.Appendf(head, "Content-Type: %s\r\n", resp.Header.Get(msg.ContentType))
		}
		addText(append(r.appendTo(append(head, "Content-Range: "...), whole.Length), "\r\n\r\n"...))
		if whole.Bytes != nil {
			addText(whole.Bytes[r.offset:][:r.length])
			continue
		}
		req.Detach()
		section := disk.Section{File: whole.File, Offset: whole.Offset + r.offset, Length: r.length}
		*parts, length = append(*parts, piece{section: section}), length+r.length
	}
	addText(fmt.Appendf(nil, "\r\n--%s--\r\n", boundary))
	resp.Body = msg.Body{Length: length, Stream: parts, Owner: whole.Owner}
	resp.Header.Set(msg.ContentType, []byte("multipart/byteranges; boundary="+boundary))
}

// piece is bytes in memory, or else in a file.
type piece struct {
	text    []byte
	section disk.Section
}

// pieces is a stream of content that is all at hand.
type pieces []piece

func (p *pieces) Next() (next []byte, err error) {
	if len(*p) == 0 {
		return nil, io.EOF
	}
	first := &(*p)[0]
	if next = first.text; next == nil {
		next, err = first.section.Next()
	}
	if first.section.Length == 0 {
		*first, *p = piece{}, (*p)[1:]
	}
	return next, err
}

func (*pieces) Ready() bool { return true }

func (*pieces) Trailer() *msg.Header { return nil }
