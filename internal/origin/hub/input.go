package hub

import (
	"errors"
	"net/http"
	"os"
	"time"

	"edgego/internal/broadcast"
	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/websocket"
)

const (
	readSize = 4 << 10
	// commandSize bounds a command without its message.
	commandSize = 4 << 10
)

// input is the part of a conn that is its handler's own.
type input struct {
	reader   *websocket.Reader // nil between messages
	spentTo  clock.Time        // when what it has published is paid for
	leftTo   clock.Time        // likewise, the leaves that it has caused
	channels int               // that it has subscribed to by commands
}

// Inherit implements netio.Heir.
func (c *conn) Inherit(task *netio.Task, link netio.Link, early []byte) {
	link.Raw.Serve(c)
	link.Raw.ReadIdle(true)
	link.Raw.SetReadDue(c.grant.expires)
	c.mu.Lock()
	c.link = link
	c.mu.Unlock()
	if c.consume(task, early); !c.leave(task) {
		c.Resume(task)
	}
}

// Resume implements netio.Handler.
func (c *conn) Resume(task *netio.Task) {
	for {
		err := c.read(task)
		idle := errors.Is(err, netio.ErrWouldBlock)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.stop(expired)
		} else if err != nil && !idle {
			c.stop(gone)
		}
		if c.leave(task) || idle {
			return
		}
	}
}

// Hangup implements netio.Handler. Reading finds the end by itself.
func (*conn) Hangup() {}

func (c *conn) read(task *netio.Task) error {
	b, err := c.link.ReadBuffer(readSize)
	if err == nil {
		c.consume(task, b.B)
		b.Release()
	}
	return err
}

// consume acts on what a client has sent.
func (c *conn) consume(task *netio.Task, p []byte) {
	if len(p) == 0 || c.format == events {
		return
	} else if c.grant.expires.Expired() { // a client that never pauses may see no deadline
		c.stop(expired)
		return
	}
	c.pinged.Store(false)
	r := websocket.Reader{Limit: c.inputLimit(), Deflate: c.inflates}
	if c.reader != nil {
		r, c.reader = *c.reader, nil
	}
	for len(p) > 0 {
		m, rest, closure := r.Read(p)
		switch p = rest; {
		case closure != nil, m.Op == 0, m.Op == websocket.Pong:
		case m.Op == websocket.Ping:
			c.reply(websocket.Frame(websocket.Pong, m.Data))
		case c.format.hasCommands():
			closure = c.obey(task, m)
		default:
			closure = c.publishPlain(task, m)
		}
		if closure != nil {
			c.stop(closure)
			return
		}
	}
	if !r.Idle() {
		c.reader = new(r)
	}
}

// inputLimit is the size of the largest message that the client has a use for.
func (c *conn) inputLimit() int {
	switch size := int(c.route.limits.MessageSize); {
	case !c.grant.publishes():
		return commandSize
	case c.format.hasCommands():
		return commandSize + 2*size // for base64 and escapes
	default:
		return size
	}
}

// publishPlain publishes what a plain WebSocket sends, which can be refused only by closing it.
func (c *conn) publishPlain(task *netio.Task, sent websocket.Message) *websocket.Closure {
	m := &broadcast.Message{Channel: c.subs[0].Channel(), Kind: broadcast.Text, Data: sent.Data}
	if sent.Op == websocket.Binary {
		m.Kind = broadcast.Binary
	}
	if err := c.publish(task, m); err != nil {
		status, reason := explain(err)
		return &websocket.Closure{Code: ownCodes + status, Reason: reason}
	}
	c.Notify(c.subs[0]) // so that its own message precedes the answer to its next frame
	return nil
}

func (c *conn) publish(task *netio.Task, m *broadcast.Message) error {
	now, rate := clock.Now(), c.route.limits.ClientMessages
	spentTo := max(c.spentTo, now).Add(time.Second / time.Duration(rate))
	switch {
	case !c.grant.mayPublish(m.Channel):
		return errPublish
	case spentTo.Sub(now) > time.Second:
		return msg.Refuse(http.StatusTooManyRequests, "over %d messages a second (hub.limits.client_messages)", rate)
	}
	c.spentTo, m.From = spentTo, c.grant.user
	return c.route.hub.Publish([]*broadcast.Message{m}, task.Detach)
}

// explain returns what a client is told of an error.
func explain(err error) (status int, reason string) {
	e := msg.AsError(err)
	if e.Fault != msg.ClientFault {
		return e.Status, http.StatusText(e.Status)
	}
	return e.Status, e.Error()
}
