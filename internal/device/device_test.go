package device

import (
	"strings"
	"testing"

	"edgego/internal/msg"
)

const (
	chrome        = " AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 "
	androidPhone  = "Mozilla/5.0 (Linux; Android 10; K)" + chrome + "Mobile Safari/537.36"
	androidTablet = "Mozilla/5.0 (Linux; Android 10; K)" + chrome + "Safari/537.36"
	windows       = "Mozilla/5.0 (Windows NT 10.0; Win64; x64)" + chrome + "Safari/537.36"
)

func header(agent, hint string) *msg.Header {
	h := new(msg.Header)
	h.AppendFields(msg.NewField("User-Agent", agent))
	if hint != "" {
		h.AppendFields(msg.NewField("sec-ch-ua-mobile", hint))
	}
	return h
}

func TestOf(t *testing.T) {
	for _, c := range []struct{ agent, hint, want string }{
		{"", "", "desktop"},
		{"curl/8.5.0", "", "desktop"},
		{windows, "?0", "desktop"},
		{windows, "?1", "mobile"},
		{"Mozilla/5.0 (Windows NT 6.1; Trident/7.0; Tablet PC 2.0; rv:11.0) like Gecko", "", "desktop"},
		{"Mozilla/5.0 (Linux; Android 12; Android TV)" + chrome + "Safari/537.36", "", "desktop"},
		{androidPhone, "", "mobile"},
		{androidPhone, "nonsense", "mobile"},
		{"Mozilla/5.0 (Linux; Android 11; CUBOT X50)" + chrome + "Mobile Safari/537.36", "", "mobile"},
		{"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) Version/18.1 Mobile/15E148 Safari/604.1", "", "mobile"},
		{"Opera/9.80 (Android; Opera Mini/36.2) Presto/2.12", "", "mobile"},
		{androidTablet, "?0", "tablet"},
		{"Mozilla/5.0 (iPad; CPU OS 12_5 like Mac OS X) Version/12.1 Mobile/15E148 Safari/604.1", "", "tablet"},
		{"Mozilla/5.0 (Android 14; Tablet; rv:133.0) Gecko/133.0 Firefox/133.0", "", "tablet"},
		{androidPhone + " (compatible; Googlebot/2.1)", "?1", "bot"},
		{"facebookexternalhit/1.1", "", "bot"},
		{"BOT", "", "bot"},
		{"ot", "", "desktop"},
		{strings.Repeat("x", longestAgent-2) + "bot", "", "desktop"},
	} {
		if got := Of(header(c.agent, c.hint)).String(); got != c.want {
			t.Errorf("%q with hint %q is %s, want %s", c.agent, c.hint, got, c.want)
		}
	}
}

func TestOfDoesNotAllocate(t *testing.T) {
	h := header(androidPhone, "?1")
	if n := testing.AllocsPerRun(100, func() { Of(h) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkOf(b *testing.B) {
	h := header(androidPhone, "?1")
	for b.Loop() {
		Of(h)
	}
}
