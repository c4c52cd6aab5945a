package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxChannel         = 255
	leastHubBacklog    = 4 << 20
	subscribersSpelled = "anyone, or a mapping such as {jwt: {from: [\"query:token\"], secret: …}}"
)

// CheckChannel says what is wrong with the name of a channel, if anything.
func CheckChannel(name string) error {
	switch {
	case name == "":
		return errors.New("the channel has no name")
	case len(name) > maxChannel:
		return fmt.Errorf("a channel's name has at most %d bytes", maxChannel)
	case !utf8.ValidString(name), strings.ContainsAny(name, ` *,\`), strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a channel's name is UTF-8 without spaces, stars, commas, backslashes or control characters")
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." {
			return errors.New("a channel's name has no empty or dot segments")
		}
	}
	return nil
}

func (c *Channel) fromText(_ *decoder, text string) error {
	*c = Channel(text)
	return CheckChannel(text)
}

func (p *ChannelPattern) fromText(_ *decoder, text string) error {
	*p = ChannelPattern(text)
	if start, open := strings.CutSuffix(text, "*"); open {
		text = start + "x"
	}
	return CheckChannel(text)
}

// Matches reports whether p covers a channel.
func (p ChannelPattern) Matches(channel string) bool {
	start, open := strings.CutSuffix(string(p), "*")
	return channel == start || open && strings.HasPrefix(channel, start)
}

func (a *UDPAddress) fromText(_ *decoder, text string) error {
	parsed, err := netip.ParseAddrPort(strings.TrimPrefix(text, "udp://"))
	if err != nil || parsed.Port() == 0 {
		return fmt.Errorf("expected an IP address and a port, such as 10.0.0.7:9000, found %q", text)
	}
	*a = UDPAddress(netip.AddrPortFrom(parsed.Addr().Unmap(), parsed.Port()))
	return nil
}

func (*Hub) expected() string {
	return `a mapping such as {publish_key: "${PUBLISH_KEY}", subscribe: anyone}`
}

func (*Subscribers) expected() string { return subscribersSpelled }

func (*Subscribers) fromText(_ *decoder, text string) error {
	if !strings.EqualFold(text, "anyone") {
		return fmt.Errorf("expected %s, found %q", subscribersSpelled, text)
	}
	return nil
}

func (s *Subscribers) check(d *decoder) {
	if !s.Any() && !d.given(&s.JWT) && !d.given(&s.ForwardAuth) && !d.given(&s.BasicAuth) && !d.given(&s.SignedURL) {
		d.failf(d.at[s], "subscribe: expected %s", subscribersSpelled)
	}
}

func (h *Hub) check(d *decoder) {
	if l := &h.Limits; !d.given(&l.Backlog) {
		l.Backlog = max(leastHubBacklog, 4*l.MessageSize)
	} else if l.Backlog != 0 && l.Backlog < 2*l.MessageSize {
		d.failf(d.at[&l.Backlog], "backlog: must be at least %s, which is twice message_size", 2*l.MessageSize)
	}
}

// resolveHubs names the hubs, and checks that routes share one only by intent.
func (d *decoder) resolveHubs(c *Config) {
	type use struct {
		site *Site
		hub  *Hub
	}
	firsts := map[string]use{}
	for _, s := range c.Sites {
		for _, r := range s.Routes {
			h := r.Hub
			if h == nil {
				continue
			}
			if d.checkHubRoute(r); len(s.Hosts) > 0 {
				h.Name = cmp.Or(h.Name, s.Hosts[0]+r.Path)
			}
			h.Name = cmp.Or(h.Name, r.Path)
			switch first, ok := firsts[h.Name]; {
			case !ok:
				firsts[h.Name] = use{s, h}
			case first.site != s && !d.given(&h.Name) && !d.given(&first.hub.Name):
				d.failf(d.at[h], "hub: the one at %s has the same host and path; give each a name, or one name to share their channels", d.at[first.hub])
			case h.History != first.hub.History, h.Local != first.hub.Local,
				h.Limits.Channels != first.hub.Limits.Channels, h.Limits.Subscriptions != first.hub.Limits.Subscriptions:
				d.failf(d.at[h], "hub: it shares its channels with the one at %s, so history, local, limits.channels and limits.subscriptions must agree", d.at[first.hub])
			}
		}
	}
}

func (d *decoder) checkHubRoute(r *Route) {
	if r.Path != "" && !strings.HasSuffix(r.Path, "/") {
		d.failf(d.at[&r.Path], "path: a hub's channels are the paths under its own; did you mean %q?", r.Path+"/")
	}
	if r.Host != "" {
		d.failf(d.at[&r.Host], "host: a hub has no origin to send a Host to")
	}
	if r.Cache != nil {
		d.failf(d.at[&r.Cache], "cache: a hub's responses cannot be cached; for what returning clients get, see hub.history")
	}
}

// AddOpenHub gives the first site a hub on which anyone may subscribe, and publish on one channel.
func (c *Config) AddOpenHub(path, publishKey string, open Channel) {
	r := defaults[Route](thisMachine)
	r.Path, r.Hub = path, defaults[Hub](thisMachine)
	r.Hub.Name, r.Hub.PublishKey, r.Hub.Subscribe = path, []string{publishKey}, new(Subscribers)
	r.Hub.ClientPublish, r.Hub.Presence = []ChannelPattern{ChannelPattern(open)}, true
	r.Hub.check(newDecoder(thisMachine))
	c.Sites[0].Routes = append(c.Sites[0].Routes, r)
}
