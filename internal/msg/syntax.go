package msg

// MaxMethod is the length of the longest method that is taken.
const MaxMethod = 32

// MaxInformational bounds the 1xx responses before a final one.
const MaxInformational = 32

// TokenBytes are those of methods and field names.
var TokenBytes = func() (table [256]bool) {
	for _, c := range []byte("!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		table[c] = true
	}
	return table
}()

// Method returns p as a string, without allocating for the usual methods.
func Method(p []byte) string {
	for _, method := range [...]string{"GET", "POST", "HEAD", "PUT", "DELETE", "OPTIONS", "PATCH"} {
		if string(p) == method {
			return method
		}
	}
	return string(p)
}

// HopByHop are the fields that concern one connection or the message's framing.
var HopByHop = Fields(Host, Connection, ContentLength, TransferEncoding, KeepAlive, ProxyConnection, TE, Upgrade,
	Expect, ProxyAuthorization, ProxyAuthenticate, ProxyAuthenticationInfo)

// The limits on what the configuration does not bound.
var (
	ResponseLimits = Limits{HeadSize: 128 << 10, HeadFields: 1024}
	TrailerLimits  = Limits{HeadSize: 32 << 10, HeadFields: 128}
)

// AsTrailer returns a copy of h without the fields that steer a message, which
// must come before its body.
func (h *Header) AsTrailer() Header {
	h.Del(^Fields(Other, ETag))
	return h.Clone()
}
