package freshness

import (
	"edgego/internal/encoding"
	"edgego/internal/msg"
)

// Audience is the requests that a response suits, as far as Accept-Encoding goes.
// It goes by what that field means, since clients spell it in dozens of ways.
//
// Beside Everyone, it is a Coding, for those that accept it, or a Set with the
// bit alike, for those that accept just these.
type Audience uint8

// Everyone is the audience of a response that does not depend on Accept-Encoding.
const Everyone Audience = 0

const alike Audience = 1 << encoding.Codings

// AudienceOf returns that of an origin's response to a request. One in a coding
// that we do not know is left to AppendVary.
func AudienceOf(response, request *msg.Header) Audience {
	coding, known := encoding.Of(response)
	switch {
	case !known, coding == encoding.Identity && !encoding.Varies(response):
		return Everyone
	case encoding.Accepted(request).Has(coding):
		return Audience(coding)
	}
	return alike | Audience(encoding.Accepted(request))
}

// For returns a if it includes the request, and else an audience that does.
func (a Audience) For(request *msg.Header) Audience {
	if a == Everyone {
		return a
	}
	accepted := encoding.Accepted(request)
	if a < alike && accepted.Has(encoding.Coding(a)) {
		return a
	}
	return alike | Audience(accepted)
}

// AppendAudiences adds all that include a request.
func AppendAudiences(list []Audience, request *msg.Header) []Audience {
	accepted := encoding.Accepted(request)
	list = append(list, Everyone)
	for coding := range accepted.Each() {
		list = append(list, Audience(coding))
	}
	return append(list, alike|Audience(accepted))
}

// Append completes a variant from AppendVariant.
func (a Audience) Append(variant []byte) []byte {
	if a == Everyone {
		return variant
	}
	return append(variant, byte(a))
}
