package rulelang

import (
	"go/ast"
	"net/url"
	"strings"
)

// What a rule writes out gives a URL, field or body its structure. What it takes
// from the request is escaped for the place where it lands, and so stays text.

// within escapes the pieces of v that are not constant.
func (c *compiler) within(where context, v value) value {
	if v.constant {
		return v
	}
	sum := constantString("")
	for _, piece := range v.pieces() {
		if !piece.constant {
			piece = c.apply(node{op: opEscape, mode: uint8(where)}, typeString, piece)
		}
		sum = join(sum, piece)
	}
	return sum
}

// The zones of a URL, in order.
const (
	zoneOrigin = iota
	zonePath
	zoneQuery // and the fragment
	zones
)

// url compiles a path or an absolute URL.
func (c *compiler) url(at ast.Expr, v value) value {
	if v.constant {
		text, err := FixedURL(v.text)
		if err != nil {
			return c.failf(at, "%v", err)
		}
		return constantString(text)
	}
	pieces, zone, empty := v.pieces(), zonePath, constantString("")
	built := [zones]value{empty, empty, empty}
	if len(pieces) > 1 && pieces[0].is(Scheme) && strings.HasPrefix(pieces[1].text, "://") {
		built[zoneOrigin], zone = join(pieces[0], constantString("://")), zoneOrigin
		pieces = append([]value{constantString(pieces[1].text[len("://"):])}, pieces[2:]...)
	} else if scheme, rest := cutScheme(pieces[0].text); scheme != "" {
		built[zoneOrigin], zone = constantString(scheme), zoneOrigin
		pieces = append([]value{constantString(rest)}, pieces[1:]...)
	} else if pieces[0].constant && pieces[0].text[0] != '/' {
		return c.failf(at, "%v", notURL(pieces[0].text))
	}

	hasHost := zone != zoneOrigin
	for i, piece := range pieces {
		for text := piece.text; text != ""; zone++ {
			end := strings.IndexAny(text, [zones]string{"/?#", "?#", ""}[zone])
			if end < 0 {
				end = len(text)
			}
			built[zone] = join(built[zone], constantString(escapeFixed(text[:end])))
			if hasHost, text = hasHost || zone == zoneOrigin && end > 0, text[end:]; text == "" {
				break
			}
		}
		if piece.constant {
			continue
		}
		where := contextOf(zone, pieces, i)
		if where == inPath {
			zone = zonePath
		}
		built[zone], hasHost = join(built[zone], c.within(where, piece)), hasHost || where == inHost
	}
	if !hasHost {
		return c.failf(at, "a URL's host must be written out or come from req.Host, or clients could choose it")
	} else if !built[zonePath].constant {
		built[zonePath] = c.apply(node{op: opPath}, typeString, built[zonePath])
	}
	return join(join(built[zoneOrigin], built[zonePath]), built[zoneQuery])
}

// contextOf returns how to escape pieces[i], which is not constant.
func contextOf(zone int, pieces []value, i int) context {
	var before, after string
	if i > 0 {
		before = pieces[i-1].text
	}
	if i+1 < len(pieces) {
		after = pieces[i+1].text
	}
	switch source := pieces[i].source; {
	case zone == zoneOrigin && source == Host:
		return inHost
	case zone == zoneOrigin && (i == 1 && before == "" || endsIn(before, ".-")) && strings.IndexAny(after, ".-") == 0:
		return inLabel
	case zone != zoneQuery:
		return inPath
	case source == RawQuery && endsIn(before, "?&"):
		return inQuery
	}
	return inParam
}

func endsIn(text, chars string) bool {
	return text != "" && strings.IndexByte(chars, text[len(text)-1]) >= 0
}

// target compiles the argument of Rewrite, and notes where it may lead.
func (c *compiler) target(at ast.Expr, v value) value {
	pieces := v.pieces()
	start, _, hasQuery := strings.Cut(pieces[0].text, "?")
	path, err := url.PathUnescape(escapeFixed(start))
	to := test{prefix, appendSpan(&c.text, path)}
	if hasQuery || v.constant {
		to.kind = whole
	}
	switch {
	case pieces[0].is(Scheme), pieces[0].constant && (!strings.HasPrefix(start, "/") || strings.HasPrefix(start, "//")):
		return c.failf(at, "Rewrite takes a path that starts with one /; for another server, use UsePool or Redirect")
	case err != nil, strings.Contains(path, "//"), strings.ContainsAny(path, "\\\x00"), strings.Contains(path, "/./"),
		strings.Contains(path, "/../"), to.kind == whole && hasDotSegment([]byte(path)):
		return c.failf(at, "%q has dot segments, repeated slashes or a backslash", start)
	}
	for _, piece := range pieces {
		if strings.Contains(piece.text, "#") {
			return c.failf(at, "a request's target has no fragment; write %%23 for the character #")
		}
	}
	for from := range c.enclosingPaths() {
		c.rewrites = append(c.rewrites, rewrite{from, to})
	}
	return c.url(at, v)
}
