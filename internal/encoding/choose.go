package encoding

import (
	"bytes"

	"edgego/internal/msg"
)

// Choose returns the offered coding that a request's Accept-Encoding weighs
// highest (RFC 9110, section 12.5.3). It returns Identity if that weighs more,
// if the field is absent, and also if nothing on offer is acceptable.
func Choose(request *msg.Header, offered Set) Coding {
	if offered == 0 || !request.Has(msg.AcceptEncoding) {
		return Identity
	}
	w := weigh(request)
	best, weight := Identity, max(w[Identity], 1)-1 // a tie goes to compression
	for c := Zstd; c < Codings; c++ {
		if offered.Has(c) && w[c] > weight {
			best, weight = c, w[c]
		}
	}
	return best
}

// ChooseStored is Choose for a body whose ranges can be served. A range is cut
// from an encoded form only if If-Range names that form. Others count in the
// plain bytes, so that the parts that a client gathers fit together, whichever
// forms existed when it asked.
func ChooseStored(request *msg.Header, offered Set) Coding {
	if request.Has(msg.Range) {
		offered &= Set(0).With(CodingOfETag(request.Get(msg.IfRange)))
	}
	return Choose(request, offered)
}

// Accepted returns the codings that compress and that a request accepts.
func Accepted(request *msg.Header) (accepted Set) {
	w := weigh(request)
	for c := Zstd; c < Codings; c++ {
		if w[c] > 0 {
			accepted = accepted.With(c)
		}
	}
	return accepted
}

// fullWeight is a q-value of 1, in thousandths.
const fullWeight = 1000

// weigh returns each coding's q-value. Of several for one coding the lowest counts.
func weigh(request *msg.Header) (weights [Codings]uint16) {
	var named Set
	var others uint16
	fields := request.All()
	for i := range fields {
		if fields[i].ID != msg.AcceptEncoding {
			continue
		}
		for list := fields[i].Value; len(list) > 0; {
			var name []byte
			var weight uint16
			name, weight, list = nextCoding(list)
			if c, known := Parse(name); known && (!named.Has(c) || weight < weights[c]) {
				weights[c], named = weight, named.With(c)
			} else if string(name) == "*" {
				others = weight
			}
		}
	}
	for c := Identity; c < Codings && others > 0; c++ {
		if !named.Has(c) {
			weights[c] = others
		}
	}
	return weights
}

// nextCoding splits off the first member of Accept-Encoding.
func nextCoding(list []byte) (name []byte, weight uint16, rest []byte) {
	for i, c := range list {
		switch c {
		case ',':
			return msg.TrimSpace(list[:i]), fullWeight, list[i+1:]
		case ';':
			parameter, rest, _ := bytes.Cut(list[i+1:], []byte(","))
			return msg.TrimSpace(list[:i]), parseWeight(msg.TrimSpace(parameter)), rest
		}
	}
	return msg.TrimSpace(list), fullWeight, nil
}

// parseWeight reads "q=0.5". What it cannot read weighs 0, so that nobody gets
// a coding that they may have refused.
func parseWeight(parameter []byte) (weight uint16) {
	name, value, _ := bytes.Cut(parameter, []byte("="))
	whole, fraction, _ := bytes.Cut(msg.TrimSpace(value), []byte("."))
	switch {
	case !is(msg.TrimSpace(name), "q"):
		return 0
	case string(whole) == "1":
		return fullWeight
	case string(whole) != "0" && len(whole) > 0:
		return 0
	}
	unit := uint16(fullWeight)
	for _, digit := range fraction {
		if digit -= '0'; digit > 9 {
			return 0
		}
		unit /= 10
		weight += uint16(digit) * unit
	}
	return weight
}
