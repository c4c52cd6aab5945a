package rulelang

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// CompilePattern compiles a regular expression in which a dot matches a line break
// too, so that an encoded one takes no path past it.
func CompilePattern(text string) (*regexp.Regexp, error) {
	if _, err := parsePattern(text); err != nil {
		return nil, err
	}
	return compileValid(text), nil
}

func compileValid(text string) *regexp.Regexp { return regexp.MustCompile(dotMatchesAll + text) }

const dotMatchesAll = "(?s)"

func parsePattern(text string) (*syntax.Regexp, error) {
	parsed, err := syntax.Parse(dotMatchesAll+text, syntax.Perl)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("bad regular expression: %s: `%s`", e.Code, strings.TrimPrefix(e.Expr, dotMatchesAll))
	}
	return parsed, err
}

// ParseNetwork reads a CIDR prefix, or an address as a network of one.
func ParseNetwork(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("expected an IP address or a network such as 10.0.0.0/8, found %q", text)
	}
	return prefix.Masked(), nil
}

// CheckRedirectStatus returns why a status does not redirect.
func CheckRedirectStatus(status int) error {
	if !slices.Contains([]int{301, 302, 303, 307, 308}, status) {
		return fmt.Errorf("expected the status 301, 302, 303, 307 or 308, found %d", status)
	}
	return nil
}

func statusFrom(least int) func(int) error {
	return func(status int) error {
		if status < least || status > 599 {
			return fmt.Errorf("expected a status from %d to 599, found %d", least, status)
		}
		return nil
	}
}

// AllowsBody reports whether a final response with this status may have content.
func AllowsBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusResetContent && status != http.StatusNotModified
}

// connectionFields are those that a message's header never holds.
var connectionFields = []string{
	"host", "connection", "content-length", "transfer-encoding", "keep-alive", "proxy-connection", "te", "upgrade",
	"expect", "proxy-authorization", "proxy-authenticate", "proxy-authentication-info",
}

// CheckFieldName returns why a field of this name can be neither read nor set.
func CheckFieldName(name string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not the name of a field", name)
	case slices.ContainsFunc(connectionFields, func(other string) bool { return strings.EqualFold(name, other) }):
		return fmt.Errorf("%s belongs to the connection or the framing, and cannot be used here", name)
	}
	return nil
}
