package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"edgego/internal/rulelang"
)

func (*RouteCache) expected() string { return "true, false or a mapping" }

func (*RouteCache) fromText(_ *decoder, text string) error {
	on, err := parseBool(text)
	if err != nil {
		return fmt.Errorf("expected true, false or a mapping such as {ttl: 1m}, found %q", text)
	} else if !on {
		return errOff
	}
	return nil
}

func (c *RouteCache) check(d *decoder) { d.checkCookieNames("ignore_cookies", c.IgnoreCookies) }

func (k *CacheKey) check(d *decoder) {
	if d.checkCookieNames("cookies", k.Cookies); d.given(&k.KeepQuery) && len(k.KeepQuery) == 0 {
		k.DropQuery = []Wildcard{"*"}
	}
}

func (b *CacheBypass) check(d *decoder) {
	d.checkCookieNames("cookies", b.Cookies)
	for i, name := range b.Headers {
		if err := rulelang.CheckFieldName(string(name)); err != nil && name != "" {
			d.failf(d.at[&b.Headers[i]], "headers: %v", err)
		}
	}
}

func (d *decoder) checkCookieNames(key string, names []Wildcard) {
	for i, name := range names {
		if strings.ContainsAny(string(name), "; \t") {
			d.failf(d.at[&names[i]], "%s: %q is not the name of a cookie", key, name)
		}
	}
}

// StatusLifetimes are lifetimes by the status of a response.
type StatusLifetimes map[int]time.Duration

func (l *StatusLifetimes) fromNode(d *decoder, f field, n *yaml.Node) {
	if n.Kind != yaml.MappingNode {
		d.failf(d.position(n), "%s: expected a mapping such as {404: 10s}, found %s", f.key, describe(n))
		return
	}
	*l = StatusLifetimes{}
	for _, e := range d.entries(n, 0) {
		var lifetime time.Duration
		d.decode(f.with(reflect.ValueOf(&lifetime).Elem()), e.value)
		switch status, err := parseInt(e.key); {
		case err != nil || status < 200 || status > 599 || len(e.key) != 3:
			d.failf(e.at, "%s: expected a status from 200 to 599, found %q", f.key, e.key)
		case status == 206 || status == 304 || status == 412 || status == 416:
			d.failf(e.at, "%s: a %d answers one request's range or conditions, and is never stored", f.key, status)
		default:
			(*l)[status] = lifetime
		}
	}
}

// Wildcard is a name in which "*" stands for any text.
type Wildcard string

// A list in one string, a value or a regular expression would silently match nothing.
func (w *Wildcard) fromText(_ *decoder, text string) error {
	if strings.ContainsAny(text, ",=&|^") || strings.HasSuffix(text, "_.*") {
		return fmt.Errorf(`%q is not a name; write names alone, as a list, with * for any text: [id, "utm_*"]`, text)
	}
	*w = Wildcard(text)
	return nil
}

// PathWildcard is a decoded URL path in which "*" stands for any text.
type PathWildcard string

func (w *PathWildcard) fromText(_ *decoder, text string) error {
	if strings.HasPrefix(text, "*") {
		text = "/" + text
	}
	// A route's path has no wildcards, so they pass its checks in disguise.
	path, err := parseRoutePath(strings.ReplaceAll(text, "*", "%2A"))
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), "%2A", "*"))
	}
	*w = PathWildcard(path)
	return nil
}

// KeyField is the name of a request field that is part of a key.
type KeyField string

const byAddress = "the origin does not get what the client sent; it can answer with Vary: X-Forwarded-For"

// unkeyable says why some fields cannot be.
var unkeyable = map[string]string{
	"host":            "it is part of every key",
	"cookie":          "name the cookies under cookies",
	"accept-encoding": "codings are kept apart anyway",
	"x-device-class":  "set device: true",
	"x-forwarded-for": byAddress,
	"x-real-ip":       byAddress,
	"forwarded":       byAddress,
	"client-cert":     "it is set only on the way to the origin, which can answer with Vary: Client-Cert",
	"range":           "the cache cuts ranges itself; for large objects, set slice",
}

func (f *KeyField) fromText(_ *decoder, text string) error {
	if why, ok := unkeyable[strings.ToLower(text)]; ok {
		return fmt.Errorf("%s cannot be added to the key: %s", text, why)
	} else if strings.Contains(text, "*") {
		return fmt.Errorf("%q has a wildcard, but Vary must name each field", text)
	}
	*f = KeyField(text)
	return rulelang.CheckFieldName(text)
}

// Hint is a field in which a browser describes its network.
type Hint string

// The hints.
const (
	HintECT      Hint = "ECT"
	HintSaveData Hint = "Save-Data"
)

func (h *Hint) fromText(_ *decoder, text string) error {
	names := []string{string(HintECT), string(HintSaveData)}
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
	if i < 0 {
		return fmt.Errorf("unknown hint %q%s", text, suggest(text, names))
	}
	*h = Hint(names[i])
	return nil
}

// SliceSize is the size of a route's slices, or 0 if it has none.
type SliceSize Size

// SmallestSlice is the least that is worth a request of its own.
const SmallestSlice Size = 64 << 10

const defaultSlice, largestSlice Size = 1 << 20, 64 << 20

func (*SliceSize) expected() string { return "true, false or a size" }

func (s *SliceSize) fromText(_ *decoder, text string) error {
	if on, err := parseBool(text); err == nil {
		if on {
			*s = SliceSize(defaultSlice)
		}
		return nil
	}
	size, err := parseSize(text)
	if err != nil || size < SmallestSlice || size > largestSlice {
		return fmt.Errorf("expected true, false or a size from %s to %s, found %q", SmallestSlice, largestSlice, text)
	}
	*s = SliceSize(size)
	return nil
}
