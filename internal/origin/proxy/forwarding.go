package proxy

import "edgego/internal/msg"

var (
	viaValues = [...][]byte{
		msg.HTTP11: []byte("1.1 edgego"), msg.HTTP10: []byte("1.0 edgego"), msg.HTTP2: []byte("2 edgego"), msg.HTTP3: []byte("3 edgego"),
	}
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
	h.Add(msg.Via, viaValues[req.Version])
}

func isForwardingClaim(f *msg.Field) bool {
	return f.ID == msg.Forwarded ||
		f.Name[0]|0x20 == 'x' && (startsLike(f.Name, "x-forwarded-") || len(f.Name) == len("x-real-ip") && startsLike(f.Name, "x-real-ip"))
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
