package freshness

import (
	"regexp"

	"edgego/internal/msg"
)

var someMaxAge = regexp.MustCompile(`(?i)max-?age="?0*[1-9]`)

// GrantsLifetime reports whether a field would have caches keep a response. One that
// is configured for a path must stay off its errors, which it would prolong.
func GrantsLifetime(id msg.FieldID, value []byte) bool {
	switch id {
	case msg.CacheControl, msg.CDNCacheControl, msg.SurrogateControl:
		return someMaxAge.Match(value)
	}
	return id == msg.Expires
}
