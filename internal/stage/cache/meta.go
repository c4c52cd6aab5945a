package cache

import (
	"encoding/binary"
	"math"

	"edgego/internal/clock"
	"edgego/internal/freshness"
	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

// meta is a response's head as the store keeps it: the fixed part below, the
// fields it varies on, the field lines that only we read, and those that are sent.
// It never leaves the process, so it needs no version.
type meta []byte

const (
	bornAt      = 0
	lifetimeAt  = 8
	revalidAt   = 12
	onErrorAt   = 16
	allowsAt    = 20
	statusAt    = 21
	hiddenAt    = 23 // where the hidden lines start
	blockAt     = 25 // where the sent ones start
	varyAt      = 27
	maxMetaSize = math.MaxUint16
)

var order = binary.LittleEndian

// newMeta encodes a response, and changes its header into the one that is sent
// from the store. If the head is too large, it only returns nil.
func newMeta(resp *msg.Response, p freshness.Policy) meta {
	const spare = 128 // for the fixed part, a Date and the usual Vary
	h, size := &resp.Header, spare
	for _, f := range h.All() {
		size += len(f.Name) + len(f.Value) + 4
	}
	m := freshness.AppendVary(make([]byte, varyAt, size), h)
	hidden := len(m)
	if hidden+size > maxMetaSize {
		return nil
	}
	if h.Has(msg.SurrogateControl) {
		var ours msg.Header
		ours.Assign(h)
		ours.Del(^msg.Fields(msg.SurrogateControl))
		m = http1.AppendFields(m, &ours)
	}
	block := len(m)
	if h.Del(1<<msg.Age | 1<<msg.SurrogateControl); !h.Has(msg.Date) {
		h.Add(msg.Date, msg.Dates.Format(clock.Now()))
	}
	m = http1.AppendFields(m, h)
	order.PutUint64(m[bornAt:], uint64(p.Born))
	order.PutUint32(m[lifetimeAt:], p.Lifetime)
	order.PutUint32(m[revalidAt:], p.StaleWhileRevalidate)
	order.PutUint32(m[onErrorAt:], p.StaleIfError)
	m[allowsAt] = byte(p.Allows)
	order.PutUint16(m[statusAt:], uint16(resp.Status))
	order.PutUint16(m[hiddenAt:], uint16(hidden))
	order.PutUint16(m[blockAt:], uint16(block))
	return m
}

func (m meta) policy() freshness.Policy {
	return freshness.Policy{
		Born:                 int64(order.Uint64(m[bornAt:])),
		Lifetime:             order.Uint32(m[lifetimeAt:]),
		StaleWhileRevalidate: order.Uint32(m[revalidAt:]),
		StaleIfError:         order.Uint32(m[onErrorAt:]),
		Allows:               freshness.Credentials(m[allowsAt]),
	}
}

func (m meta) status() int { return int(order.Uint16(m[statusAt:])) }

func (m meta) vary() []byte { return m[varyAt:order.Uint16(m[hiddenAt:])] }

func (m meta) block() []byte { return m[order.Uint16(m[blockAt:]):] }

// response returns the head as the origin sent it, but for Age.
func (m meta) response() *msg.Response {
	resp := &msg.Response{Status: m.status()}
	http1.ParseBlock(m[order.Uint16(m[hiddenAt:]):], &resp.Header)
	return resp
}
