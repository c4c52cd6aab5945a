package h1conn

import (
	"cmp"
	"io"

	"edgego/internal/buf"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http1"
)

const (
	record = netio.Record
	// spliceFrom is the length from which splicing beats copying.
	spliceFrom = 32 << 10
	// directCopy is the largest body that is copied to the queue in one piece.
	directCopy = 16 << 10
	// queueUpTo is the largest body that counts as sent once it is queued.
	queueUpTo = 256 << 10
)

// WriteError is a failure to send, as opposed to one of the body being sent.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return e.Err.Error() }

func (e *WriteError) Unwrap() error { return e.Err }

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return &WriteError{err}
}

var crlf = []byte("\r\n")

// Write queues p.
func (c *Conn) Write(p []byte) (err error) {
	if c.IsPlain() {
		_, err = c.Raw.Write(p)
		return writeError(err)
	}
	var n int
	for ; len(p) > 0 && err == nil; p = p[n:] {
		if c.staged == nil && len(p) >= record {
			n, err = c.Layer.Write(p[:len(p)-len(p)%record])
			continue
		}
		if c.staged == nil {
			c.staged = buf.Get(record)
		}
		n = min(len(p), record-len(c.staged.B))
		if c.staged.B = append(c.staged.B, p[:n]...); len(c.staged.B) == record {
			err = c.seal()
		}
	}
	return writeError(err)
}

// seal queues what is staged as a record.
func (c *Conn) seal() (err error) {
	if b := c.staged; b != nil {
		c.staged = nil
		_, err = c.Layer.Write(b.B)
		b.Release()
	}
	return err
}

// EndOutput queues all that was written, and TLS's notice of the end.
func (c *Conn) EndOutput() {
	_ = c.seal() // Raw reports a failure again
	c.EndLayer()
}

// CloseWrite ends the outgoing direction.
func (c *Conn) CloseWrite() error {
	c.EndOutput()
	return c.Raw.CloseWrite()
}

// Flush has the queue sent.
func (c *Conn) Flush() error { return writeError(cmp.Or(c.seal(), c.Raw.Flush())) }

// WriteMessage sends a head and its body in the cheapest way, and flushes. It
// returns the number of content bytes. It may take over the body's Owner, and
// then clears it.
func (c *Conn) WriteMessage(head []byte, body *msg.Body, chunked bool) (int64, error) {
	var err error
	switch owner := body.Owner; {
	case body.Stream != nil:
		if source, ok := body.Stream.(*Body); ok && !chunked && c.IsPlain() && body.Length <= directCopy && body.Length == source.remaining {
			if whole, ok := source.Whole(); ok { // the usual small response needs no streaming
				return int64(len(whole)), writeError(c.Raw.Send(head, whole, nil))
			}
		}
		if err := c.Write(head); err != nil {
			return 0, err
		}
		return c.WriteStream(body.Stream, body.Length, chunked)
	case body.Bytes == nil && body.File != nil && (!c.IsPlain() || !c.Raw.ZeroCopy() || body.Length < msg.ZeroCopyFrom):
		if err = c.Write(head); err == nil {
			_, _, err = body.CopyTo((*sink)(c))
		}
		err = cmp.Or(err, c.Flush())
	case !c.IsPlain() || body.Bytes != nil && owner == nil && body.Length > directCopy:
		err = cmp.Or(c.Write(head), c.Write(body.Bytes), c.Flush())
	case (body.Lendable || body.File != nil) && body.Length >= msg.ZeroCopyFrom && c.Raw.ZeroCopy():
		body.Owner = nil
		r := netio.FileRange{File: body.File, Offset: body.Offset, Length: body.Length, Mapped: body.Bytes}
		err = cmp.Or(c.Write(head), writeError(c.Raw.WriteFile(r, owner)), c.Flush())
	default:
		body.Owner = nil
		err = writeError(c.Raw.Send(head, body.Bytes, owner))
	}
	if err == nil && body.Length > queueUpTo {
		err = writeError(c.Raw.Drain())
	}
	if err != nil {
		return 0, err
	}
	return body.Length, nil
}

// sink is a Conn as a msg.Sink.
type sink Conn

func (s *sink) Data(p []byte, _ bool) error { return (*Conn)(s).Write(p) }

// WriteStream sends all of s, flushing whenever it would wait.
func (c *Conn) WriteStream(s msg.Stream, length int64, chunked bool) (sent int64, err error) {
	c.toggleSending()
	defer c.toggleSending()
	source, _ := s.(*Body)
	for err == nil {
		var n int64
		if s.Ready() {
			n, err = c.copyNext(s, true, length-sent, chunked)
		} else if err = c.Flush(); err == nil && !chunked && source.canSpliceTo(c) {
			n, err = source.spliceTo(c)
		} else if err == nil {
			n, err = c.copyNext(s, false, length-sent, chunked)
		}
		sent += n
	}
	switch {
	case err != io.EOF: //nolint:errorlint // a wrapped EOF is a failure
		return sent, err
	case length != msg.UnknownLength && sent != length:
		return sent, msg.ErrLength
	case chunked:
		if err := c.writeFraming(0, s.Trailer()); err != nil {
			return sent, err
		}
	}
	return sent, c.Flush()
}

// next returns a piece of s. Waiting for it does not count as sending.
func (c *Conn) next(s msg.Stream, ready bool) ([]byte, error) {
	if !ready {
		c.toggleSending()
		defer c.toggleSending()
	}
	return s.Next()
}

// copyNext sends one piece of s. The room is negative if the length is unknown.
func (c *Conn) copyNext(s msg.Stream, ready bool, room int64, chunked bool) (int64, error) {
	if lender, ok := s.(msg.Lender); ok && !chunked && c.IsPlain() {
		return c.lendNext(lender)
	}
	data, err := c.next(s, ready)
	switch {
	case err != nil || len(data) == 0:
		return 0, err
	case room >= 0 && int64(len(data)) > room:
		return 0, msg.ErrLength
	case !chunked:
		return int64(len(data)), c.Write(data)
	}
	if err = c.writeFraming(len(data), nil); err == nil {
		if err = c.Write(data); err == nil {
			err = c.Write(crlf)
		}
	}
	return int64(len(data)), err
}

// lendNext sends one piece by reference. Waiting for it does not count as sending.
func (c *Conn) lendNext(s msg.Lender) (int64, error) {
	c.toggleSending()
	piece, err := s.Lend()
	if c.toggleSending(); err != nil {
		return 0, err
	}
	defer piece.Release()
	return c.WriteMessage(nil, &piece, false)
}

// writeFraming writes the line before a chunk, or for size 0 the body's end.
func (c *Conn) writeFraming(size int, trailer *msg.Header) error {
	b := buf.Get(1)
	defer b.Release()
	if size > 0 {
		return c.Write(http1.AppendChunkLine(b.B, size))
	}
	return c.Write(http1.AppendLastChunk(b.B, trailer))
}

func (b *Body) canSpliceTo(dst *Conn) bool {
	return b != nil && b.framing != http1.Chunked && b.remaining >= spliceFrom &&
		b.conn.IsPlain() && dst.IsPlain() && dst.Raw.ZeroCopy()
}

func (b *Body) spliceTo(dst *Conn) (int64, error) {
	b.conn.setIdle(false)
	since := b.beginWait()
	dst.toggleSending()
	n, err := dst.Raw.Splice(b.conn.Raw, b.remaining)
	dst.toggleSending()
	if n > 0 {
		err = nil // dst's failure, which Drain reports
	}
	b.endWait(since, int(n), err) // before draining: that wait is not the source's fault
	b.remaining -= n
	b.advance()
	return n, writeError(dst.Raw.Drain())
}
