package hub

import (
	"slices"
	"sync"
	"sync/atomic"

	"edgego/internal/broadcast"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/wire/websocket"
)

// replyBacklog bounds what is said to one client alone and waits for it to read.
const replyBacklog = 256 << 10

// conn is a subscriber with a connection of its own: a WebSocket, or an event
// stream over HTTP/1.1. While idle it has no goroutine and no buffer. This file
// has its output, which never waits.
type conn struct {
	route    *Route
	grant    *grant
	format   format
	inflates bool
	pinged   atomic.Bool // and nothing has come since
	input

	mu      sync.Mutex
	ticket  *ticket                   // nil if it was refused
	link    netio.Link                // empty until it is inherited
	subs    []*broadcast.Subscription // one to presence follows that to its channel; changed by the handler alone
	unsent  []byte                    // whole frames or the end of one, which go before all else
	replies int                       // bytes that were added to unsent
	turn    int                       // which of subs goes first when there is room again
	ending  *websocket.Closure
}

// open makes c a client of the hub.
func (c *conn) open(req *msg.Request, in broadcast.Interest) (err error) {
	if c.format.hasCommands() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ticket, err = c.route.hub.admit(c, c.route.heartbeat, in.Loop)
		return err
	} else if err := c.route.hub.Prepare(in, req.Detach); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t, s, start, err := c.route.join(c, c.grant, in)
	if err != nil {
		return err
	} else if c.ticket, c.subs = t, append(c.subs, s); c.format == events {
		c.unsent = firstEvent(in, start)
	}
	return nil
}

// Release is for a response that was not sent.
func (c *conn) Release() { c.stop(gone) }

// Notify implements broadcast.Reader.
func (c *conn) Notify(s *broadcast.Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link.Raw == nil || c.ending != nil {
		return
	}
	if !c.deliver(s) && c.backlog() > int64(c.route.limits.Backlog) {
		c.end(slow)
	}
	c.push()
}

// deliver queues a subscription's messages, and reports whether there was room
// for all. If not, the handler is resumed once there is some.
func (c *conn) deliver(s *broadcast.Subscription) bool {
	for s.Peek() != nil {
		if c.unsent != nil || !c.link.Raw.HasRoom() {
			return false
		}
		switch p, b := c.format.take(s); {
		case p == nil:
			c.end(gap)
		case b == nil:
			c.unsent = c.link.Offer(p)
		default:
			_, _ = c.link.Write(p) // reading reports a failure too
			b.Release()
		}
	}
	return true
}

func (c *conn) backlog() (size int64) {
	for _, s := range c.subs {
		size += s.Backlog()
	}
	return size
}

// flush sends all that waits, as far as there is room.
func (c *conn) flush() {
	if c.link.Raw == nil || c.ending != nil {
		return
	}
	if c.unsent = c.link.Offer(c.unsent); c.unsent == nil {
		c.replies = 0
	}
	for i, n := 0, len(c.subs); i < n && c.deliver(c.subs[c.turn%n]); i++ {
		c.turn++
	}
	c.turn++ // so a busy channel cannot keep the others waiting
	c.push()
}

// say queues something for this client alone. A push must follow.
func (c *conn) say(p []byte) {
	switch {
	case c.ending != nil:
	case c.unsent == nil:
		c.unsent = c.link.Offer(p)
	case c.replies > replyBacklog:
		c.end(slow)
	default:
		c.unsent, c.replies = append(c.unsent, p...), c.replies+len(p)
	}
}

// stop is end, after what there is room for.
func (c *conn) stop(why *websocket.Closure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if why != gone {
		c.flush()
	}
	c.end(why)
}

// end leaves the output to the handler, which says why and closes the connection.
func (c *conn) end(why *websocket.Closure) {
	if c.ending != nil || c.ticket == nil {
		return
	}
	c.ending = why
	for _, s := range c.subs {
		s.Cancel()
	}
	if c.route.hub.dismiss(c.ticket, why); c.link.Raw != nil {
		c.link.Raw.Wake()
	}
}

// leave closes the connection if it is ending, and reports whether it was.
func (c *conn) leave(task *netio.Task) bool {
	c.mu.Lock()
	c.flush()
	why := c.ending
	c.mu.Unlock()
	switch why {
	case nil:
		return false
	case gone:
		_ = c.link.Raw.Close()
		return true
	}
	last := why.Frame()
	if c.format == events {
		last = closeEvent(why.Reason)
	}
	_, _ = c.link.Write(slices.Concat(c.unsent, last)) // closing resets a connection that has failed
	c.link.EndLayer()
	netio.Linger(c.link.Raw, task)
	return true
}

func (c *conn) beat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.link.Raw == nil:
	case c.format == events:
		c.say(commentEvent)
	case c.pinged.Swap(true):
		c.end(silent)
	default:
		c.say(pingFrame)
	}
	c.push()
}

func (c *conn) push() {
	if c.link.Raw != nil && c.ending == nil {
		c.link.Raw.Push()
	}
}

// reply is say under the lock.
func (c *conn) reply(p []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.say(p)
}
