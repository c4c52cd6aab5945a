// Package site has the stages that stand before the routes of a site with TLS.
package site

import (
	"net/http"

	"edgego/internal/msg"
)

var errOtherPolicy = msg.Refuse(http.StatusMisdirectedRequest,
	"this connection was not made under the host's rules for client certificates; make a new one, naming the host")

// Guard keeps a connection that was made for one site from reaching another that
// admits other clients.
type Guard struct {
	ClientPolicy string
	Next         msg.Handler
}

// Serve implements msg.Handler.
func (g *Guard) Serve(req *msg.Request) (*msg.Response, error) {
	if req.TLS == nil || req.TLS.ClientPolicy != g.ClientPolicy {
		return nil, errOtherPolicy
	}
	return g.Next.Serve(req)
}
