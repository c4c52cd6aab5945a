package h3

import (
	"bytes"

	"github.com/quic-go/quic-go"

	"edgego/internal/msg"
)

// prioritize applies a request's Priority field (RFC 9218). Responses without
// one take turns, so that a long one does not hold up the rest.
func prioritize(stream *quic.Stream, h *msg.Header) {
	if !h.Has(msg.Priority) {
		return
	}
	urgency, incremental := int8(3), false
	for member := range h.Elements(msg.Priority) {
		member, _, _ = bytes.Cut(member, []byte(";"))
		if key, value, _ := bytes.Cut(member, []byte("=")); string(key) == "i" {
			incremental = string(value) != "?0"
		} else if string(key) == "u" && len(value) == 1 && value[0]-'0' <= 7 {
			urgency = int8(value[0] - '0')
		}
	}
	stream.SetPriority(urgency, incremental)
}
