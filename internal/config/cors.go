package config

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// WebOrigin is the origin of a page as browsers spell it, with at most one wildcard.
type WebOrigin string

// AnyOrigin stands for all pages.
const AnyOrigin WebOrigin = "*"

// opaqueOrigin is that of sandboxed frames and local files, which any page can take on.
const opaqueOrigin WebOrigin = "null"

var webOrigin = regexp.MustCompile(`^([a-z][a-z0-9+.-]*)://(\[[0-9a-f:.]+\]|[^/:?#@\s]+)(?::(\d{1,5}|\*))?/?$`)

func (o *WebOrigin) fromText(_ *decoder, text string) (err error) {
	if *o = WebOrigin(text); *o == AnyOrigin || *o == opaqueOrigin {
		return nil
	}
	parts := webOrigin.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || strings.Count(text, "*") > 1 {
		return fmt.Errorf(`expected "*", or an origin without a path such as https://app.example.com or https://*.example.com, found %q`, text)
	}
	scheme, host, port := parts[1], parts[2], parts[3]
	if host[0] != '[' {
		host, err = parseSiteHost(host)
	}
	if *o = WebOrigin(scheme + "://" + host); port != "" && port != defaultPorts[scheme] {
		*o += WebOrigin(":" + port)
	}
	return err
}

func (o WebOrigin) matches(origin []byte) bool {
	before, after, wild := strings.Cut(string(o), "*")
	if !wild {
		return string(origin) == before
	}
	end := len(origin) - len(after)
	return end > len(before) && string(origin[:len(before)]) == before && string(origin[end:]) == after &&
		!bytes.ContainsAny(origin[len(before):end], "/:@?#, ")
}

// Allows reports whether the pages of an origin, as the Origin field names it, may call.
func (c *CORS) Allows(origin []byte) bool {
	return slices.ContainsFunc(c.Origins, func(o WebOrigin) bool { return o == AnyOrigin || o.matches(origin) })
}

func (*CORS) expected() string { return "an origin, or a mapping such as {origins: [ORIGIN, ORIGIN]}" }

func (c *CORS) fromText(d *decoder, text string) error {
	c.Origins = make([]WebOrigin, 1)
	return c.Origins[0].fromText(d, text)
}

func (c *CORS) check(d *decoder) {
	if !c.Credentials {
		return
	}
	for i, o := range c.Origins {
		_, domain, wild := strings.Cut(string(o), "*.")
		if o == AnyOrigin || o == opaqueOrigin || wild && isPublicSuffix(domain) {
			d.failf(d.at[&c.Origins[i]], "origins: with credentials, %q would let any site act as your users; name the origins", o)
		}
	}
	if i := slices.Index(c.Expose, "*"); i >= 0 {
		d.failf(d.at[&c.Expose[i]], "expose: browsers ignore * with credentials; name the fields")
	}
}

// isPublicSuffix reports whether anyone can have a name under a domain, which may have a port.
func isPublicSuffix(domain string) bool {
	domain, _, _ = strings.Cut(domain, ":")
	suffix, icann := publicsuffix.PublicSuffix(domain)
	return suffix == domain && (icann || strings.Contains(domain, "."))
}
