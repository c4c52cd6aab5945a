package hub

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"edgego/internal/broadcast"
	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/token"
)

var (
	errSubscribe = msg.Refuse(http.StatusForbidden, "the client may not subscribe to this channel")
	errPublish   = msg.Refuse(http.StatusForbidden, "the client may not publish on this channel")
	errOrigin    = msg.Refuse(http.StatusForbidden, "a page of this origin may not subscribe with cookies (cors.origins, cors.credentials)")

	everything = patterns{"*"}
)

type patterns []config.ChannelPattern

func (p patterns) match(channel string) bool {
	return slices.ContainsFunc(p, func(p config.ChannelPattern) bool { return p.Matches(channel) })
}

func patternsOf(claim []string) patterns {
	p := make(patterns, len(claim))
	for i, text := range claim {
		p[i] = config.ChannelPattern(text)
	}
	return p
}

// grant is what a client may do. It never changes.
type grant struct {
	user     string     // empty if it needs no name
	expires  clock.Time // 0 for never
	channels patterns
	publish  patterns
	open     patterns // where whoever may subscribe may publish
}

func (g *grant) maySubscribe(channel string) bool { return g.channels.match(channel) }

func (g *grant) mayPublish(channel string) bool {
	return g.publish.match(channel) || g.open.match(channel) && g.maySubscribe(channel)
}

func (g *grant) publishes() bool { return len(g.publish)+len(g.open) > 0 }

// policy turns what the guards have found into a grant.
type policy struct {
	anybody  *grant // shared by the clients of whom nothing is known
	guarded  bool
	byToken  bool // which must list its channels
	byURL    bool // so only the channel in it was approved
	presence bool
	cors     *config.CORS
}

func newPolicy(c *config.Hub, cors *config.CORS) policy {
	s := c.Subscribe
	return policy{
		anybody: &grant{channels: everything, open: c.ClientPublish}, presence: c.Presence, cors: cors,
		guarded: s.Any(), byToken: s.JWT != nil, byURL: s.ForwardAuth != nil || s.SignedURL != nil,
	}
}

// grant returns what a request for a channel, or for none, is granted.
func (p *policy) grant(req *msg.Request, channel string) (*grant, error) {
	id := token.IdentityOf(req)
	if (id.Ambient || req.TLS != nil && req.TLS.ClientCert != nil) && !p.trustsPage(req) {
		return nil, errOrigin
	} else if !req.Admitted && !p.guarded && !p.presence {
		return p.anybody, nil
	}
	g := *p.anybody
	g.expires = req.Lapses
	if g.user = strings.ToValidUTF8(string(id.Claim("sub")), "?"); g.user == "" && p.presence {
		g.user = "~" + broadcast.NewID()
	}
	if !p.guarded {
		return &g, nil
	}
	g.publish = patternsOf(id.List("publish"))
	if claim := id.List("channels"); claim != nil || p.byToken {
		g.channels = patternsOf(claim)
	} else if p.byURL {
		g.channels = patterns{config.ChannelPattern(channel)}
	}
	return &g, nil
}

// trustsPage reports whether the page that made a request, if one did, may act
// with the credentials that its browser adds. WebSocket knows no CORS.
func (p *policy) trustsPage(req *msg.Request) bool {
	origin := req.Header.Get(msg.Origin)
	scheme, host, _ := bytes.Cut(origin, []byte("://"))
	// A proxy in front may have ended TLS.
	own := msg.EqualFold(host, req.Authority) && (string(scheme) == "https" || string(scheme) == "http" && !req.Secure)
	return origin == nil || own || p.cors != nil && p.cors.Credentials && p.cors.Allows(origin)
}
