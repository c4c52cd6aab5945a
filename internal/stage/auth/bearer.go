package auth

import (
	"maps"
	"net/http"
	"slices"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/token"
)

var errNoToken = msg.Refuse(http.StatusUnauthorized, "a token is needed").With("WWW-Authenticate", "Bearer")

// JWT returns a guard that admits the bearers of valid tokens.
func JWT(c *config.JWT, verifier *token.Verifier) Guard {
	g := Guard{name: "jwt", fills: newNames(slices.Collect(maps.Keys(c.Headers)))}
	for _, source := range c.From {
		if source.Kind == config.FromQuery {
			g.params = append(g.params, source.Name)
		}
	}
	g.check = func(req *msg.Request) (finding, *msg.Error) { return checkTokens(req, c.From, verifier) }
	return g
}

// checkTokens takes the client for whom its first token names. One in a field must
// be valid even if it is not the first, since the origin gets it too.
func checkTokens(req *msg.Request, sources []config.TokenSource, verifier *token.Verifier) (found finding, _ *msg.Error) {
	for _, source := range sources {
		if found.identity != nil && source.Kind != config.FromHeader {
			continue
		}
		text, err := tokenAt(req, source)
		if err != nil {
			return finding{}, err
		} else if len(text) == 0 {
			continue
		}
		pass, err := verifier.Verify(req, text)
		if err != nil {
			return finding{}, err
		} else if found.identity == nil {
			found.identity, found.fields = pass.Identity(source.Kind == config.FromCookie), pass.Fields
		}
		found.authorization = found.authorization || source == config.BearerSource
	}
	if found.identity == nil {
		return found, errNoToken
	}
	return found, nil
}

func tokenAt(req *msg.Request, source config.TokenSource) ([]byte, *msg.Error) {
	switch source.Kind {
	case config.FromQuery:
		return askedParam(req, source.Name), nil
	case config.FromCookie:
		value, _ := req.Header.Cookie(source.Name)
		if n := len(value); n >= 2 && value[0] == '"' && value[n-1] == '"' {
			value = value[1 : n-1]
		}
		return value, nil
	}
	value, err := soleField(&req.Header, source.Name)
	if text := cutScheme(value, "Bearer"); text != nil || source == config.BearerSource {
		return text, err
	}
	return value, err
}

// Basic returns a guard that admits the users of an htpasswd file.
func Basic(c *config.BasicAuth, passwords *token.Passwords) Guard {
	g := Guard{name: "basic_auth"}
	if c.Header != "" {
		g.fills = newNames([]string{c.Header})
	}
	g.check = func(req *msg.Request) (finding, *msg.Error) {
		value, err := soleField(&req.Header, "Authorization")
		if err != nil {
			return finding{}, err
		}
		pass, err := passwords.Verify(req, cutScheme(value, "Basic"))
		if err != nil {
			return finding{}, err
		}
		return finding{pass.Identity(true), pass.Fields, true}, nil
	}
	return g
}
