package h2conn

import (
	"errors"
	"io"
	"os"

	"edgego/internal/buf"
	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http2"
	"edgego/internal/wire/section"
)

// largestPiece is the most content that a reader gets at a time.
const largestPiece = 64 << 10

var errOverrun = &http2.Error{Code: http2.FlowControlError, Cause: "more data came than a window allows"}

func (c *Conn) takeData(f *http2.Frame, s *Stream) *http2.Error {
	if c.credit -= f.Size; c.credit < 0 {
		return errOverrun
	}
	c.sample(f.Size)
	switch n := int64(len(f.Payload)); {
	case s == nil, !s.open, s.peerEnded:
		c.streamError(f.Stream, s, http2.StreamClosed, errClosed)
	case f.Size > s.window.credit:
		c.streamError(f.Stream, s, http2.FlowControlError, errOverrun)
	case !s.hasHead:
		c.streamError(f.Stream, s, http2.ProtocolError, errEarlyData)
	case s.expected != msg.UnknownLength && n > s.expected:
		c.streamError(f.Stream, s, http2.ProtocolError, section.ErrLength)
	default:
		if s.window.credit -= f.Size; s.expected != msg.UnknownLength {
			s.expected -= n
		}
		if n > 0 && s.recvErr == nil {
			s.keep(f.Payload)
		}
		if f.Has(http2.EndStream) {
			s.takeEnd()
		} else if s.window.held == 0 { // padding needs no reader
			s.grant()
		}
	}
	c.grantConn()
	return nil
}

// keep copies content for the reader, into few pieces however small the frames.
func (s *Stream) keep(p []byte) {
	s.hold(len(p))
	if n := len(s.pieces) - 1; n >= 0 && len(s.pieces[n].B)+len(p) <= largestPiece {
		s.pieces[n] = buf.Append(s.pieces[n], p)
	} else {
		if len(s.pieces) == 0 {
			s.pieces = s.firstPiece[:0]
		}
		size := len(p)
		if size > http2.MaxPayload/2 && s.expected != 0 { // more such frames are likely
			size = largestPiece
		}
		s.pieces = append(s.pieces, buf.Append(buf.Get(size), p))
	}
	s.arrived.Notify()
}

func (s *Stream) dropInput() {
	for _, piece := range s.pieces {
		piece.Release()
	}
	if s.pieces = nil; s.window.held > 0 {
		s.hold(-s.window.held)
		s.conn.grantConn()
	}
	s.reserve(0)
}

// awaitInput waits for any news, and reports whether due had not yet passed.
func (s *Stream) awaitInput(due clock.Time) bool {
	if due.Expired() {
		return false
	}
	s.readDue = due
	s.conn.wakeAt(due)
	s.arrived.Wait(s.Task, &s.conn.mu, s.conn.link.Raw)
	s.readDue = 0
	return true
}

// Whole returns the content if all of it has come by due, in one piece and
// without a trailer. Otherwise it takes none.
func (s *Stream) Whole(due clock.Time) (content []byte, ok bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for s.recvErr == nil && s.window.held <= msg.GatherSize && s.awaitInput(due) {
	}
	if !s.complete() || len(s.pieces) > 1 || len(s.trailer.All()) > 0 {
		return nil, false
	} else if len(s.pieces) == 0 {
		return nil, true
	}
	return s.lend(), true
}

// Complete reports whether all of the content has come.
func (s *Stream) Complete() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.complete()
}

func (s *Stream) complete() bool { return s.recvErr == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// StartBody prepares the stream for being read as a body.
func (s *Stream) StartBody(patience netio.Patience, blamer msg.Blamer) {
	s.patience, s.blamer = patience, blamer
}

// AllowSilence lets the content pause for ever. Only the reader may call it.
func (s *Stream) AllowSilence() { s.patience.Stall = 0 }

// StopReading makes reads fail, also one under way.
func (s *Stream) StopReading() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.recvErr = msg.ErrStopped
	s.dropInput()
	s.arrived.Notify()
}

// Ready implements msg.Stream.
func (s *Stream) Ready() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return len(s.pieces) > 0 || s.recvErr != nil
}

// Trailer implements msg.Stream.
func (s *Stream) Trailer() *msg.Header { return &s.trailer }

// Next implements msg.Stream.
func (s *Stream) Next() ([]byte, error) {
	for {
		p, err := s.next()
		if err == nil || err == io.EOF || errors.Is(err, msg.ErrStopped) { //nolint:errorlint // a wrapped EOF is a failure
			return p, err
		}
		if err = s.blamer.Blame(err); err != nil {
			return nil, err
		}
	}
}

func (s *Stream) next() ([]byte, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.lent != nil {
		s.lent.Release()
		s.lent = nil
	}
	if len(s.pieces) == 0 && s.recvErr == nil {
		since := clock.Now()
		for due := s.patience.Due(since); len(s.pieces) == 0 && s.recvErr == nil; {
			if !s.awaitInput(due) {
				return nil, os.ErrDeadlineExceeded
			}
		}
		s.patience.Moved(0, clock.Now().Sub(since))
	}
	if len(s.pieces) == 0 {
		return nil, s.recvErr
	}
	return s.lend(), nil
}

// lend gives the reader the first piece, and the peer credit for it.
func (s *Stream) lend() []byte {
	s.lent, s.pieces = s.pieces[0], s.pieces[1:]
	s.patience.Moved(len(s.lent.B), 0)
	s.hold(-len(s.lent.B))
	s.grant()
	s.conn.grantConn()
	return s.lent.B
}
