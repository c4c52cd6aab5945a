package purge

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
)

// withPlainDots reads a lone dot as expand does.
func withPlainDots(re *syntax.Regexp) *syntax.Regexp {
	if re.Op == syntax.OpAnyCharNotNL {
		re.Op, re.Rune, re.Flags = syntax.OpLiteral, []rune("."), 0
	} else if re.Op != syntax.OpStar && re.Op != syntax.OpPlus {
		for _, sub := range re.Sub {
			withPlainDots(sub)
		}
	}
	return re
}

// FuzzPattern checks that a pattern which is taken purges every target that it matches from the start.
func FuzzPattern(f *testing.F) {
	f.Add(`^/(a|b[0-2])/?c.html$`, "b1c.html")
	f.Add(`/[aA]\b/.*|/d.+`, "A/x")
	f.Add(`((^|,)a(,|$))|(.*,b,.*)`, "")
	f.Fuzz(func(t *testing.T, pattern, target string) {
		tags, _ := tagsOf(pattern)
		if slices.ContainsFunc(tags, func(tag string) bool { return tag == "" || strings.ContainsAny(tag, ", "+begin+end+anything) }) {
			t.Fatalf("got the tags %q", tags)
		}
		var o Order
		target = "/" + target
		if o.addPattern(pattern) != nil || strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return
		}
		tree, _ := syntax.Parse(pattern, syntax.Perl)
		model, err := regexp.Compile("^(?:" + withPlainDots(tree).String() + ")")
		covered := slices.Contains(o.URLs, target) || slices.ContainsFunc(o.Prefixes, func(p string) bool { return strings.HasPrefix(target, p) })
		if err == nil && model.MatchString(target) && !covered {
			t.Fatalf("%q is not among %v", target, o)
		}
	})
}

// FuzzOrder checks that a request is refused, or else names something that can be purged.
func FuzzOrder(f *testing.F) {
	for _, tt := range fromPlugIns {
		f.Add(tt[0])
	}
	start := regexp.MustCompile(`^(PURGE|BAN|PURGEKEYS) /[!-~]*(\n|$)`)
	f.Fuzz(func(t *testing.T, request string) {
		o, err := orderOf(request)
		if err != nil || !start.MatchString(request) {
			return
		}
		targets := slices.Concat(o.URLs, o.Prefixes)
		if len(targets)+len(o.Tags) == 0 || slices.ContainsFunc(targets, func(target string) bool { return !strings.HasPrefix(target, "/") }) {
			t.Fatalf("got %q", o)
		}
	})
}
