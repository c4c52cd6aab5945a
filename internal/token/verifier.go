package token

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

const (
	maxToken = 16 << 10
	// issuerAhead is by how many seconds an issuer's clock may be ahead of ours.
	issuerAhead = 30
	// farFuture is the Unix time from which a token counts as never expiring.
	farFuture = 1 << 33
)

var (
	errTooLong   = invalid(fmt.Sprintf("the token is longer than the limit of %d bytes", maxToken))
	errMalformed = invalid("the token is not a signed JWT")
	errCritical  = invalid("the token needs an extension that edgego does not know")
	errNoKey     = invalid("the token names a key or algorithm that is not in use")
	errSignature = invalid("the token's signature is wrong")
	errExpired   = invalid("the token has expired")
	errEarly     = invalid("the token is not valid yet")
	errIssuer    = invalid("the token is from another issuer")
	errAudience  = invalid("the token is for another audience")
	errUnnamed   = invalid("the token is for an audience, and the configuration names none")
	errAnonymous = invalid("the token has neither jti nor sub, so it could not be revoked")

	parser = jwt.NewParser(jwt.WithJSONNumber(), jwt.WithStrictDecoding(), jwt.WithPaddingAllowed())
)

func invalid(why string) *msg.Error {
	return msg.Refuse(http.StatusUnauthorized, "%s", why).With("WWW-Authenticate", `Bearer error="invalid_token"`)
}

// terms are what decides anew, for each request, whether a token holds.
type terms struct {
	key                 *key
	issued, from, until float64       // Unix times
	refusal             *msg.Error    // if its claims do not suit
	cleared             atomic.Uint64 // the version of the revocations that it is not in
}

// A key verifies tokens, until its issuer withdraws it.
type key struct {
	config.PublicKey
	withdrawn atomic.Bool
}

// suits reports whether a token with this header may be by k.
func (k *key) suits(id, algorithm string) bool {
	return (k.ID == id || k.ID == "" || id == "") && (k.Algorithm == algorithm || k.Algorithm == "")
}

// Verifier checks tokens against one configuration.
type Verifier struct {
	config      *config.JWT
	keys        []*key
	fetched     *KeySet
	revocations *Revocations
	shelf       shelf
}

// NewVerifier returns a verifier. The key set and the revocations are nil unless c asks for them.
func NewVerifier(c *config.JWT, cache *Cache, fetched *KeySet, revocations *Revocations) *Verifier {
	v := &Verifier{config: c, fetched: fetched, revocations: revocations, shelf: cache.newShelf()}
	for _, secret := range c.Secret {
		v.keys = append(v.keys, &key{PublicKey: config.PublicKey{Key: []byte(secret)}})
	}
	for _, public := range c.Keys {
		v.keys = append(v.keys, &key{PublicKey: public})
	}
	return v
}

// Verify returns what a token says, if it holds now. No error quotes it.
func (v *Verifier) Verify(req *msg.Request, text []byte) (*Pass, *msg.Error) {
	if len(text) > maxToken {
		return nil, errTooLong
	}
	pass := v.shelf.find(text)
	if pass == nil || pass.key.withdrawn.Load() {
		var err *msg.Error
		if pass, err = v.parse(req, string(text)); err != nil {
			return nil, err
		}
		v.shelf.put(text, pass)
	}
	switch now := float64(clock.Now().UnixNano()) / 1e9; {
	case now >= pass.until:
		return nil, errExpired
	case now < pass.from:
		return nil, errEarly
	case pass.refusal != nil:
		return nil, pass.refusal
	case v.revocations != nil:
		if err := v.revocations.check(pass); err != nil {
			return nil, err
		}
	}
	return pass, nil
}

func (v *Verifier) parse(req *msg.Request, text string) (*Pass, *msg.Error) {
	claims := jwt.MapClaims{}
	t, _, err := parser.ParseUnverified(text, claims)
	if err != nil {
		return nil, errMalformed
	} else if t.Header["crit"] != nil {
		return nil, errCritical
	}
	signer, failure := v.signer(req, t)
	if failure != nil {
		return nil, failure
	}
	issued, from, until := date(claims["iat"], 0), date(claims["nbf"], 0), date(claims["exp"], farFuture)
	if math.IsNaN(from) || math.IsNaN(until) {
		return nil, errMalformed
	}
	id := Identity{Claims: slices.Clip(appendClaims(make([]Claim, 0, len(claims)), "", claims))}
	until += v.config.Leeway.Seconds()
	if until < farFuture {
		id.Expires = time.UnixMilli(int64(max(until, 0) * 1e3))
	}
	pass := newPass(id, v.config.Headers)
	pass.key, pass.issued, pass.from, pass.until, pass.refusal = signer, issued, from-issuerAhead, until, v.judge(&id)
	return pass, nil
}

// date returns the Unix time in a claim, or NaN if it holds something else.
func date(claim any, absent float64) float64 {
	if claim == nil {
		return absent
	}
	number, _ := claim.(json.Number)
	seconds, err := number.Float64()
	if err != nil {
		return math.NaN()
	}
	return seconds
}

func (v *Verifier) signer(req *msg.Request, t *jwt.Token) (*key, *msg.Error) {
	if v.fetched != nil {
		return v.fetched.signer(req, t)
	}
	return signerAmong(v.keys, t)
}

// signerAmong returns the key that signed t. Each algorithm takes only its own type of
// key, so a public key cannot be passed off as a secret, and "none" takes no key of ours.
func signerAmong(keys []*key, t *jwt.Token) (*key, *msg.Error) {
	id, _ := t.Header["kid"].(string)
	signed, failure := t.Raw[:strings.LastIndexByte(t.Raw, '.')], errNoKey
	for _, k := range keys {
		if !k.suits(id, t.Method.Alg()) {
			continue
		} else if t.Method.Verify(signed, t.Signature, k.Key) == nil {
			return k, nil
		}
		failure = errSignature
	}
	return nil, failure
}

// judge returns why a token's claims do not suit, if they do not.
func (v *Verifier) judge(id *Identity) *msg.Error {
	lacks := func(name string, wanted []string) bool {
		return len(wanted) > 0 && !slices.ContainsFunc(id.List(name), func(value string) bool { return slices.Contains(wanted, value) })
	}
	switch c := v.config; {
	case lacks("iss", c.Issuer):
		return errIssuer
	case lacks("aud", c.Audience):
		return errAudience
	case c.JWKS != nil && len(c.Audience) == 0 && len(id.List("aud")) > 0: // a provider signs for all its customers
		return errUnnamed
	case c.Revocation && id.List("jti") == nil && id.List("sub") == nil:
		return errAnonymous
	}
	for name, wanted := range v.config.Claims {
		if lacks(name, wanted) {
			return msg.Refuse(http.StatusForbidden, "the token's %s does not allow this", name).
				With("WWW-Authenticate", `Bearer error="insufficient_scope"`)
		}
	}
	return nil
}
