package msg

import "bytes"

// Derive makes out, which is empty, ask for what r does, without a body or a
// Cancel. It shares r's bytes. Whoever serves it must Finish it.
func (r *Request) Derive(out *Request) {
	header, own := out.Header, out.storage
	*out = *r
	out.Header, out.storage = header, own
	out.Header.Assign(&r.Header)
	out.Body, out.AwaitsContinue, out.Cancel, out.Origin, out.Cache = Body{}, false, nil, "", CacheResult{}
}

// Clone is Derive for a request that may outlive r, and runs on another goroutine.
func (r *Request) Clone() *Request {
	out := new(Request)
	r.Derive(out)
	out.Header, out.Client, out.Worker = r.Header.Clone(), nil, nil
	for _, p := range []*[]byte{&out.Authority, &out.Target, &out.Upgrade, &out.Asked, &out.ID, &out.Script, &out.KeySuffix} {
		*p = bytes.Clone(*p)
	}
	return out
}

// Retarget changes the path and query, for the stages that follow and the origin.
func (r *Request) Retarget(target []byte) {
	if r.Asked == nil {
		r.Asked = r.Target
	}
	r.Target = target
}

// AskedTarget returns the target as the client sent it.
func (r *Request) AskedTarget() []byte {
	if r.Asked != nil {
		return r.Asked
	}
	return r.Target
}
