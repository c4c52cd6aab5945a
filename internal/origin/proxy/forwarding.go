package proxy

import (
	"encoding/base64"

	"edgego/internal/msg"
)

var (
	viaValues = [...][]byte{
		msg.HTTP11: []byte("1.1 edgego"), msg.HTTP10: []byte("1.0 edgego"), msg.HTTP2: []byte("2 edgego"), msg.HTTP3: []byte("3 edgego"),
	}
	early = []byte("1")
)

// SetForwardingFields tells the origin who asked. The first stage has removed what the
// client claims, so a field that is there is a trusted proxy's or the configuration's.
func SetForwardingFields(req *msg.Request) {
	h := &req.Header
	if !h.Has(msg.XForwardedFor) {
		h.Add(msg.XForwardedFor, req.PeerText())
	}
	if !h.Has(msg.XForwardedProto) {
		h.Add(msg.XForwardedProto, req.Scheme())
	}
	if !h.Has(msg.XForwardedHost) && len(req.Authority) > 0 {
		h.Add(msg.XForwardedHost, req.Authority)
	}
	if req.TLS != nil && req.TLS.ClientCert != nil { // RFC 9440
		der := req.TLS.ClientCert.Raw
		text := append(req.Buffer(base64.StdEncoding.EncodedLen(len(der))+2), ':')
		h.Set(msg.ClientCert, append(base64.StdEncoding.AppendEncode(text, der), ':'))
	}
	if req.Early { // RFC 8470
		h.Set(msg.EarlyData, early)
	}
	h.Add(msg.Via, viaValues[req.Version])
}
