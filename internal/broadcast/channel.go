package broadcast

import (
	"container/list"

	"edgego/internal/clock"
)

// channel is guarded by its shard's mutex. What changes its head or ring holds the hub's too.
type channel struct {
	hub   *Hub
	shard *shard
	name  string

	head     Position // of the last message
	ring     []*link  // before each message of the history, the last of which is the head
	messages feed
	presence *presence // nil until it has a member or a watcher
	readers  int       // of both feeds

	known  *list.Element // nil at offset 0
	latest clock.Time    // of the last message
}

func (c *channel) unlock() {
	if c.head.Offset == 0 && c.readers == 0 && (c.presence == nil || len(c.presence.members) == 0) {
		delete(c.shard.channels, c.name)
	}
	c.shard.mu.Unlock()
}

// append makes m, which was published at the given time, the head.
func (c *channel) append(m *Message, at clock.Time) {
	h := c.hub
	m.Channel = c.name
	c.setHead(m.Position, at)
	limits := &h.limits.Load().History
	if limits.Messages > 0 {
		m.hub, m.place, m.at = h, h.history.PushBack(m), at
		m.charge(m.size())
		c.ring = append(c.ring, c.messages.tail.Load())
	}
	h.deliveries.Add(c.messages.add(m))
	c.keepLast(limits.Messages)
}

func (c *channel) setHead(p Position, at clock.Time) {
	c.head, c.latest = p, at
	switch known := &c.hub.known; {
	case p.Offset > 0 && c.known == nil:
		c.known = known.PushBack(c)
	case p.Offset > 0:
		known.MoveToBack(c.known)
	case c.known != nil:
		known.Remove(c.known)
		c.known = nil
	}
}

// keepLast cuts the history down to n messages.
func (c *channel) keepLast(n int) {
	for ; len(c.ring) > n; c.ring[0], c.ring = nil, c.ring[1:] {
		m := c.ring[0].next.Load()
		c.hub.history.Remove(m.place)
		m.discharge()
	}
	if len(c.ring) == 0 {
		c.ring = nil
	}
}

// forget starts the channel afresh. Its subscribers have missed nothing.
func (c *channel) forget(fresh string) {
	c.hub.fresh.Store(&fresh)
	c.keepLast(0)
	c.setHead(Position{Epoch: fresh}, 0)
}

// skipTo moves the head to p, and unless it is there already tells subscribers of a gap.
func (c *channel) skipTo(p Position, at clock.Time) {
	if c.head != p {
		c.keepLast(0)
		c.setHead(p, at)
		c.hub.gaps.Add(c.messages.add(c.gap()))
	}
}

func (c *channel) gap() *Message { return &Message{Channel: c.name, Kind: Gap, Position: c.head} }

// after returns the cursor of a reader that has seen all up to p. If the history
// lacks what follows, the reader finds a gap and goes on from the head.
func (c *channel) after(p Position) *link {
	tail := c.messages.tail.Load()
	switch missed := c.head.Offset - p.Offset; {
	case p == c.head:
		return tail
	case p.Epoch == c.head.Epoch && p.Offset < c.head.Offset && missed <= uint64(len(c.ring)):
		return c.ring[len(c.ring)-int(missed)]
	}
	c.hub.gaps.Add(1)
	gap, cursor := c.gap(), &link{passed: tail.passed}
	gap.rest = tail
	cursor.next.Store(gap)
	return cursor
}

// trim drops the oldest messages of the hub while they have expired or take too much. h.mu is held.
func (h *Hub) trim(now clock.Time) {
	limits := &h.limits.Load().History
	for h.history.Len() > 0 {
		m := h.history.Front().Value.(*Message)
		if now.Sub(m.at) < limits.TTL && h.historyBytes.Load() <= int64(limits.Memory) {
			return
		}
		c := h.lock(m.Channel)
		c.keepLast(len(c.ring) - 1)
		c.unlock()
	}
}
