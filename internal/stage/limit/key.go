package limit

import (
	"encoding/binary"
	"net/http"

	"edgego/internal/config"
	"edgego/internal/limiter"
	"edgego/internal/msg"
)

// keyOf returns what the request counts against.
func (l *Limit) keyOf(req *msg.Request) (limiter.Key, error) {
	const usualSize = 96
	p := req.Buffer(usualSize)
	for _, part := range l.by {
		var value []byte
		switch part.Kind {
		case config.BySite:
			continue
		case config.ByRoute:
			p = appendPart(p, l.route)
			continue
		case config.ByClaim:
			if req.Identity != nil {
				value = req.Identity.Claim(part.Name)
			}
		case config.ByHeader:
			var repeated bool
			if value, repeated = soleValue(&req.Header, part.Name); repeated {
				return 0, msg.Refuse(http.StatusBadRequest, "there is more than one %s field", part.Name)
			}
		}
		if len(value) > 0 {
			p = appendPart(p, value)
		} else {
			p = appendAddress(p, req)
		}
	}
	return l.key(p), nil
}

// soleValue finds a field. Of several, an origin might read another than we count.
func soleValue(h *msg.Header, name string) (value []byte, repeated bool) {
	found := false
	for _, f := range h.All() {
		if !msg.ReadsLike(f.Name, name) {
			continue
		} else if found {
			return nil, true
		}
		value, found = f.Value, true
	}
	return value, false
}

// appendPart writes a value, which is not empty, behind its length.
func appendPart[T string | []byte](p []byte, value T) []byte {
	return append(binary.AppendUvarint(p, uint64(len(value))), value...)
}

// appendAddress writes a zero, with which no value starts, and the client's address. An
// IPv6 client is its /64, within which it may choose freely, unless it stands for an IPv4 one.
func appendAddress(p []byte, req *msg.Request) []byte {
	const nat64 = "\x00\x64\xff\x9b\x00\x00\x00\x00" // RFC 6052
	addr := req.Peer.Addr().Unmap()
	octets := addr.As16()
	if addr.Is6() && string(octets[:8]) != nat64 {
		clear(octets[8:])
	}
	return append(append(p, 0), octets[:]...)
}
