package fastcgi

import (
	"fmt"
	"sync/atomic"

	"edgego/internal/msg"
	"edgego/internal/wire/fastcgi"
)

// upload sends a body from a file on its own goroutine, since a script may write
// at length before it reads. A nil upload is one that has ended well.
type upload struct {
	conn     conn
	records  []byte
	writeErr error
	moved    atomic.Bool
	readErr  atomic.Pointer[error]
	done     chan struct{}
}

func startUpload(c conn, body msg.Body) *upload {
	u := &upload{conn: c, done: make(chan struct{})}
	go func() {
		defer close(u.done)
		defer body.Release()
		// After a failure to write, the response may still be there to read.
		if _, _, err := body.CopyTo(u); err == nil {
			_ = u.send(fastcgi.AppendInputEnd(nil))
		} else if u.writeErr == nil {
			u.readErr.Store(new(fmt.Errorf("read a spooled upload: %w", err)))
			c.Abort()
		}
	}()
	return u
}

// Data implements msg.Sink.
func (u *upload) Data(p []byte, _ bool) error {
	u.records = fastcgi.AppendInput(u.records[:0], p)
	return u.send(u.records)
}

func (u *upload) send(records []byte) error {
	fastcgi.Address(records, u.conn.requests, false)
	if _, u.writeErr = u.conn.Write(records); u.writeErr == nil {
		u.moved.Store(true)
		u.writeErr = u.conn.Flush()
	}
	return u.writeErr
}

// hasMoved reports whether the script has taken more of the body since the last call.
func (u *upload) hasMoved() bool { return u != nil && u.moved.Swap(false) }

// failure returns why the body could not be read, if so.
func (u *upload) failure() error {
	if u == nil || u.readErr.Load() == nil {
		return nil
	}
	return *u.readErr.Load()
}

// end has the connection closed. A script that has answered may still be reading.
func (u *upload) end(answered bool) {
	if !answered {
		u.conn.Abort()
	}
	go func() {
		<-u.done
		_ = u.conn.Close()
	}()
}
