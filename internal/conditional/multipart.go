package conditional

import (
	"crypto/rand"
	"fmt"
	"io"

	"edgego/internal/disk"
	"edgego/internal/msg"
)

func makeMultipart(req *msg.Request, resp *msg.Response, ranges []byteRange) {
	m, boundary, length := &byteRanges{whole: resp.Body}, rand.Text(), int64(0)
	add := func(head []byte, r byteRange) {
		m.parts, length = append(m.parts, part{head, r}), length+int64(len(head))+r.length
	}
	for _, r := range ranges {
		head := fmt.Appendf(nil, "\r\n--%s\r\n", boundary)
		if resp.Header.Has(msg.ContentType) {
			head = fmt.Appendf(head, "Content-Type: %s\r\n", resp.Header.Get(msg.ContentType))
		}
		add(append(r.appendTo(append(head, "Content-Range: "...), m.whole.Length), "\r\n\r\n"...), r)
	}
	add(fmt.Appendf(nil, "\r\n--%s--\r\n", boundary), byteRange{})
	if m.whole.Bytes == nil && m.whole.Stream == nil {
		req.Detach()
	}
	resp.Body = msg.Body{Length: length, Stream: m, Owner: m.whole.Owner}
	resp.Header.Set(msg.ContentType, []byte("multipart/byteranges; boundary="+boundary))
}

type part struct {
	head []byte
	byteRange
}

// byteRanges is a stream of ranges of a body, each after its head.
type byteRanges struct {
	whole msg.Body
	parts []part // whose heads are yet to come

	// What follows the last head.
	text   []byte
	stream msg.Stream
}

func (m *byteRanges) Next() (next []byte, err error) {
	if next, m.text = m.text, nil; next != nil {
		return next, nil
	}
	if m.stream != nil {
		if next, err = m.stream.Next(); err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return next, err
		}
		m.stream = nil
	}
	if len(m.parts) == 0 {
		return nil, io.EOF
	}
	p, content := m.parts[0], m.whole
	if m.parts = m.parts[1:]; p.length > 0 {
		content.Slice(p.offset, p.length)
		if m.text, m.stream = content.Bytes, content.Stream; m.text == nil && m.stream == nil {
			m.stream = &disk.Section{File: content.File, Offset: content.Offset, Length: content.Length}
		}
	}
	return p.head, nil
}

func (m *byteRanges) Ready() bool { return m.stream == nil || m.stream.Ready() }

func (*byteRanges) Trailer() *msg.Header { return nil }
