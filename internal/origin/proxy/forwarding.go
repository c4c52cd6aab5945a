package proxy

import (
	"encoding/base64"

	"edgego/internal/msg"
)

var (
	viaValues = [...][]byte{
		msg.HTTP11: []byte("1.1 edgego"), msg.HTTP10: []byte("1.0 edgego"), msg.HTTP2: []byte("2 edgego"), msg.HTTP3: []byte("3 edgego"),
	}
	early       = []byte("1")
	httpScheme  = []byte("http")
	httpsScheme = []byte("https")
)

// setForwardingFields tells the origin who asked, in place of what the client claims.
func setForwardingFields(req *msg.Request) {
	h := &req.Header
	h.DelFunc(isForwardingClaim)
	h.Add(msg.XForwardedFor, req.PeerText())
	if req.Secure {
		h.Add(msg.XForwardedProto, httpsScheme)
	} else {
		h.Add(msg.XForwardedProto, httpScheme)
	}
	if len(req.Authority) > 0 {
		h.Add(msg.XForwardedHost, req.Authority)
	}
	if req.TLS != nil && req.TLS.ClientCert != nil { // RFC 9440
		der := req.TLS.ClientCert.Raw
		text := append(req.Buffer(base64.StdEncoding.EncodedLen(len(der))+2), ':')
		h.Add(msg.ClientCert, append(base64.StdEncoding.AppendEncode(text, der), ':'))
	}
	if req.Early { // RFC 8470
		h.Set(msg.EarlyData, early)
	}
	h.Add(msg.Via, viaValues[req.Version])
}

func isForwardingClaim(f *msg.Field) bool {
	switch name := f.Name; name[0] | 0x20 {
	case 'x':
		return startsLike(name, "x-forwarded-") || readsLike(name, "x-real-ip")
	case 'c':
		return readsLike(name, "client-cert") || readsLike(name, "client-cert-chain")
	}
	return f.ID == msg.Forwarded
}

func readsLike(name []byte, other string) bool {
	return len(name) == len(other) && startsLike(name, other)
}

// startsLike compares as CGI-style origins do, to whom "_" and "-" are the same.
func startsLike(name []byte, prefix string) bool {
	if len(name) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if c := msg.Lower(name[i]); c != prefix[i] && (c != '_' || prefix[i] != '-') {
			return false
		}
	}
	return true
}
