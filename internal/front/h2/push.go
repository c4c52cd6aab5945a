package h2

import (
	"bytes"

	"edgego/internal/msg"
)

// maxPushed bounds the URLs that are pushed on a connection, each once.
const maxPushed = 256

// inherited are the fields that the client would have sent for a pushed URL too.
var inherited = msg.Fields(msg.AcceptEncoding, msg.AcceptLanguage, msg.Authorization, msg.Cookie, msg.UserAgent)

// KeepFields implements msg.Pusher.
func (x *exchange) KeepFields() {
	x.bequest.Assign(&x.req.Header)
	x.bequest.Del(^inherited)
}

// Push implements msg.Pusher.
func (x *exchange) Push(target []byte) {
	c, parent := x.conn, &x.req
	url := string(parent.Authority) + string(target)
	c.pushMu.Lock()
	defer c.pushMu.Unlock()
	if c.pushed[url] || len(c.pushed) == maxPushed {
		return
	}
	promised := x.stream.Push(func(req *msg.Request) {
		req.Method, req.Authority, req.Target, req.Start = "GET", bytes.Clone(parent.Authority), target, parent.Start
		req.Header = x.bequest.Clone()
	})
	if promised && c.pushed == nil {
		c.pushed = map[string]bool{}
	}
	if promised {
		c.pushed[url] = true
	}
}
