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

// ParseNetwork reads a CIDR prefix, or an address as a network of one. IPv4 in
// IPv6's notation becomes IPv4, as clients' addresses do.
func ParseNetwork(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("expected an IP address or a network such as 10.0.0.0/8, found %q", text)
	}
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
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

var (
	// framingFields are read and written by the protocols themselves.
	framingFields = []string{
		"host", "connection", "content-length", "transfer-encoding", "keep-alive", "proxy-connection", "te", "trailer",
		"upgrade", "expect", "proxy-authorization", "proxy-authenticate", "proxy-authentication-info",
	}
	// contentFields say how a response's bytes must be read.
	contentFields = []string{"content-encoding", "content-range", "date", "vary"}
)

// CheckFieldName returns why a field of this name can be neither read nor set.
func CheckFieldName(name string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not the name of a field", name)
	case slices.Contains(framingFields, strings.ToLower(name)):
		return fmt.Errorf("%s belongs to the connection or the framing, and cannot be used here", name)
	}
	return nil
}

// CheckResponseChange returns why a response's field, or all whose names start
// with what precedes a *, cannot be changed. Adding leaves the other lines alone.
func CheckResponseChange(name string, adds bool) error {
	name, wild := strings.CutSuffix(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "*")
	switch i := slices.IndexFunc(contentFields, func(f string) bool { return f == name || wild && strings.HasPrefix(f, name) }); {
	case i < 0, name == "vary" && adds:
		return nil
	case name == "vary":
		return errors.New("caches need all of Vary to keep responses apart, so only add to it")
	default:
		return fmt.Errorf("clients need %s as it is to read the response", contentFields[i])
	}
}
