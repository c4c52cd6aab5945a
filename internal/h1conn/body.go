package h1conn

import (
	"errors"
	"io"
	"math"
	"os"
	"sync/atomic"

	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/http1"
)

// Body is the msg.Stream of a message that is being received.
type Body struct {
	conn     *Conn
	blamer   msg.Blamer
	patience netio.Patience

	framing   http1.Framing
	remaining int64 // of the body, or of the current chunk
	expecting chunkPart
	trailer   msg.Header
	err       error // io.EOF at the end

	complete, stopped atomic.Bool
}

type chunkPart uint8

const (
	chunkLine chunkPart = iota
	chunkEnd
	chunkTrailer
)

// Start makes b the body that follows head on c.
func (b *Body) Start(c *Conn, head http1.Head, patience netio.Patience, blamer msg.Blamer) {
	*b = Body{conn: c, blamer: blamer, patience: patience, framing: head.Framing}
	switch head.Framing {
	case http1.Sized:
		b.remaining = head.Length
	case http1.UntilClose:
		b.remaining = math.MaxInt64
	}
	b.patience.Moved(len(c.Buffered()), 0)
	b.advance()
}

// Complete reports whether the whole body has been taken off the connection.
// It is safe on any goroutine.
func (b *Body) Complete() bool { return b.complete.Load() }

// Stop makes reading fail, also a read under way. It is safe on any goroutine.
func (b *Body) Stop() {
	b.stopped.Store(true)
	b.conn.Raw.SetReadDue(clock.Past)
}

// Gather waits until due for the rest of a small sized body, so that Whole
// succeeds. A failure to read shows again when the body is streamed.
func (b *Body) Gather(due clock.Time) {
	for b.framing == http1.Sized && b.remaining <= msg.GatherSize && int64(len(b.conn.Buffered())) < b.remaining {
		b.conn.Raw.SetReadDue(due)
		n, err := b.conn.Fill(int(b.remaining), false)
		if b.patience.Moved(n, 0); err != nil {
			return
		}
	}
}

// Whole returns the rest of a sized body if all of it is buffered.
func (b *Body) Whole() ([]byte, bool) {
	if b.framing != http1.Sized || int64(len(b.conn.Buffered())) < b.remaining {
		return nil, false
	}
	return b.take(), true
}

// Ready implements msg.Stream.
func (b *Body) Ready() bool { return b.err != nil || b.remaining > 0 && len(b.conn.Buffered()) > 0 }

// Trailer implements msg.Stream.
func (b *Body) Trailer() *msg.Header { return &b.trailer }

// Next implements msg.Stream.
func (b *Body) Next() ([]byte, error) {
	for !b.Ready() {
		since := b.beginWait()
		n, err := b.fill()
		b.endWait(since, n, err)
		b.advance()
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.take(), nil
}

func (b *Body) fill() (int, error) {
	if had := len(b.conn.Buffered()); b.expecting == chunkTrailer && had > len(crlf) {
		err := b.conn.AwaitHead(quietBuffer, bodyBuffer)
		return len(b.conn.Buffered()) - had, err
	}
	return b.conn.Fill(b.bufferSize(), false)
}

// bufferSize is small for a stream that may be quiet, until it proves busy.
func (b *Body) bufferSize() int {
	if b.framing == http1.Sized {
		return int(min(b.remaining, bodyBuffer))
	}
	if in := b.conn.in; in != nil && len(in.B) == cap(in.B) {
		return bodyBuffer
	}
	return quietBuffer
}

func (b *Body) take() []byte {
	data := b.conn.Buffered()
	data = data[:min(int64(len(data)), b.remaining)]
	b.conn.Consume(len(data))
	b.remaining -= int64(len(data))
	b.advance()
	return data
}

func (b *Body) beginWait() clock.Time {
	now := clock.Now()
	b.conn.Raw.SetReadDue(b.patience.Due(now))
	if b.stopped.Load() { // checked last, so that Stop's deadline cannot be lost
		b.conn.Raw.SetReadDue(clock.Past)
	}
	return now
}

func (b *Body) endWait(since clock.Time, n int, err error) {
	switch {
	case err == nil:
		b.conn.noteReceived()
		b.patience.Moved(n, clock.Now().Sub(since))
	case b.stopped.Load() && errors.Is(err, os.ErrDeadlineExceeded):
		b.err = msg.ErrStopped
	case !errors.Is(err, io.EOF):
		b.err = b.blamer.Blame(err)
	case b.framing == http1.UntilClose:
		b.end()
	default:
		b.err = b.blamer.Blame(io.ErrUnexpectedEOF)
	}
}

func (b *Body) end() {
	b.err = io.EOF
	b.complete.Store(true)
}

// advance passes the buffered framing up to the next data or the end.
func (b *Body) advance() {
	for b.remaining == 0 && b.err == nil {
		if b.framing != http1.Chunked {
			b.end()
			return
		}
		n, err := b.parseFraming(b.conn.Buffered())
		if errors.Is(err, http1.ErrIncomplete) {
			return
		} else if err != nil {
			b.err = b.blamer.Blame(err)
		}
		b.conn.Consume(n)
	}
}

func (b *Body) parseFraming(p []byte) (n int, err error) {
	switch b.expecting {
	case chunkLine:
		if b.remaining, n, err = http1.ParseChunkLine(p); err == nil && b.remaining > 0 {
			b.expecting = chunkEnd
		} else if err == nil {
			b.expecting = chunkTrailer
		}
	case chunkEnd:
		if n, err = http1.ParseChunkEnd(p); err == nil {
			b.expecting = chunkLine
		}
	case chunkTrailer:
		if n, err = http1.ParseTrailer(p, &b.trailer); err == nil {
			b.end()
		}
	}
	return n, err
}

// Err returns the failure that Next has in store, if it is known already.
func (b *Body) Err() error {
	if b.Complete() {
		return nil
	}
	return b.err
}
