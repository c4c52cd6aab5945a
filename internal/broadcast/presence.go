package broadcast

import "slices"

// presence is who is subscribed to a channel, and the feed of their comings and goings.
type presence struct {
	members map[string]seats
	changes feed
}

// seats counts a member's subscriptions on this node, and the other nodes on which it has some.
type seats struct{ here, elsewhere int32 }

func (c *channel) withPresence() *presence {
	if c.presence == nil {
		c.presence = &presence{members: map[string]seats{}}
		c.presence.changes.tail.Store(new(link))
	}
	return c.presence
}

// seat adds to a member's seats.
func (c *channel) seat(member string, change seats) {
	p := c.withPresence()
	before := p.members[member]
	after := seats{before.here + change.here, before.elsewhere + change.elsewhere}
	if p.members[member] = after; after == (seats{}) {
		delete(p.members, member)
		p.changes.add(&Message{Channel: c.name, Kind: Left, From: member})
	} else if before == (seats{}) {
		p.changes.add(&Message{Channel: c.name, Kind: Joined, From: member})
	}
	if crowd := c.hub.crowd; crowd != nil && (before.here == 0) != (after.here == 0) {
		crowd.note(seat{c.name, member}, after.here > 0)
	}
}

// Watch returns a subscription to who joins and leaves the channel of s, for the same reader.
func (s *Subscription) Watch() *Subscription {
	c := s.audience.channel
	c.shard.mu.Lock()
	defer c.unlock()
	changes := &c.withPresence().changes
	watch := &Subscription{reader: s.reader, cursor: changes.tail.Load()}
	changes.join(c, s.audience.loop, watch)
	return watch
}

// Members returns how many are present in a channel on all nodes, and up to limit of them.
func (h *Hub) Members(name string, limit int) (count int, some []string) {
	c := h.lock(name)
	defer c.unlock()
	if some = []string{}; c.presence == nil {
		return 0, some
	}
	for member := range c.presence.members {
		if len(some) == limit {
			break
		}
		some = append(some, member)
	}
	slices.Sort(some)
	return len(c.presence.members), some
}
