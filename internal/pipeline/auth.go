package pipeline

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/stage/auth"
	"edgego/internal/stage/cors"
	"edgego/internal/token"
)

// The keys of what guards keep through reloads.
type (
	credentialCacheKey struct{}
	revocationsKey     struct{ conn any }
	passwordsKey       struct {
		realm, header string
		users         [sha256.Size]byte
	}
	verifierKey struct {
		settings    string
		fetched     *token.KeySet
		revocations *token.Revocations
	}
	filledKey struct{ config *config.Config }
)

// withoutForgedClaims removes the fields that any guard fills in, on every site:
// a route without a guard may lead to the same application by any address.
func (p *Pipeline) withoutForgedClaims(_ place, next msg.Handler) (msg.Handler, error) {
	filled, err := keep(p, filledKey{p.config}, func() (auth.Names, error) {
		var names []string
		for c := range p.config.AllCredentials() {
			names = append(names, c.Filled()...)
		}
		return auth.Forgeable(names), nil
	})
	return filled.Without(next), err
}

func withSiteCORS(at place, next msg.Handler) (msg.Handler, error) {
	if at.site.CORS == nil {
		return next, nil
	}
	return cors.Unrouted(at.site.CORS, next), nil
}

func (p *Pipeline) withCORS(at place, next msg.Handler) (msg.Handler, error) {
	if c := cmp.Or(at.route.CORS, at.site.CORS); c != nil {
		return cors.New(c, next), nil
	}
	return next, nil
}

func (p *Pipeline) withAuth(at place, next msg.Handler) (msg.Handler, error) {
	return p.guarded(at, next, &at.site.Credentials, &at.route.Credentials)
}

// guarded puts checks before next, if there are any.
func (p *Pipeline) guarded(at place, next msg.Handler, checks ...*config.Credentials) (msg.Handler, error) {
	var guards []auth.Guard
	for _, c := range checks {
		if c.SignedURL != nil {
			guards = append(guards, auth.Signed(c.SignedURL))
		}
		if c.BasicAuth != nil {
			guards = append(guards, auth.Basic(c.BasicAuth, p.passwords(c.BasicAuth)))
		}
		if c.JWT != nil {
			verifier, err := p.verifier(c.JWT)
			if err != nil {
				return nil, err
			}
			guards = append(guards, auth.JWT(c.JWT, verifier))
		}
		if c.ForwardAuth != nil {
			pool, err := p.pool(c.ForwardAuth.Pool)
			if err != nil {
				return nil, err
			}
			guards = append(guards, auth.Forward(c.ForwardAuth, pool))
		}
	}
	if guards == nil {
		return next, nil
	}
	return auth.New(guards, at.route.Cache != nil && at.route.Cache.Shared, next), nil
}

func (p *Pipeline) credentialCache() *token.Cache {
	cache, _ := keep(p, credentialCacheKey{}, func() (*token.Cache, error) { return token.NewCache(), nil })
	return cache
}

func (p *Pipeline) passwords(c *config.BasicAuth) *token.Passwords {
	cache := p.credentialCache()
	passwords, _ := keep(p, passwordsKey{c.Realm, c.Header, c.Digest}, func() (*token.Passwords, error) {
		return token.NewPasswords(c, cache), nil
	})
	return passwords
}

// verifier returns the one that all routes with these settings share, and so the tokens that it has seen.
func (p *Pipeline) verifier(c *config.JWT) (_ *token.Verifier, err error) {
	settings, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	key, cache := verifierKey{settings: string(settings)}, p.credentialCache()
	if c.JWKS != nil {
		key.fetched, err = keep(p, *c.JWKS, func() (*token.KeySet, error) { return token.NewKeySet(*c.JWKS, p.shared.Errors) })
		if err != nil {
			return nil, err
		}
	}
	if c.Revocation {
		conn := p.redis()
		key.revocations, _ = keep(p, revocationsKey{conn}, func() (*token.Revocations, error) {
			return token.FollowRevocations(conn, p.shared.Errors), nil
		})
	}
	return keep(p, key, func() (*token.Verifier, error) { return token.NewVerifier(c, cache, key.fetched, key.revocations), nil })
}
