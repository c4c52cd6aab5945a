package route

import (
	"bytes"
	"iter"
	"strings"

	"edgego/internal/config"
	"edgego/internal/msg"
)

// A condition is a test of the field or parameter of one name.
type condition struct {
	name string
	*config.Condition
}

func conditionsOf(byName map[string]*config.Condition) (list []condition) {
	for name, c := range byName {
		list = append(list, condition{name, c})
	}
	return list
}

func (c condition) accepts(value []byte, present bool) bool {
	switch {
	case c.Regex != nil:
		return present && c.Regex.Regexp.Match(value)
	case c.Is != "":
		return string(value) == c.Is
	}
	return present == c.Present
}

// judgeField goes by the first line. Origins also take the last, join them, split
// them at commas, and read X_A as X-A.
func (c condition) judgeField(req *msg.Request) verdict {
	first := req.Header.Find(c.name)
	v, lines := verdictOf(c.accepts(first, first != nil)), 0
	for _, f := range req.Header.All() {
		if !msg.ReadsLike(f.Name, c.name) {
			continue
		}
		lines++
		v = c.weigh(v, f.Value, lines > 1)
		for element, rest := msg.NextElement(f.Value); element != nil; element, rest = msg.NextElement(rest) {
			v = c.weigh(v, element, false)
		}
	}
	return v
}

// judgeParam goes by the first parameter of exactly that name.
func (c condition) judgeParam(req *msg.Request) verdict {
	v, count := verdictOf(c.accepts(req.Param(c.name))), 0
	for value := range looseParams(req, c.name) {
		count++
		v = c.weigh(v, value, count > 1)
	}
	return v
}

// weigh adds doubt to v if an origin would judge otherwise by this value: as it
// is, in another letter case, or joined to those that it repeats.
func (c condition) weigh(v verdict, value []byte, repeats bool) verdict {
	held := v&holds != 0
	if c.accepts(value, true) != held || !held && c.Is != "" && msg.EqualFold(value, c.Is) ||
		repeats && (c.Regex != nil || held && c.Is != "") {
		return v | doubtful
	}
	return v
}

// looseParams yields the values that some origin may find under a name. They split
// at semicolons too, skip spaces before a name, and take a[] for a.
func looseParams(req *msg.Request, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for text := range bytes.FieldsFuncSeq(req.Query(), func(c rune) bool { return c == '&' || c == ';' }) {
			other, value, _ := bytes.Cut(text, []byte("="))
			other = bytes.TrimLeft(msg.UnescapeQuery(other), " ")
			if len(other) > len(name) && (other[len(name)] == '[' || other[len(name)] == 0) {
				other = other[:len(name)]
			}
			if isSameParam(other, name) && !yield(msg.UnescapeQuery(value)) {
				return
			}
		}
	}
}

// isSameParam compares names without regard to letter case, and as PHP does, to which some punctuation is all one.
func isSameParam(a []byte, b string) bool {
	const alike = "_. ["
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if msg.Lower(a[i]) != msg.Lower(b[i]) && (strings.IndexByte(alike, a[i]) < 0 || strings.IndexByte(alike, b[i]) < 0) {
			return false
		}
	}
	return true
}
