package compress

import (
	"io"

	"edgego/internal/encoding"
	"edgego/internal/msg"
)

// turn is how much of a body is compressed at a time.
const turn = 64 << 10

// source yields bytes or a stream in pieces of at most a turn, and holds them to
// their length. Files never come here: static routes have no such stage.
type source struct {
	req     *msg.Request
	body    msg.Body
	pending []byte // read, and not yet yielded
	read    int64
	err     error // follows pending; io.EOF after the whole body

	start [encoding.MinSize]byte // what endsBefore read, when pending lies here
	after []byte                 // then follows pending
}

// endsBefore reports whether the body is known, without waiting, to be shorter
// than limit. It may only be the first call.
func (s *source) endsBefore(limit int) bool {
	start := s.start[:0]
	for s.err == nil && s.body.Stream.Ready() {
		if s.fetch(); len(start)+len(s.pending) >= limit {
			s.after = s.pending
			break
		}
		start = append(start, s.pending...)
	}
	s.pending = start
	return s.err == io.EOF && s.read < int64(limit) //nolint:errorlint // a wrapped EOF is a failure
}

// Ready reports whether Next would return without waiting.
func (s *source) Ready() bool {
	return len(s.pending)+len(s.after) > 0 || s.err != nil || s.body.Stream == nil || s.body.Stream.Ready()
}

// Next is that of a msg.Stream.
func (s *source) Next() ([]byte, error) {
	if len(s.pending) == 0 {
		s.pending, s.after = s.after, nil
	}
	if len(s.pending) == 0 && s.err == nil {
		s.fetch()
	}
	if len(s.pending) == 0 {
		return nil, s.err
	}
	piece := s.pending[:min(len(s.pending), turn)]
	s.pending = s.pending[len(piece):]
	return piece, nil
}

// fetch replaces pending with the body's next bytes.
func (s *source) fetch() {
	if s.body.Stream != nil {
		s.pending, s.err = s.body.Stream.Next()
	} else {
		s.pending, s.err = s.body.Bytes, io.EOF
	}
	s.read += int64(len(s.pending))
	ended := s.err == io.EOF //nolint:errorlint // a wrapped EOF is a failure
	if length := s.body.Length; length != msg.UnknownLength && (s.read > length || ended && s.read < length) {
		s.pending, s.err = nil, msg.ErrLength
	}
}

func (s *source) trailer() *msg.Header {
	if s.body.Stream == nil {
		return nil
	}
	return s.body.Stream.Trailer()
}
