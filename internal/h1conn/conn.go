// Package h1conn reads and writes HTTP/1.1 messages on a connection. The front
// and the origin client share it.
package h1conn

import (
	"sync/atomic"

	"edgego/internal/buf"
	"edgego/internal/netio"
	"edgego/internal/wire/http1"
)

// How much of a body one read asks for, if it is busy and if it may be quiet.
const (
	bodyBuffer  = 64 << 10
	quietBuffer = 4 << 10
)

// Conn is a connection with its input buffer. One goroutine may read while
// another writes.
type Conn struct {
	netio.Link

	in   *buf.Buf // nil while there is no input in hand
	pos  int      // of the first unread byte
	head *buf.Buf // holds the current message's head; may be in
	idle bool     // Raw's ReadIdle mode

	staged *buf.Buf // output that waits to fill a TLS record

	progress atomic.Uint32 // odd while a stream is being sent, and not waited for
}

// Progress marks how far streamed bodies have moved. It is safe on any goroutine.
func (c *Conn) Progress() uint32 { return c.progress.Load() }

// ActiveSince reports whether a streamed body has moved since the mark, or is
// held up only by the peer. It is safe on any goroutine.
func (c *Conn) ActiveSince(mark uint32) bool { return mark%2 == 1 || c.Progress() != mark }

func (c *Conn) toggleSending() { c.progress.Add(1) }

func (c *Conn) noteReceived() { c.progress.Add(2) }

// Buffered returns the input that has been read but not consumed.
func (c *Conn) Buffered() []byte {
	if c.in == nil {
		return nil
	}
	return c.in.B[c.pos:]
}

// Consume drops n buffered bytes.
func (c *Conn) Consume(n int) { c.pos += n }

// Fill reads more input; size is how much to expect. If idle, it
// returns netio.ErrWouldBlock instead of waiting.
func (c *Conn) Fill(size int, idle bool) (int, error) {
	c.setIdle(idle)
	if c.in == nil && c.IsPlain() {
		in, err := c.Raw.ReadBuffer(size)
		c.in = in
		return len(c.Buffered()), err
	}
	c.makeRoom(size)
	in := c.in
	n, err := c.Read(in.B[len(in.B):cap(in.B)])
	if in.B = in.B[:len(in.B)+n]; n > 0 {
		return n, nil
	}
	return 0, err
}

func (c *Conn) setIdle(idle bool) {
	if c.idle != idle {
		c.idle = idle
		c.Raw.ReadIdle(idle)
	}
}

// makeRoom moves unread input to the start of a buffer with space behind it,
// and never touches the head.
func (c *Conn) makeRoom(size int) {
	unread := c.Buffered()
	if c.in != nil && c.in != c.head && cap(c.in.B) >= max(size, len(unread)+1) {
		if c.pos > 0 {
			c.in.B, c.pos = c.in.B[:copy(c.in.B, unread)], 0
		}
		return
	}
	next := buf.Get(max(size, 2*len(unread)))
	next.B = append(next.B, unread...)
	c.dropBuffer()
	c.in = next
}

func (c *Conn) dropBuffer() {
	if c.in != nil && c.in != c.head {
		c.in.Release()
	}
	c.in, c.pos = nil, 0
}

// AwaitHead reads until a head that was incomplete may be complete, or has
// grown to one of the sizes at which a limit may apply. Parsing only then keeps
// a head that trickles in from costing quadratic time.
func (c *Conn) AwaitHead(size, limit int) error {
	parsed := len(c.Buffered())
	for {
		seen := max(len(c.Buffered())-2, 0)
		if _, err := c.Fill(size, false); err != nil {
			return err
		}
		if p := c.Buffered(); len(p) >= min(2*parsed, limit) || http1.HeadEnds(p[seen:]) {
			return nil
		}
	}
}

// KeepHead consumes a head of n bytes. The buffer stays as it is until EndMessage.
func (c *Conn) KeepHead(n int) {
	c.head = c.in
	c.pos += n
}

// EndMessage lets the head's buffer be reused.
func (c *Conn) EndMessage() {
	if c.head != nil && c.head != c.in {
		c.head.Release()
	}
	c.head = nil
}

// Release gives back the buffers, with any unread input.
func (c *Conn) Release() {
	c.EndMessage()
	c.dropBuffer()
}

// Drained reports whether no input is in hand, so the connection may be parked.
func (c *Conn) Drained() bool { return c.IsPlain() && len(c.Buffered()) == 0 }
