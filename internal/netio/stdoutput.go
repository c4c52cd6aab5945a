package netio

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"edgego/internal/buf"
	"edgego/internal/clock"
	"edgego/internal/msg"
)

// stdOutput is the sending state of a stdConn. Flushing waits for the kernel.
type stdOutput struct {
	writeMu   sync.Mutex
	out       queue
	writeErr  error
	patience  Patience
	vector    [maxVector][]byte
	unwritten net.Buffers

	closing       atomic.Bool
	shared        atomic.Bool  // Push sends, and reading does not
	pushing       atomic.Bool  // in the background, under writeMu
	writeDue      atomic.Int64 // a clock.Time
	armedWriteDue atomic.Int64
}

// writeSlice is how long one write may wait before progress is counted.
const writeSlice = time.Second

// borrowed is the owner of bytes that are sent before their lender returns.
type borrowed struct{}

func (borrowed) Release() {}

func (c *stdConn) Write(p []byte) (int, error) {
	if len(p) >= queueLimit {
		if err := c.Send(nil, p, borrowed{}); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if err := c.drainBelow(queueLimit); err != nil {
		return 0, err
	}
	c.out.write(p, 0)
	return len(p), nil
}

func (c *stdConn) Send(head, body []byte, owner Releaser) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.writeErr != nil {
		release(owner)
		return c.writeErr
	}
	c.out.add(head, body, owner)
	return c.drainBelow(1)
}

func (c *stdConn) WriteFile(r FileRange, owner Releaser) error {
	if r.Mapped != nil {
		return c.Send(nil, r.Mapped, owner)
	}
	defer release(owner)
	b := buf.Get(queueLimit)
	defer b.Release()
	n, err := io.CopyBuffer(c, io.NewSectionReader(r.File, r.Offset, r.Length), b.B[:queueLimit])
	if err == nil && n < r.Length {
		err = msg.ErrTruncated
	}
	if err != nil {
		c.writeMu.Lock()
		defer c.writeMu.Unlock()
		c.failOutput(err)
	}
	return err
}

func (c *stdConn) Splice(src Conn, limit int64) (int64, error) { return copyOnce(c, src, limit) }

func (c *stdConn) ZeroCopy() bool { return false }

func (c *stdConn) Drain() error { return c.Flush() }

func (c *stdConn) Flush() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.drainBelow(1)
}

// flushInBackground is for readers, who must not wait for the peer to read.
func (c *stdConn) flushInBackground() {
	if !c.shared.Load() && c.writeMu.TryLock() {
		if c.out.size > 0 {
			go func() {
				c.writeMu.Lock()
				defer c.writeMu.Unlock()
				_ = c.deliver(false) // writers get the error
			}()
		}
		c.writeMu.Unlock()
	}
}

func (c *stdConn) HasRoom() bool {
	c.shared.Store(true)
	return c.push(func() bool { return !c.out.hasRoom() })
}

func (c *stdConn) share(p []byte) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.writeErr == nil {
		c.out.share(p)
	}
}

func (c *stdConn) Push() { c.push(func() bool { return c.out.size > 0 }) }

// push sends the queue if needed, and leaves to a goroutine what the kernel does
// not take at once. It reports whether the queue is free for writers.
func (c *stdConn) push(needed func() bool) bool {
	if c.pushing.Load() {
		return false
	}
	c.writeMu.Lock()
	if needed() {
		c.armWrite(clock.Now().Add(glance))
		n, err := c.writeOnce()
		if c.out.consume(n); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.broke(err)
		}
	}
	if !needed() {
		c.writeMu.Unlock()
		return true
	}
	c.pushing.Store(true)
	go func() {
		_ = c.deliver(false) // writers get the error
		c.writeMu.Unlock()
		c.pushing.Store(false)
		c.Wake()
	}()
	return false
}

func (c *stdConn) LimitUnsent() {
	if raw, err := c.Conn.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { limitUnsent(int(fd)) })
	}
}

func (c *stdConn) CloseWrite() error {
	if err := c.Flush(); err != nil {
		return err
	}
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

func (c *stdConn) drainBelow(size int64) error {
	if c.out.size < size {
		return c.writeErr
	}
	return c.deliver(true)
}

// deliver sends the whole queue. The write deadline and Close end that only if
// it is done for a writer who waits.
func (c *stdConn) deliver(forWriter bool) error {
	if c.out.size == 0 {
		return c.writeErr
	}
	for start, timedOut := clock.Now(), false; c.out.size > 0; {
		due := earliest(c.patience.Due(start), start.Add(writeSlice))
		if forWriter {
			due = earliest(due, clock.Time(c.writeDue.Load()))
		}
		if armed := clock.Time(c.armedWriteDue.Load()); timedOut || armed <= start || due < armed {
			c.armWrite(max(due, start.Add(glance)))
		}
		n, err := c.writeOnce()
		c.out.consume(n)
		now := clock.Now()
		if c.patience.Stall == 0 && c.closing.Load() {
			c.patience = Patience{Stall: closePatience}
		}
		c.patience.Moved(int(n), now.Sub(start))
		start, timedOut = now, errors.Is(err, os.ErrDeadlineExceeded)
		switch {
		case err == nil:
		case !timedOut:
			c.broke(err)
		case forWriter && c.closing.Load():
			c.failOutput(net.ErrClosed)
		case forWriter && clock.Time(c.writeDue.Load()).Expired():
			c.failOutput(err)
		case c.patience.Due(now).Expired():
			c.failOutput(ErrStalled)
		}
	}
	return c.writeErr
}

func (c *stdConn) writeOnce() (int64, error) {
	pending := c.out.pending()
	if len(pending) == 1 {
		n, err := c.Conn.Write(pending[0].data)
		return int64(n), err
	}
	c.unwritten = c.vector[:min(len(pending), maxVector)]
	for i := range c.unwritten {
		c.unwritten[i] = pending[i].data
	}
	return c.unwritten.WriteTo(c.Conn)
}

func (c *stdConn) armWrite(due clock.Time) {
	c.armedWriteDue.Store(int64(due))
	_ = c.Conn.SetWriteDeadline(deadline(due))
}

// broke ends output after the socket failed, which readers find out by themselves.
func (c *stdConn) broke(err error) {
	if errors.Is(err, syscall.ECONNRESET) {
		c.mu.Lock()
		c.peerReset = err
		c.mu.Unlock()
	}
	c.dropOutput(err)
}

// failOutput gives up on a socket that still works. The peer must not take what
// it has for the whole, and readers must not wait for its answer.
func (c *stdConn) failOutput(err error) {
	if c.writeErr != nil {
		return
	}
	c.dropOutput(err)
	c.resetOnClose()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost = err
	c.setArmed(clock.Past)
}

func (c *stdConn) dropOutput(err error) {
	if c.writeErr == nil {
		c.writeErr = err
	}
	c.out.drop()
}

func (c *stdConn) SetWritePatience(p Patience) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.patience = p
}

func (c *stdConn) SetWriteDeadline(t time.Time) error {
	due := clock.At(t)
	if c.writeDue.Store(int64(due)); due != 0 && int64(due) < c.armedWriteDue.Load() {
		c.armWrite(due)
	}
	return nil
}
