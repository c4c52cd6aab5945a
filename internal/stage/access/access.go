// Package access is the stage that admits clients by their address.
package access

import (
	"net/http"

	"edgego/internal/config"
	"edgego/internal/msg"
)

var (
	errDenied     = msg.Refuse(http.StatusForbidden, "this address is refused (deny)")
	errNotAllowed = msg.Refuse(http.StatusForbidden, "this address is not admitted (allow)")
)

// Stage applies the lists of a site or a route.
type Stage struct {
	Allow, Deny *config.Networks
	Next        msg.Handler
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	var refusal error
	addr, verdict := req.Peer.Addr(), "is admitted"
	if s.Deny.Contains(addr) {
		refusal, verdict = errDenied, "is in deny"
	} else if s.Allow.Given && !s.Allow.Contains(addr) {
		refusal, verdict = errNotAllowed, "is not in allow"
	}
	if req.Trace != nil {
		req.Trace.Note("access", "%s %s", addr, verdict)
	}
	if refusal != nil {
		return nil, refusal
	}
	return s.Next.Serve(req)
}
