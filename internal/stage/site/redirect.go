package site

import (
	"net/http"

	"edgego/internal/metrics"
	"edgego/internal/msg"
)

var (
	errNoHost   = msg.Refuse(http.StatusBadRequest, "this site is served over HTTPS, and the request names no host to redirect to")
	errEndedTLS = msg.Refuse(http.StatusForbidden, "this site requires a client certificate, and a proxy has ended the TLS connection")
)

// Redirect sends plain HTTP requests to HTTPS.
type Redirect struct {
	Port    string
	Metrics *metrics.Route
	// Routes, if set, takes the requests for ACME challenges, which another
	// program may be answering from behind the site. It also takes those that
	// reached a trusted proxy over HTTPS, which a redirect would only bring back.
	Routes msg.Handler
}

// Serve implements msg.Handler.
func (r *Redirect) Serve(req *msg.Request) (*msg.Response, error) {
	if r.Routes != nil && (req.Secure || challengeToken(req) != nil) {
		return r.Routes.Serve(req)
	}
	req.Route = r.Metrics
	host := req.Hostname()
	if req.Secure {
		return nil, errEndedTLS
	} else if len(host) == 0 {
		return nil, errNoHost
	}
	location := req.Buffer(len("https://:") + len(host) + len(r.Port) + len(req.Target))
	location = append(append(location, "https://"...), host...)
	if r.Port != "443" {
		location = append(append(location, ':'), r.Port...)
	}
	if req.Target[0] == '/' {
		location = append(location, req.Target...)
	}
	status := http.StatusPermanentRedirect // which keeps the method and body
	if req.Method == http.MethodGet || req.Method == http.MethodHead {
		status = http.StatusMovedPermanently
	}
	resp := req.Respond(status)
	resp.Header.Add(msg.Location, location)
	return resp, nil
}
