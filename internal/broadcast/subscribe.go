package broadcast

import (
	"net/http"

	"edgego/internal/msg"
)

// Reader is the owner of subscriptions.
type Reader interface {
	// Notify says that s may have messages. It runs on a loop, so it must not
	// wait, and may come after Cancel.
	Notify(s *Subscription)
}

// Subscription is a reader's cursor in a channel. Calls of its methods must not overlap.
type Subscription struct {
	reader   Reader
	audience *audience
	index    int   // in the audience
	cursor   *link // nil once it is cancelled
	joined   int64 // what had passed by then
	member   string
}

// Interest is what a reader asks for.
type Interest struct {
	Channel string
	Since   *Position // of the last message that it has; nil to start with the next
	Member  string    // the name under which it is present, if it is to be
	Loop    int       // on which to notify it
}

// Prepare must precede Subscribe. It lets this node catch up with a client that
// has seen more of the channel on another, and calls detach before it waits.
func (h *Hub) Prepare(in Interest, detach func()) error {
	if h.log == nil || h.log.hasJoined() && (in.Since == nil || h.hasReached(in.Channel, *in.Since)) {
		return nil
	}
	detach()
	return h.log.catchUp()
}

func (h *Hub) hasReached(name string, p Position) bool {
	c := h.lock(name)
	defer c.unlock()
	return c.head.Epoch == p.Epoch && c.head.Offset >= p.Offset
}

// Subscribe returns a subscription, and the position that its first message
// follows. The reader is not notified of what is there to read already.
func (h *Hub) Subscribe(in Interest, r Reader) (*Subscription, Position, error) {
	if limit := h.limits.Load().Subscriptions; h.subscriptions.Add(1) > int64(limit) {
		h.subscriptions.Add(-1)
		return nil, Position{}, msg.Refuse(http.StatusServiceUnavailable, "the hub has its %d subscriptions (hub.limits.subscriptions)", limit)
	}
	c := h.lock(in.Channel)
	defer c.unlock()
	start := c.head
	if in.Since != nil {
		start = *in.Since
	}
	s := &Subscription{reader: r, cursor: c.after(start), joined: c.messages.tail.Load().passed, member: in.Member}
	if c.messages.join(c, in.Loop, s); s.member != "" {
		c.seat(s.member, seats{here: 1})
	}
	return s, start, nil
}

// Channel returns the name of the channel.
func (s *Subscription) Channel() string { return s.audience.channel.name }

// Peek returns the next message, or nil.
func (s *Subscription) Peek() *Message {
	if s.cursor == nil {
		return nil
	}
	return s.cursor.next.Load()
}

// Advance passes the message that Peek has returned.
func (s *Subscription) Advance() { s.cursor = s.cursor.next.Load().rest }

// Backlog returns the size of what is still to be read, without the history that it resumed from.
func (s *Subscription) Backlog() int64 {
	if s.cursor == nil {
		return 0
	}
	return s.audience.feed.tail.Load().passed - max(s.cursor.passed, s.joined)
}

// Cancel ends the subscription, if it has not ended.
func (s *Subscription) Cancel() {
	if s.cursor == nil {
		return
	}
	s.cursor = nil
	c := s.audience.channel
	c.shard.mu.Lock()
	defer c.unlock()
	if s.audience.leave(s); s.member != "" {
		c.seat(s.member, seats{here: -1})
	}
	if s.audience.feed == &c.messages {
		c.hub.subscriptions.Add(-1)
	}
}
