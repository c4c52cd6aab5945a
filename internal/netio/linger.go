package netio

import (
	"errors"
	"time"

	"edgego/internal/clock"
)

const (
	// A lingering connection ends after so much silence, or so long in all.
	lingerSilence = 5 * time.Second
	lingerLimit   = 30 * time.Second
)

// Linger closes a connection whose peer may still be sending. Closing over
// unread input would reset it, and could destroy output that is on its way. Call
// it from the Conn's Handler, which is never resumed again.
func Linger(c Conn, t *Task) {
	_ = c.CloseWrite() // a failure ends the reading too
	now := clock.Now()
	l := &lingerer{c, now.Add(lingerLimit)}
	c.ReadIdle(true)
	c.SetReadDue(now.Add(lingerSilence))
	c.Serve(l)
	l.Resume(t)
}

type lingerer struct {
	conn Conn
	end  clock.Time
}

func (l *lingerer) Resume(*Task) {
	for {
		b, err := l.conn.ReadBuffer(queueLimit)
		if err != nil {
			if !errors.Is(err, ErrWouldBlock) {
				_ = l.conn.Close()
			}
			return
		}
		b.Release()
		now := clock.Now()
		if now >= l.end {
			_ = l.conn.Close()
			return
		}
		l.conn.SetReadDue(now.Add(lingerSilence))
	}
}

func (*lingerer) Hangup() {}
