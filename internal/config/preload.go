package config

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// destinations lists the extensions that imply each value of Preload.As.
var destinations = map[string][]string{
	"style":  {".css"},
	"script": {".js", ".mjs"},
	"font":   {".woff2", ".woff", ".ttf", ".otf"},
	"image":  {".avif", ".webp", ".jxl", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".ico"},
	"fetch":  {".json", ".wasm"},
	"track":  {".vtt"},
}

func (d *decoder) resolvePreloads(r *Route) {
	if r.Push && len(r.Preload) == 0 && d.at[&r.Preload] != d.at[r] {
		d.failf(d.at[&r.Push], "push: there is nothing to push; list it under preload")
	}
	for i := range r.Preload {
		p := &r.Preload[i]
		if p.URL != "" && !d.given(&p.As) {
			if p.As = destinationOf(p.URL); p.As == "" {
				d.failf(d.at[p], "preload: the extension of %s does not say what it is; write {url: %[1]q, as: script}, or style, font, image or fetch", p.URL)
			}
		}
		if !d.given(&p.CrossOrigin) {
			p.CrossOrigin = p.As == "font" || p.As == "fetch"
		}
	}
}

func destinationOf(link string) string {
	link, _, _ = strings.Cut(link, "?")
	for as, extensions := range destinations {
		if slices.Contains(extensions, strings.ToLower(path.Ext(link))) {
			return as
		}
	}
	return ""
}

// parseLink accepts what can stand between the brackets of a Link field and, if
// it is a path, as a request's target.
func parseLink(text string) (string, error) {
	if i := strings.IndexFunc(text, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`<>"\#`, c) }); i >= 0 {
		c := string([]rune(text[i:])[0])
		return "", fmt.Errorf("%q cannot have %q in it; write that as %s", text, c, url.PathEscape(c))
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
	case u.Scheme == "" && strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//"):
		return text, nil
	case (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil:
		return text, nil
	}
	return "", fmt.Errorf("expected a path that starts with /, or an http:// or https:// URL, found %q", text)
}

var mediaType = regexp.MustCompile(`^[a-z0-9.+-]+/[a-z0-9.+-]+$`)

func parseMediaType(text string) (string, error) {
	if !mediaType.MatchString(strings.ToLower(text)) {
		return "", fmt.Errorf("expected a media type such as font/woff2, found %q", text)
	}
	return strings.ToLower(text), nil
}
