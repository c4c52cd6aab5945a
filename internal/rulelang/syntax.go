package rulelang

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// CompilePattern compiles a regular expression in which a dot matches a line break
// too, so that an encoded one takes no path past it.
func CompilePattern(text string) (*regexp.Regexp, error) {
	_, err := syntax.Parse(text, syntax.Perl)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("bad regular expression: %s: `%s`", e.Code, e.Expr)
	}
	return regexp.Compile("(?s)" + text)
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
