package h2conn

import (
	"bytes"

	"edgego/internal/msg"
	"edgego/internal/wire/http2"
)

const lowestUrgency = 7

// priority is a response's place by RFC 9218.
type priority struct {
	urgency     uint8 // lower goes first
	incremental bool  // it is of use in parts, so it takes turns
}

// defaultPriority is for a client that states none. Its responses take turns,
// so that a long one does not hold up the rest.
var defaultPriority = priority{urgency: 3, incremental: true}

// earlyPriority is an update that has overtaken its request.
type earlyPriority struct {
	stream uint32
	priority
}

var errPriority = breach("a PRIORITY_UPDATE is for no request")

// parsePriority reads a Priority field, and passes over what it does not know.
func parsePriority(value []byte) priority {
	p := priority{urgency: defaultPriority.urgency}
	for member, rest := msg.NextElement(value); member != nil; member, rest = msg.NextElement(rest) {
		switch member, _, _ = bytes.Cut(member, []byte(";")); {
		case len(member) == 3 && string(member[:2]) == "u=" && member[2]-'0' <= lowestUrgency:
			p.urgency = member[2] - '0'
		case string(member) == "i", string(member) == "i=?1", string(member) == "i=?0":
			p.incremental = member[len(member)-1] != '0'
		}
	}
	return p
}

func (c *Conn) priorityOf(id uint32, h *msg.Header) priority {
	if c.early.stream == id {
		return c.early.priority
	} else if h.Has(msg.Priority) {
		return parsePriority(h.Get(msg.Priority))
	}
	return defaultPriority
}

func (c *Conn) takePriority(f *http2.Frame) *http2.Error {
	id, p := http2.Uint31(f.Payload), parsePriority(f.Payload[4:])
	if s := c.streams[id]; id == 0 || !c.isServer() {
		return errPriority
	} else if s != nil {
		s.priority = p
	} else if id > c.theirs.last {
		c.early = earlyPriority{id, p}
	}
	return nil
}

// precedes reports whether all of s should be sent before any of other.
func (s *Stream) precedes(other *Stream) bool {
	a, b := s.priority, other.priority
	return a.urgency < b.urgency || a == b && !a.incremental && s.id < other.id
}

// pick returns the stream to send next. One that has sent goes to the queue's
// end, so those that do not precede each other take turns.
func (c *Conn) pick() *Stream {
	best := c.queue[0]
	for _, s := range c.queue[1:] {
		if s.precedes(best) {
			best = s
		}
	}
	return best
}
