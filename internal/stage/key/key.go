// Package key is the stage that prepares a request for its route's cache: it decides
// whether the cache is used, and what tells the request's object from others.
//
// The origin sees what was keyed and nothing else: what leaves the key leaves the
// request, and what is keyed in a normal form is sent in that form.
package key

import (
	"crypto/sha256"
	"encoding/hex"
	"reflect"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// longestSuffix is the most that is added to a key as it is. More is replaced by its hash.
const longestSuffix = 160

// Stage applies a route's key, ignore_cookies and bypass.
type Stage struct {
	next msg.Handler

	query  query
	jar    jar
	bypass bypass
	fields fields
}

// New returns the stage before next, or next if the route, whose cache may be nil, needs none.
func New(c *config.RouteCache, next msg.Handler) msg.Handler {
	if c == nil || reflect.ValueOf(c.Key).IsZero() && reflect.ValueOf(c.Bypass).IsZero() && len(c.IgnoreCookies) == 0 {
		return next
	}
	return &Stage{next, newQuery(&c.Key), newJar(c), newBypass(&c.Bypass), newFields(&c.Key)}
}

// Serve implements msg.Handler.
func (s *Stage) Serve(req *msg.Request) (*msg.Response, error) {
	if req.Header.Has(msg.Cookie) {
		s.jar.tidy(req)
	}
	if req.Bypass == msg.NoReason {
		s.bypass.apply(req)
	}
	// What the cache only passes on has no key, and keeps its query.
	keyed := req.Bypass == msg.NoReason && req.Upgrade == nil && (req.Method == "GET" || req.Method == "HEAD")
	if keyed {
		s.query.apply(req)
	}
	if s.fields.vary != nil {
		req.OnResponse(&s.fields)
		if s.fields.normalize(req); keyed {
			s.extendKey(req)
		}
	}
	return s.next.Serve(req)
}

// extendKey adds a line for each keyed value, which cannot contain a line break.
// A zero byte parts them from what an earlier stage added. Keys are kept on disk,
// so this form must not change.
func (s *Stage) extendKey(req *msg.Request) {
	p := append(req.Buffer(len(req.KeySuffix)+1+longestSuffix), req.KeySuffix...)
	if len(p) > 0 {
		p = append(p, 0)
	}
	start := len(p)
	p = s.jar.appendKeyed(s.fields.appendKeyed(p, &req.Header), &req.Header)
	if len(p)-start > longestSuffix {
		sum := sha256.Sum256(p[start:])
		p = hex.AppendEncode(p[:start], sum[:])
	}
	req.KeySuffix = p
}
