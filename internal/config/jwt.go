package config

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/MicahParks/jwkset"
	"golang.org/x/net/http/httpguts"

	"edgego/internal/pemfile"
	"edgego/internal/textfile"
)

// TokenSource is a place in a request where a token may be.
type TokenSource struct{ Kind, Name string }

// The kinds of TokenSource.
const (
	FromHeader = "header"
	FromQuery  = "query"
	FromCookie = "cookie"
)

// BearerSource is the usual place.
var BearerSource = TokenSource{FromHeader, "Authorization"}

func (s TokenSource) String() string { return s.Kind + ":" + s.Name }

func (*TokenSource) expected() string { return "header:NAME, query:NAME or cookie:NAME" }

func (s *TokenSource) fromText(_ *decoder, text string) error {
	kind, name, _ := strings.Cut(text, ":")
	*s = TokenSource{strings.ToLower(kind), strings.TrimSpace(name)}
	if s.Kind == FromHeader && (s.Name == "" || strings.EqualFold(s.Name, BearerSource.Name)) {
		*s = BearerSource
	}
	if !slices.Contains([]string{FromHeader, FromQuery, FromCookie}, s.Kind) || !httpguts.ValidHeaderFieldName(s.Name) {
		return fmt.Errorf("expected %s, found %q", s.expected(), text)
	}
	return nil
}

func (*JWT) expected() string { return "a mapping such as {jwks: URL} or {secret: SECRET}" }

// fromText keeps out of the error what may be a secret.
func (j *JWT) fromText(*decoder, string) error { return errors.New("expected " + j.expected()) }

func (j *JWT) check(d *decoder) {
	switch given := slices.DeleteFunc([]any{&j.Secret, &j.Key, &j.JWKS}, func(key any) bool { return !d.given(key) }); {
	case len(given) == 0:
		d.failf(d.at[j], `jwt needs "secret", "key" or "jwks"`)
	case len(given) > 1:
		d.failf(d.at[given[1]], "jwt has one of secret, key and jwks, not several")
	}
	for key, list := range map[string]*[]string{"secret": &j.Secret, "issuer": &j.Issuer, "audience": &j.Audience} {
		if d.given(list) && len(*list) == 0 && d.at[list] != d.at[j] {
			d.failf(d.at[list], "%s: the list is empty", key)
		}
	}
	if len(j.From) == 0 && d.at[&j.From] != d.at[j] {
		d.failf(d.at[&j.From], "from: the list is empty")
	}
	for name, values := range j.Claims {
		if len(values) == 0 {
			d.failf(d.at[&j.Claims], "claims: %s needs a value", name)
		}
	}
	for name := range j.Headers {
		d.checkFilled(d.at[&j.Headers], name)
	}
	if j.Key == "" {
		return
	}
	var err error
	if j.Keys, j.Digest, err = loadOnce(d, j.Key, parseKeyFile); err != nil {
		d.failf(d.at[&j.Key], "key: %v", err)
	}
}

// WebURL is the address of a document to fetch.
type WebURL string

func (w *WebURL) fromText(_ *decoder, text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("expected an https:// or http:// URL; a file goes under key")
	}
	*w = WebURL(text)
	return nil
}

func (*JWKS) expected() string { return "a URL or a mapping" }

func (j *JWKS) fromText(d *decoder, text string) error { return j.URL.fromText(d, text) }

func (j *JWKS) check(d *decoder) {
	if j.CA == "" {
		return
	}
	var err error
	if j.Roots, _, err = loadOnce(d, j.CA, parseRoots); err != nil {
		d.failf(d.at[&j.CA], "ca: %v", err)
	}
}

func parseRoots(name string, data []byte) (string, error) {
	_, err := pemfile.File{Name: name, Data: data}.Certificates()
	return string(data), err
}

// PublicKey is a key that verifies tokens.
type PublicKey struct {
	ID, Algorithm string // either may be empty
	Key           crypto.PublicKey
}

// Equal reports whether k and other admit the same tokens.
func (k PublicKey) Equal(other PublicKey) bool {
	key, ok := k.Key.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(other.Key) && k.ID == other.ID && k.Algorithm == other.Algorithm
}

func (k PublicKey) verifies() bool {
	switch key := k.Key.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= 1024
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return true
	}
	return false
}

func parseKeyFile(name string, data []byte) (keys []PublicKey, err error) {
	text, _ := textfile.ReadFrom(bytes.NewReader(data), 2*int64(maxFileSize))
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if keys, err = ParseKeySet([]byte(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	} else {
		public, err := pemfile.File{Name: name, Data: data}.PublicKeys()
		if err != nil {
			return nil, err
		}
		for _, key := range public {
			keys = append(keys, PublicKey{Key: key})
		}
	}
	if !slices.ContainsFunc(keys, PublicKey.verifies) {
		return nil, fmt.Errorf("%s holds no RSA, ECDSA or Ed25519 key for signatures", name)
	}
	return keys, nil
}

// ParseKeySet reads a JSON Web Key Set, or one key alone. As RFC 7517 asks, it
// passes over the keys that it cannot use. So it does over secrets, which a
// published set could only hold by mistake.
func ParseKeySet(data []byte) (keys []PublicKey, err error) {
	var set struct {
		Keys []json.RawMessage
		Kty  string
	}
	if err := json.Unmarshal(data, &set); err != nil {
		return nil, fmt.Errorf("it is not a JSON Web Key Set: %w", err)
	} else if set.Kty != "" {
		set.Keys = []json.RawMessage{data}
	} else if set.Keys == nil {
		return nil, errors.New(`it is not a JSON Web Key Set: it has no "keys"`)
	}
	for _, raw := range set.Keys {
		var m jwkset.JWKMarshal
		if json.Unmarshal(raw, &m) != nil || m.USE == jwkset.UseEnc {
			continue
		}
		m.X5C = nil // the key is in the other members too
		jwk, err := jwkset.NewJWKFromMarshal(m, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
		if key := (PublicKey{m.KID, string(m.ALG), jwk.Key()}); err == nil && key.verifies() {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
