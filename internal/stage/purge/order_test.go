package purge

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"edgego/internal/msg"
)

// fromPlugIns has requests, and what each orders or why it is refused.
var fromPlugIns = [][2]string{
	{"PURGE /a?b", "[h] /a?b"},
	{"PURGE /a/*", "[h] /a/*"},
	{"PURGE /.*", "[h] /*"},
	{"PURGE /a?b\nX-Purge-Method: page", "[h] /a, /a?*"},
	{"PURGE /a.html.*\nX-Purge-Method: regex", "[h] /a.html*"},
	{"PURGE /(a%7Cb)/?$\nX-VC-Purge-Method: REGEX", "[h] /a/, /a, /b/, /b"},
	{"PURGE /\nX-Purge-Method: tags\nX-Cache-Tags-Pattern: p-1|p-12|home", "[] tag home, tag p-1, tag p-12"},
	{"PURGE /\nSurrogate-Key: a.* b,c\nFastly-Soft-Purge: 1", "[] tag a.*, tag b, tag c, softly"},
	{"PURGE /\nX-Magento-Tags-Pattern: .*", "[] /*"},
	{"PURGE /\nX-Magento-Tags-Pattern: ((^|,)a(,|$))|((^|,)A(,|$))", "[] tag A, tag a"},
	{"BAN /\nCache-Tags: config:system.site node:1", "[] tag config:system.site, tag node:1"},
	{"BAN /\nPurge-Cache-Tags: (^|\\s)a|A(\\s|$)", "[] tag A, tag a"},
	{"BAN /\nX-Cache-Tags: (post\\-1|b)(,.+)?$\nX-Host: .*\nX-Url: .*\nX-Content-Type: .*", "[] tag b, tag post-1"},
	{"BAN /\nX-Url: ^/a\\?x$|^/b/\nX-Host: ^(a.example|b.example)$", "[a.example b.example] /a?x, /b/*"},
	{"BAN /a/", "[h] /a/*"},

	{"BAN /\nX-Drupal-Tags: a", "this BAN names nothing"},
	{"PURGEKEYS /", "names no tag"},
	{"PURGE /\nxkey: ", "the list of tags is empty"},
	{"PURGE /\nX-Purge-Method: glob", "is none of"},
	{"BAN /\nX-Url: \\.css$", "more than URLs and prefixes"},
	{"BAN /\nX-Url: .*\nX-Content-Type: image/.*", "by their type"},
	{"BAN /\nX-Url: /a\nX-Cache-Tags: a", "cannot be narrowed"},
	{"BAN /\nX-Host: .*.example", "only whole hosts"},
	{"BAN /\nCache-Tags: node:.*", "only whole tags"},
	{"BAN /\nCache-Tags: node:\\d+", "does not come down to a list"},
	{"BAN /\nCache-Tags: [^a]", "does not come down to a list"},
	{"BAN /\nCache-Tags: " + strings.Repeat("[0-9]", 30), "does not come down to a list"},
	{"BAN /\nCache-Tags: (a", "missing closing )"},
}

func orderOf(request string) (Order, error) {
	lines := strings.Split(request, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	req := &msg.Request{Method: method, Authority: []byte("h"), Target: []byte(target)}
	for _, line := range lines[1:] {
		if name, value, _ := strings.Cut(line, ": "); name != "" {
			req.Header.AppendFields(msg.NewField(name, value))
		}
	}
	return readOrder(req, true)
}

func TestWhatPlugInsSend(t *testing.T) {
	for _, tt := range fromPlugIns {
		o, err := orderOf(tt[0])
		if got := fmt.Sprint(o.Hosts, " ", o); err == nil && got != tt[1] || err != nil && !strings.Contains(err.Error(), tt[1]) {
			t.Errorf("%q gives %q, %v; want %q", tt[0], got, err, tt[1])
		}
	}
}

// The parser merges alternatives, which must not change the tags that they name.
func TestPatternsGiveBackTheirTags(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[aAkK12:._/\-é]{1,4}`), 1, 40).Draw(t, "tags")
		form := rapid.SampledFrom([][3]string{{"", "|", ""}, {"(^|,)(", "|", ")(,|$)"}, {"((^|,)", "(,|$))|((^|,)", "(,|$))"}}).Draw(t, "form")
		var quoted []string
		for _, tag := range want {
			quoted = append(quoted, regexp.QuoteMeta(tag))
		}
		got, err := tagsOf(form[0] + strings.Join(quoted, form[1]) + form[2])
		slices.Sort(got)
		if slices.Sort(want); err != nil || !slices.Equal(slices.Compact(got), slices.Compact(want)) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
