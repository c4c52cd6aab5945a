package rulelang

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// A context is a kind of place that text is put in.
type context uint8

const (
	inURL   context = iota // as a whole, with its own structure and escapes
	inQuery                // as a whole
	inPath
	inParam
	inHost  // where nothing can be escaped
	inLabel // of a host
	inField
	inList // a field in which punctuation has a meaning
	inMarkup
	inJSON
	contexts
)

// plain has the bytes that stand for themselves in each context.
var plain = func() (sets [contexts][256]bool) {
	const word = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
	for where, only := range map[context]string{
		inURL: word + "~!$&'()*+,;=:@/?#[]%", inPath: word + "~!$&'()*+,;=:@/", inParam: word + "~/",
		inHost: word + "[]:", inLabel: word, inList: word + "~!$&()*+=:@/?%",
	} {
		for _, c := range []byte(only) {
			sets[where][c] = true
		}
	}
	for where, except := range map[context]string{inQuery: " #", inField: "", inMarkup: `&<>"'`, inJSON: "\"\\&<>'`"} {
		for c := ' '; c <= 0xff; c++ {
			sets[where][c] = c != 0x7f && !strings.ContainsRune(except, c)
		}
	}
	return sets
}()

// longestEscape is the most that appendEscaped makes of a byte.
const longestEscape = len(`\u0000`)

func appendEscaped(out []byte, where context, c byte) []byte {
	const digits = "0123456789ABCDEF"
	switch high, low := digits[c>>4], digits[c&15]; {
	case plain[where][c]:
		return append(out, c)
	case where == inMarkup:
		return append(out, '&', '#', 'x', high, low, ';')
	case where == inJSON:
		return append(out, '\\', 'u', '0', '0', high, low)
	default:
		return append(out, '%', high, low)
	}
}

// escapeFixed escapes what a URL cannot hold, and leaves its escapes as they are.
func escapeFixed(text string) string {
	var out []byte
	from := 0
	for i := range len(text) {
		if c := text[i]; !plain[inURL][c] || c == '%' && !startsWithEscape(text[i:]) {
			out, from = appendEscaped(append(out, text[from:i]...), inParam, c), i+1
		}
	}
	return string(out) + text[from:]
}

func startsWithEscape(text string) bool {
	return len(text) >= 3 && text[0] == '%' && strings.Trim(text[1:3], "0123456789abcdefABCDEF") == ""
}

func hasEscape(text string) bool {
	for i := range len(text) {
		if startsWithEscape(text[i:]) {
			return true
		}
	}
	return false
}

// cutScheme splits a URL after the two slashes that precede its host. Without them, scheme is empty.
func cutScheme(text string) (scheme, rest string) {
	name := strings.TrimLeftFunc(text, func(r rune) bool { return r < unicode.MaxASCII && (unicode.IsLetter(r) || r == '-') })
	rest, found := strings.CutPrefix(name, "://")
	if len(name) == len(text) {
		rest, found = strings.CutPrefix(name, "//")
	}
	if !found {
		return "", text
	}
	return text[:len(text)-len(rest)], rest
}

func notURL(text string) error {
	return fmt.Errorf("expected a path that starts with / or a URL such as https://example.com/, found %q", text)
}

// FixedURL returns a path or URL that a user wrote, as a Location field holds it.
func FixedURL(text string) (string, error) {
	switch scheme, rest := cutScheme(text); {
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", fmt.Errorf("%.80q has a line break or another control character in it", text)
	case scheme == "" && !strings.HasPrefix(text, "/"), scheme != "" && (rest == "" || strings.IndexAny(rest, "/?#") == 0):
		return "", notURL(text)
	}
	return escapeFixed(text), nil
}

// hasDotSegment reports whether some server finds "." or ".." in a path.
func hasDotSegment(path []byte) bool {
	for segment := range bytes.SplitSeq(path, []byte("/")) {
		for segment := range bytes.SplitSeq(segment, []byte("%5C")) {
			if name, _, _ := bytes.Cut(segment, []byte(";")); string(name) == "." || string(name) == ".." {
				return true
			}
		}
	}
	return false
}

// withQuery gives a URL without a question mark the request's query, and takes away one that nothing follows.
func withQuery(req Request, url, query []byte) []byte {
	head, fragment := url, []byte(nil)
	if i := bytes.IndexByte(url, '#'); i >= 0 {
		head, fragment = url[:i], url[i:]
	}
	if bytes.IndexByte(head, '?') >= 0 {
		head, query = bytes.TrimSuffix(bytes.TrimSuffix(head, []byte("&")), []byte("?")), nil
	}
	if len(query) == 0 && len(head)+len(fragment) == len(url) {
		return url
	}
	out := append(req.Buffer(len(url)+1+len(query)), head...)
	if len(query) > 0 {
		out = append(append(out, '?'), query...)
	}
	return append(out, fragment...)
}
