package section

import (
	"bytes"

	"edgego/internal/msg"
)

// LowestUrgency is that of what is sent last.
const LowestUrgency = 7

// Priority is a response's place by RFC 9218.
type Priority struct {
	Urgency     uint8 // lower goes first
	Incremental bool  // it is of use in parts, so it takes turns
}

// NoPriority is for a client that states none. Its responses take turns, so
// that a long one does not hold up the rest.
var NoPriority = Priority{Urgency: 3, Incremental: true}

// ParsePriority reads a Priority field, and passes over what it does not know.
func ParsePriority(value []byte) Priority {
	p := Priority{Urgency: NoPriority.Urgency}
	for member, rest := msg.NextElement(value); member != nil; member, rest = msg.NextElement(rest) {
		switch member, _, _ = bytes.Cut(member, []byte(";")); {
		case len(member) == 3 && string(member[:2]) == "u=" && member[2]-'0' <= LowestUrgency:
			p.Urgency = member[2] - '0'
		case string(member) == "i", string(member) == "i=?1", string(member) == "i=?0":
			p.Incremental = member[len(member)-1] != '0'
		}
	}
	return p
}
