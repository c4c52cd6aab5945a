package rulelang

import (
	"bytes"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"
)

func (r *Run) holds(at ref) bool {
	switch n := &r.nodes[at]; n.op {
	case opBuiltin:
		return builtins[n.mode].test(r.string(n.a), r.string(n.b))
	case opNot:
		return !r.holds(n.a)
	case opAnd:
		return r.holds(n.a) && r.holds(n.b)
	case opOr:
		return r.holds(n.a) || r.holds(n.b)
	case opLess:
		return r.number(n.a) < r.number(n.b)
	case opSame:
		return r.number(n.a) == r.number(n.b)
	case opHas:
		_, ok := r.req.Read(Part(n.mode), r.string(n.a))
		return ok
	case opInNetwork:
		addr := r.req.Addr()
		for _, network := range r.networks[n.a:n.b] {
			if network.Contains(addr) {
				return true
			}
		}
		return false
	case opMatch:
		return r.pattern(n).Match(r.string(n.a))
	case opFind:
		return r.find(at) != nil
	}
	return true
}

func (r *Run) number(at ref) int {
	switch n := &r.nodes[at]; n.op {
	case opBuiltin:
		return builtins[n.mode].count(r.string(n.a), r.string(n.b))
	case opLength:
		return len(r.string(n.a))
	default:
		return int(n.a)
	}
}

func (r *Run) string(at ref) []byte {
	switch n := &r.nodes[at]; n.op {
	case opText:
		return span{n.a, n.b}.in(r.text)
	case opPart:
		return r.part(Part(n.mode), n.a)
	case opBuiltin:
		return builtins[n.mode].edit(r.string(n.a), r.string(n.b))
	case opJoin:
		a, b := r.string(n.a), r.string(n.b)
		return append(append(r.req.Buffer(len(a)+len(b)), a...), b...)
	case opGroup:
		if groups := r.find(n.a); groups != nil && groups[2*n.b] >= 0 {
			return r.subject[groups[2*n.b]:groups[2*n.b+1]]
		}
		return nil
	case opLower:
		return r.recase(r.string(n.a), unicode.LowerCase)
	case opUpper:
		return r.recase(r.string(n.a), unicode.UpperCase)
	case opReplace:
		return bytes.ReplaceAll(r.string(n.a), r.string(n.b), r.string(n.c))
	case opEscape:
		return r.escape(context(n.mode), r.string(n.a))
	default:
		return r.confine(r.string(n.a))
	}
}

func (r *Run) part(part Part, name ref) (value []byte) {
	if part >= Header {
		value, _ = r.req.Read(part, r.string(name))
		return value
	} else if part > Path && r.parts[part] == nil {
		r.parts[part], _ = r.req.Read(part, nil)
	}
	return r.parts[part]
}

func (r *Run) pattern(n *node) *regexp.Regexp {
	re := r.patterns[n.c].Load()
	if re == nil {
		re = compileValid(string(r.string(n.b)))
		r.patterns[n.c].Store(re)
	}
	return re
}

// find returns the offsets of the groups of an opFind in r.subject, or nil.
func (r *Run) find(at ref) []int {
	if n := &r.nodes[at]; r.found != at {
		subject := r.string(n.a)
		r.found, r.subject, r.groups = at, subject, r.pattern(n).FindSubmatchIndex(subject)
	}
	return r.groups
}

func (r *Run) recase(text []byte, to int) []byte {
	if slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf }) {
		return bytes.Map(func(c rune) rune { return unicode.To(to, c) }, text)
	}
	first := byte('A')
	if to == unicode.UpperCase {
		first = 'a'
	}
	out := append(r.req.Buffer(len(text)), text...)
	for i, c := range out {
		if c-first < 26 {
			out[i] ^= 'a' - 'A'
		}
	}
	return out
}

func (r *Run) escape(where context, text []byte) []byte {
	odd := 0
	for _, c := range text {
		if !plain[where][c] {
			odd++
		}
	}
	if (where == inHost || where == inLabel) && (odd > 0 || len(text) == 0) {
		r.err = ErrUnsafe
	}
	if odd == 0 {
		return text
	}
	out := r.req.Buffer(len(text) + odd*longestEscape)
	for _, c := range text {
		out = appendEscaped(out, where, c)
	}
	return out
}

// confine starts a path with just one slash, so that it neither names a host nor adds to one.
func (r *Run) confine(path []byte) []byte {
	if hasDotSegment(path) {
		r.err = ErrUnsafe
	}
	rest := bytes.TrimLeft(path, "/")
	if len(rest) < len(path) {
		return path[len(path)-len(rest)-1:]
	}
	return append(append(r.req.Buffer(1+len(path)), '/'), path...)
}
