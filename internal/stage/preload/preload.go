// Package preload is the stage that tells a browser what a page needs before the
// page is ready: by 103 Early Hints (RFC 8297), and if asked by HTTP/2 push.
package preload

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// Stage hints at a route's resources.
type Stage struct {
	next    msg.Handler
	links   msg.Header
	targets [][]byte // the resources on the page's own host
	pushes  bool
}

// New returns the stage for a route that has preloads.
func New(route *config.Route, next msg.Handler) *Stage {
	s := &Stage{next: next, pushes: route.Push}
	for _, p := range route.Preload {
		link := "<" + p.URL + ">; rel=preload; as=" + p.As
		if p.Type != "" {
			link += `; type="` + p.Type + `"`
		}
		if p.CrossOrigin {
			link += "; crossorigin"
		}
		s.links.Add(msg.Link, []byte(link))
		if strings.HasPrefix(p.URL, "/") && !strings.HasPrefix(p.URL, "//") {
			target, _, _ := strings.Cut(p.URL, "#")
			s.targets = append(s.targets, []byte(target))
		}
	}
	return s
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Method != "GET" || req.Client == nil || !s.isForPage(req) {
		return s.next.Serve(req)
	}
	// What is pushed to a trusted proxy would be judged by that proxy's address.
	if pusher, ok := req.Client.(msg.Pusher); ok && s.pushes && !req.Relay.IsValid() {
		for _, target := range s.targets {
			pusher.Push(target)
		}
	}
	// Browsers ignore a 103 over HTTP/1.1, and some other clients take it for the response.
	if req.Version >= msg.HTTP2 {
		if err := req.Client.Inform(http.StatusEarlyHints, &s.links); err != nil {
			return nil, err
		}
	}
	resp, err := s.next.Serve(req)
	if err == nil && resp.Status == http.StatusOK {
		for _, link := range s.links.All() {
			resp.Header.Add(msg.Link, link.Value)
		}
	}
	return resp, err
}

// KeepFields returns the first stage of a site that pushes.
func KeepFields(next msg.Handler) msg.Handler {
	return msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		if pusher, ok := req.Client.(msg.Pusher); ok {
			pusher.KeepFields()
		}
		return next.Serve(req)
	})
}

// isForPage tells a request that may be for a page from one for a page's parts.
func (s *Stage) isForPage(req *msg.Request) bool {
	if req.Upgrade != nil || slices.ContainsFunc(s.targets, func(t []byte) bool { return bytes.Equal(t, req.Target) }) {
		return false
	}
	for _, f := range req.Header.All() {
		if msg.EqualFold(f.Name, "Sec-Fetch-Mode") {
			return string(f.Value) == "navigate"
		}
	}
	return true
}
