package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"edgego/internal/geo"
	"edgego/internal/hostmap"
)

// MaxNodeAddresses is how many public addresses a node may have.
const MaxNodeAddresses = 4

func (a *PublicAddress) fromText(_ *decoder, text string) error {
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if a.Addr = addr.Unmap(); err != nil || a.IsUnspecified() || a.IsMulticast() || a.Zone() != "" {
		return fmt.Errorf("expected an IP address that clients can reach, without a port, found %q", text)
	}
	return nil
}

func (*PublicAddress) expected() string { return "an IP address" }

// fromNode takes a list of two numbers as well as one text.
func (l *Location) fromNode(d *decoder, f field, n *yaml.Node) {
	var words []string
	for _, item := range items(n) {
		text, err := d.expand(item.Value)
		if err != nil {
			d.failf(d.position(item), "%s: %v", f.key, err)
			return
		}
		words = append(words, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
	}
	if len(words) == 2 {
		latitude, err1 := strconv.ParseFloat(words[0], 64)
		longitude, err2 := strconv.ParseFloat(words[1], 64)
		if *l = (Location{latitude, longitude}); err1 == nil && err2 == nil && geo.Point(*l).Valid() {
			return
		}
	}
	d.failf(d.position(n), `%s: expected degrees north (-90 to 90) and east (-180 to 180), as in "40.71, -74.01"`, f.key)
}

func (a *ASN) fromText(_ *decoder, text string) error {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToUpper(text), "AS"), 10, 32)
	if *a = ASN(n); err != nil {
		return fmt.Errorf("expected a number such as 64496, found %q", text)
	}
	return nil
}

func (a *DNSAddress) fromText(_ *decoder, text string) error {
	if addr, err := netip.ParseAddr(text); err == nil {
		text = net.JoinHostPort(addr.String(), "53")
	}
	address, scheme, err := parseListen(text, "")
	if *a = DNSAddress(address); err != nil || scheme != "" {
		return fmt.Errorf(`expected an address such as ":53" or 192.0.2.1:53, found %q`, text)
	}
	return nil
}

func (s *Steering) fromText(_ *decoder, text string) (err error) {
	if on, notBool := parseBool(text); notBool == nil && !on {
		return errOff
	}
	s.Zone, err = parseHost(text)
	return err
}

const nodeMark = "{node}"

func (h *NodeHost) fromText(_ *decoder, text string) error {
	if on, notBool := parseBool(text); notBool == nil && on {
		return nil
	} else if notBool == nil {
		return errOff
	}
	var found bool
	h.Before, h.After, found = strings.Cut(strings.ToLower(strings.TrimSuffix(text, ".")), nodeMark)
	if !found || strings.Contains(h.Before, ".") || !strings.Contains(h.After, ".") || !hostName.MatchString(h.Of("node")) {
		return errors.New(`expected true, or a host in ASCII with {node} in its first label, as in "{node}.cdn.example.com"`)
	}
	return nil
}

func (*NodeHost) expected() string { return "true, or a host in quotes" }

// Of returns a node's host.
func (h NodeHost) Of(node string) string { return h.Before + node + h.After }

// NodeIn returns the node's name in a host, or "" if that has another form.
func (h NodeHost) NodeIn(host string) string {
	rest, starts := strings.CutPrefix(host, h.Before)
	if node, ends := strings.CutSuffix(rest, h.After); starts && ends {
		return node
	}
	return ""
}

// NodeHosts returns those that the site's routes redirect to.
func (s *Site) NodeHosts() (hosts []NodeHost) {
	for _, r := range s.Routes {
		if r.Steer != nil && !slices.Contains(hosts, *r.Steer) {
			hosts = append(hosts, *r.Steer)
		}
	}
	return hosts
}

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func (d *decoder) resolveSteering(c *Config) {
	d.resolveGeoIP(c)
	d.checkNode(c)
	if c.Steering != nil {
		d.checkZone(c)
	}
	for _, s := range c.Sites {
		for _, r := range s.Routes {
			if r.Steer != nil {
				d.resolveSteer(c, s, r)
			}
		}
	}
}

func (d *decoder) checkNode(c *Config) {
	n := &c.Node
	if distinct(d, &n.Addresses); len(n.Addresses) > MaxNodeAddresses {
		d.failf(d.at[&n.Addresses], "addresses: a node may have %d", MaxNodeAddresses)
	}
	switch {
	case len(n.Addresses) == 0 && n.DNS == "":
	case c.Cluster == nil:
		d.failf(d.at[n], "node: clients are steered among the nodes of a cluster; set cluster too")
	case c.Cluster.Node != "" && !dnsLabel.MatchString(c.Cluster.Node):
		d.failf(d.at[n], "node: the name %q becomes part of host names, so cluster.node may have only a to z, digits and inner hyphens", c.Cluster.Node)
	}
	if n.DNS == "" {
		return
	}
	taken := func(l Listener) bool { return overlap(l.Address, string(n.DNS)) }
	if slices.ContainsFunc(c.Sites, func(s *Site) bool { return slices.ContainsFunc(s.Listen, taken) }) ||
		!c.Admin.Off && overlap(c.Admin.Listen, string(n.DNS)) || c.Cluster != nil && overlap(string(c.Cluster.Listen), string(n.DNS)) {
		d.failf(d.at[&n.DNS], "dns: %s overlaps another address that this node listens on", n.DNS)
	}
}

func (d *decoder) checkZone(c *Config) {
	s := c.Steering
	if s.Zone != "" && (!hostName.MatchString(s.Zone) || !strings.Contains(s.Zone, ".")) {
		d.failf(cmp.Or(d.at[&s.Zone], d.at[&c.Steering]), "zone: expected a domain such as cdn.example.com, found %q", s.Zone)
	}
	for i, name := range s.NameServers {
		if node, inside := strings.CutSuffix(name, "."+s.Zone); name == s.Zone || inside && strings.Contains(node, ".") || name != "" && !hostName.MatchString(name) {
			d.failf(d.at[&s.NameServers[i]], "nameservers: expected a name outside the zone, or NODE.%s, found %q", s.Zone, name)
		}
	}
}

func (d *decoder) resolveSteer(c *Config, s *Site, r *Route) {
	at := d.at[&r.Steer]
	if len(s.Hosts) == 0 || !hostName.MatchString(s.Hosts[0]) {
		d.failf(at, "steer: the first of the site's hosts must be the one name that clients ask for")
		return
	} else if *r.Steer == (NodeHost{}) {
		r.Steer.After = "." + s.Hosts[0]
	}
	if c.Cluster == nil {
		d.failf(at, "steer: clients are steered among the nodes of a cluster; set cluster too")
		return
	} else if len(c.Node.Addresses) == 0 {
		return
	}
	var others hostmap.Map[bool]
	for _, host := range s.Hosts[1:] {
		others.Add(host, true)
	}
	own := r.Steer.Of(c.Cluster.Node)
	if taken, _ := hostmap.Find(&others, own); !taken || own == s.Hosts[0] {
		d.failf(at, "steer: clients will be sent to %s; add that, or a wildcard for it, after the first of the site's hosts", own)
	}
}
