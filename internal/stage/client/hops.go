package client

import (
	"bytes"
	"iter"
	"net/netip"
	"slices"

	"edgego/internal/msg"
)

// backwards yields the members of a list field from its end, where the proxies wrote.
func backwards(h *msg.Header, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, f := range slices.Backward(h.All()) {
			if !msg.EqualFold(f.Name, name) {
				continue
			}
			for list := f.Value; len(list) > 0; {
				var member []byte
				if list, member = cutLast(list, ','); len(member) > 0 && !yield(member) {
					return
				}
			}
		}
	}
}

// cutLast splits off the last member of a list. Quotes are matched from the end too: a
// proxy may quote the client's text, and the client may have left one open before that.
func cutLast(list []byte, separator byte) (rest, member []byte) {
	quoted := false
	for i, c := range slices.Backward(list) {
		switch {
		case c == '"':
			quoted = !quoted || i > 0 && list[i-1] == '\\'
		case c == separator && !quoted:
			return list[:i], msg.TrimSpace(list[i+1:])
		}
	}
	return nil, msg.TrimSpace(list)
}

// fromTheEnd returns the nth last member of a list field, or the first if it has fewer.
func fromTheEnd(h *msg.Header, name string, n int) (member []byte) {
	for member = range backwards(h, name) {
		if n--; n == 0 {
			break
		}
	}
	return member
}

// parameter returns a value from a member of Forwarded (RFC 7239), or nil.
func parameter(member []byte, name string) []byte {
	for len(member) > 0 {
		var pair []byte
		member, pair = cutLast(member, ';')
		if key, value, _ := bytes.Cut(pair, []byte("=")); msg.EqualFold(key, name) {
			return bytes.Trim(value, `"`)
		}
	}
	return nil
}

// parsePeer reads an address, with or without brackets and a port.
func parsePeer(p []byte) (peer netip.AddrPort, ok bool) {
	if addr, ok := parseIPv4(p); ok {
		return netip.AddrPortFrom(addr, 0), true
	}
	addr, err := netip.ParseAddr(string(bytes.TrimSuffix(bytes.TrimPrefix(p, []byte("[")), []byte("]"))))
	if err != nil {
		peer, err = netip.ParseAddrPort(string(p))
		addr = peer.Addr()
	}
	return netip.AddrPortFrom(addr.Unmap().WithZone(""), peer.Port()), err == nil // a zone is any text
}

// parseIPv4 spares the usual case the string that netip needs.
func parseIPv4(p []byte) (netip.Addr, bool) {
	var octets [4]byte
	for i := range octets {
		digits, rest, more := bytes.Cut(p, []byte("."))
		n, ok := msg.ParseUint(digits)
		if !ok || n > 255 || len(digits) > 1 && digits[0] == '0' || more != (i < 3) {
			return netip.Addr{}, false
		}
		octets[i], p = byte(n), rest
	}
	return netip.AddrFrom4(octets), true
}
