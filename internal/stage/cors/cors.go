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
	if len(c.Expose) > 0 {
		s.granted = append(s.granted, msg.NewField(prefix+"Expose-Headers", strings.Join(c.Expose, ", ")))
	}
	return s
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	origin := req.Header.Get(msg.Origin)
	if req.Trace != nil && origin != nil {
		req.Trace.Note(stageName, "pages of %s %s read the response", origin, map[bool]string{true: "may", false: "may not"}[s.allows(origin)])
	}
	if req.Method == "OPTIONS" && origin != nil {
		if method := req.Header.Find(prefix + "Request-Method"); method != nil {
			return s.preflight(req, origin, method)
		}
	}
	req.OnResponse(s)
	return s.next.Serve(req)
}

func (s *Stage) allows(origin []byte) bool {
	return s.public || origin != nil && s.config.Allows(origin)
}

func (s *Stage) preflight(req *msg.Request, origin, method []byte) (*msg.Response, error) {
	if req.Trace != nil {
		req.Trace.Note(stageName, "this is a preflight for %s, which is answered here", method)
	}
	if !s.allows(origin) {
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
		if startsWith(line, prefix) || !s.public && startsWith(line, "Vary:") {
			http1.Unpack(resp)
			break
		}
	}
	h := &resp.Header
	h.DelFunc(func(f *msg.Field) bool { return startsWith(f.Name, prefix) })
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

func includes(list []string, word []byte) bool {
	return slices.ContainsFunc(list, func(item string) bool { return item == "*" || msg.EqualFold(word, item) })
}

func startsWith(text []byte, start string) bool {
	return len(text) >= len(start) && msg.EqualFold(text[:len(start)], start)
}
