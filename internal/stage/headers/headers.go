// Package headers has the stages that change the fields of requests and responses.
package headers

import (
	"net/http"
	"strings"

	"edgego/internal/config"
	"edgego/internal/freshness"
	"edgego/internal/msg"
)

// Request changes the requests that it passes on.
type Request struct {
	changes *changes
	next    msg.Handler
}

// NewRequest returns the stage for a site's or a route's changes.
func NewRequest(c *config.HeaderChanges, next msg.Handler) *Request {
	return &Request{compile(c, nil), next}
}

// Serve implements msg.Handler.
func (s *Request) Serve(req *msg.Request) (*msg.Response, error) {
	if s.changes.apply(req, &req.Header); req.Trace != nil {
		req.Trace.Note("headers", "changed in the request: %s", s.changes)
	}
	return s.next.Serve(req)
}

// Response changes the response to each request that it passes on, whoever makes it.
type Response struct {
	usual, ofErrors *changes
	yields          bool
	next            msg.Handler
}

// NewResponse returns the stage for a site's or a route's changes. One that yields
// makes its changes before those of later stages, which so have the last word.
func NewResponse(c *config.HeaderChanges, yields bool, next msg.Handler) *Response {
	return &Response{compile(c, nil), compile(c, grantsLifetime), yields, next}
}

func grantsLifetime(v *config.FieldValue) bool {
	return freshness.GrantsLifetime(msg.Identify([]byte(v.Name)), []byte(strings.Join(v.Parts, "")))
}

// Serve implements msg.Handler.
func (s *Response) Serve(req *msg.Request) (*msg.Response, error) {
	if s.yields {
		defer req.OnResponse(s) // the last hook runs first
	} else {
		req.OnResponse(s)
	}
	return s.next.Serve(req)
}

// Amend implements msg.Amender.
func (s *Response) Amend(req *msg.Request, resp *msg.Response) {
	changes := s.usual
	if resp.Status >= http.StatusBadRequest {
		changes = s.ofErrors
	}
	if changes.amend(req, resp); req.Trace != nil {
		req.Trace.Note("headers", "changed in the response: %s", changes)
	}
}
