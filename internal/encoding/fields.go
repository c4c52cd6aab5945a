package encoding

import (
	"bytes"

	"edgego/internal/msg"
)

var acceptEncoding = []byte("Accept-Encoding")

// Of returns the coding of a response. Several in a row count as unknown.
func Of(response *msg.Header) (c Coding, known bool) {
	count, known := 0, true
	for name := range response.Elements(msg.ContentEncoding) {
		c, known = Parse(name)
		count++
	}
	return c, known && count <= 1
}

// Varies reports whether a response's Vary covers Accept-Encoding.
func Varies(h *msg.Header) bool { return h.Varies(acceptEncoding) }

// AddVary makes it so.
func AddVary(h *msg.Header) { h.AddVary(nil, acceptEncoding) }

// IsDigest reports whether a field holds a checksum that is true of one coding only.
func IsDigest(f *msg.Field) bool {
	return f.ID == msg.Other &&
		(is(f.Name, "content-digest") || is(f.Name, "repr-digest") || is(f.Name, "digest") || is(f.Name, "content-md5"))
}

// DescribesPlain reports whether a field of a plain body does not hold for its forms.
func DescribesPlain(f *msg.Field) bool {
	return f.ID == msg.ETag || f.ID == msg.AcceptRanges || IsDigest(f)
}

// The tag of a form is that of the plain body with "~" and the coding's name at
// its end, and then weakMark if the plain one is weak. So it can be told from an
// origin's own tags, and turned back even after it has been weakened.
const (
	weakPrefix = "W/"
	weakMark   = "-w"

	// ETagGrowth is the most by which a form's tag is longer than the plain one.
	ETagGrowth = len(weakPrefix + "~zstd" + weakMark)
)

// AppendETag writes the entity tag of a stored form, given that of the plain body.
func AppendETag(p, plain []byte, c Coding) []byte {
	if c == Identity {
		return append(p, plain...)
	}
	open, quote := cutQuote(plain)
	p = append(append(append(p, open...), '~'), c.Name()...)
	if IsWeak(plain) {
		p = append(p, weakMark...)
	}
	return append(p, quote...)
}

// AppendStreamETag is AppendETag for a form that is made while it is sent. Its
// bytes depend on how the body arrived, so its tag is weak.
func AppendStreamETag(p, plain []byte, c Coding) []byte {
	if !IsWeak(plain) {
		p = append(p, weakPrefix...)
	}
	return AppendETag(p, plain, c)
}

// AppendPlainETag writes the tag from which a form's was made, or any other as it is.
func AppendPlainETag(p, tag []byte) []byte {
	c, stem, wasWeak := parseETag(tag)
	if c == Identity {
		return append(p, tag...)
	} else if wasWeak {
		p = append(p, weakPrefix...)
	}
	_, quote := cutQuote(tag)
	return append(append(p, bytes.TrimPrefix(stem, []byte(weakPrefix))...), quote...)
}

// CodingOfETag returns the coding of the form that a tag names, or Identity.
func CodingOfETag(tag []byte) Coding {
	c, _, _ := parseETag(tag)
	return c
}

// IsWeak reports whether an entity tag is weak.
func IsWeak(tag []byte) bool { return bytes.HasPrefix(tag, []byte(weakPrefix)) }

func parseETag(tag []byte) (c Coding, stem []byte, wasWeak bool) {
	open, _ := cutQuote(tag)
	at := bytes.LastIndexByte(open, '~')
	name, wasWeak := bytes.CutSuffix(open[at+1:], []byte(weakMark))
	if c, _ = Parse(name); at < 0 || !bytes.Equal(name, c.Name()) {
		return Identity, nil, false
	}
	return c, open[:at], wasWeak
}

// cutQuote splits off a tag's closing quote, which careless origins leave out.
func cutQuote(tag []byte) (open, quote []byte) {
	open = bytes.TrimSuffix(tag, []byte(`"`))
	return open, tag[len(open):]
}

// WeakMatch compares entity tags without regard to whether they are weak.
func WeakMatch(a, b []byte) bool {
	weak := []byte(weakPrefix)
	return bytes.Equal(bytes.TrimPrefix(a, weak), bytes.TrimPrefix(b, weak))
}
