package msg

var httpScheme, httpsScheme = []byte("http"), []byte("https")

// Scheme returns the one that the client used, for reading only.
func (r *Request) Scheme() []byte {
	if r.Secure {
		return httpsScheme
	}
	return httpScheme
}
