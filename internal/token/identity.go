// Package token verifies what clients show, JSON Web Tokens and passwords, and
// remembers the results.
package token

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"edgego/internal/msg"
)

// Identity is a client whose credentials were verified. It never changes, and may outlive its request.
type Identity struct {
	Claims []Claim
	// Expires is when the credentials do, or zero.
	Expires time.Time
	// Ambient credentials are those that a browser attaches by itself, also for
	// another site's page: cookies and passwords.
	Ambient bool
}

// Claim is one fact about a client.
type Claim struct {
	Name string
	// Text is the value as a field can carry it. Commas part the items of a list.
	Text []byte
	// Items has the value, or those of a list.
	Items []string
}

var nobody = new(Identity)

// IdentityOf returns whom the guards have found a request to come from, which is never nil.
func IdentityOf(req *msg.Request) *Identity {
	if id, ok := req.Identity.(*Identity); ok {
		return id
	}
	return nobody
}

// Claim implements msg.Identity.
func (id *Identity) Claim(name string) []byte { return id.find(name).Text }

// List returns the values of a claim, or nil if it is absent.
func (id *Identity) List(name string) []string { return id.find(name).Items }

func (id *Identity) find(name string) Claim {
	for i := range id.Claims {
		if id.Claims[i].Name == name {
			return id.Claims[i]
		}
	}
	return Claim{}
}

// appendClaims adds the members of a JSON object, and after them those of the
// objects within it, under names with dots.
func appendClaims(claims []Claim, prefix string, object map[string]any) []Claim {
	const longestPrefix = 256 // or a small token could stand for a great many bytes
	names := slices.Sorted(maps.Keys(object))
	for _, name := range names {
		if value := object[name]; value != nil {
			claims = append(claims, newClaim(prefix+name, value))
		}
	}
	for _, name := range names {
		if inner, ok := object[name].(map[string]any); ok && len(prefix)+len(name) < longestPrefix {
			claims = appendClaims(claims, prefix+name+".", inner)
		}
	}
	return claims
}

func newClaim(name string, value any) Claim {
	c := Claim{name, []byte{}, []string{}}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for i, item := range list {
		text, isText := item.(string)
		if !isText {
			encoded, _ := json.Marshal(item) // it came from JSON
			text = string(encoded)
		}
		if i > 0 {
			c.Text = append(c.Text, ',')
		}
		c.Text, c.Items = appendFieldText(c.Text, text, isList), append(c.Items, text)
	}
	if (name == "scope" || name == "scp") && !isList { // RFC 8693
		c.Items = strings.Fields(c.Items[0])
	}
	return c
}

// appendFieldText percent-encodes the bytes that a field would lose or misread.
func appendFieldText(p []byte, text string, inList bool) []byte {
	for i, c := range []byte(text) {
		if c < ' ' || c == 0x7f || c == ',' && inList || c == ' ' && (i == 0 || i == len(text)-1) {
			p = fmt.Appendf(p, "%%%02X", c)
		} else {
			p = append(p, c)
		}
	}
	return p
}
