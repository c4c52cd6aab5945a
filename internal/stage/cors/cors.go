// Package cors is the stage that tells browsers what other origins' pages may do.
package cors

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

const (
	stageName = "cors"
	prefix    = "Access-Control-"
	varyRoom  = 64
)

var (
	errOrigin = msg.Refuse(http.StatusForbidden, "pages of this origin may not call here")
	errMethod = msg.Refuse(http.StatusForbidden, "other origins' pages may not use this method here")
	errField  = msg.Refuse(http.StatusForbidden, "other origins' pages may not send one of these fields here")

	allowOrigin, allowMethods, allowHeaders = []byte(prefix + "Allow-Origin"), []byte(prefix + "Allow-Methods"), []byte(prefix + "Allow-Headers")

	byOrigin            = []byte("Origin")
	byMethod, byHeaders = []byte(prefix + "Request-Method"), []byte(prefix + "Request-Headers")
	wildcard            = []byte("*")
)

// Stage answers preflights, and gives every other response its Access-Control fields.
type Stage struct {
	config  *config.CORS
	public  bool // all get the same fields, so that no cache needs to tell them apart
	granted []msg.Field
	maxAge  msg.Field
	next    msg.Handler
}

// New returns a stage.
func New(c *config.CORS, next msg.Handler) *Stage {
	s := &Stage{
		config: c, public: slices.Contains(c.Origins, config.AnyOrigin), next: next,
		maxAge: msg.NewField(prefix+"Max-Age", strconv.Itoa(int(c.MaxAge.Seconds()))),
	}
	if c.Credentials {
		s.granted = append(s.granted, msg.NewField(prefix+"Allow-Credentials", "true"))
	}
	var exposed []string
	for _, name := range c.Expose {
		exposed = append(exposed, string(name))
	}
	if exposed != nil {
		s.granted = append(s.granted, msg.NewField(prefix+"Expose-Headers", strings.Join(exposed, ", ")))
	}
	return s
}

// Unrouted returns a stage for what a site answers without a route: by a rule, or for want of one.
func Unrouted(c *config.CORS, next msg.Handler) msg.Handler {
	s := New(c, nil)
	return msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		resp, err := next.Serve(req)
		if req.Route.Path != "" {
			return resp, err
		} else if method := s.attend(req); method != nil {
			return s.preflight(req, method) // such a resp holds nothing to release
		}
		return resp, err
	})
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	if method := s.attend(req); method != nil {
		return s.preflight(req, method)
	}
	return s.next.Serve(req)
}

// attend returns the method that a preflight asks about. It sees to any other request's response.
func (s *Stage) attend(req *msg.Request) (method []byte) {
	origin := req.Header.Get(msg.Origin)
	if req.Trace != nil && origin != nil {
		req.Trace.Note(stageName, "pages of %s %s read the response", origin, map[bool]string{true: "may", false: "may not"}[s.allows(origin)])
	}
	if req.Method == "OPTIONS" && origin != nil {
		method = req.Header.Find(prefix + "Request-Method")
	}
	if method == nil {
		req.OnResponse(s)
	}
	return method
}

func (s *Stage) allows(origin []byte) bool {
	return s.public || origin != nil && s.config.Allows(origin)
}

func (s *Stage) preflight(req *msg.Request, method []byte) (*msg.Response, error) {
	if req.Trace != nil {
		req.Trace.Note(stageName, "this is a preflight for %s, which is answered here", method)
	}
	if !s.allows(req.Header.Get(msg.Origin)) {
		return nil, errOrigin
	} else if !includes(s.config.Methods, method) {
		return nil, errMethod
	}
	names := req.Header.Find(prefix + "Request-Headers")
	for name, rest := msg.NextElement(names); name != nil && len(s.config.Headers) > 0; name, rest = msg.NextElement(rest) {
		if !includes(s.config.Headers, name) {
			return nil, errField
		}
	}
	resp := req.Respond(http.StatusNoContent)
	s.Amend(req, resp)
	// What was asked for is named, since with credentials browsers take no wildcard.
	if resp.Header.Append(msg.Other, allowMethods, method); len(names) > 0 {
		resp.Header.Append(msg.Other, allowHeaders, names)
	}
	resp.Header.AppendFields(s.maxAge)
	resp.Header.AddVary(nil, byMethod, byHeaders)
	return resp, nil
}

// Amend implements msg.Amender. The configuration alone decides, so the origin's own fields go.
func (s *Stage) Amend(req *msg.Request, resp *msg.Response) {
	for line := range bytes.Lines(resp.Block) {
		if msg.StartsLike(line, prefix) || !s.public && msg.StartsLike(line, "Vary:") {
			http1.Unpack(resp)
			break
		}
	}
	h := &resp.Header
	h.DelFunc(func(f *msg.Field) bool { return msg.StartsLike(f.Name, prefix) })
	origin := wildcard
	if !s.public {
		origin = req.Header.Get(msg.Origin)
		h.AddVary(req.Buffer(varyRoom), byOrigin)
	}
	if s.allows(origin) {
		h.Append(msg.Other, allowOrigin, origin)
		h.AppendFields(s.granted...)
	}
}

func includes[S ~string](list []S, word []byte) bool {
	return slices.ContainsFunc(list, func(item S) bool { return item == "*" || msg.EqualFold(word, item) })
}
