package freshness

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

var received = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(offset time.Duration) string { return received.Add(offset).Format(http.TimeFormat) }

// header parses field lines that are separated by " | ".
func header(lines string) (h msg.Header) {
	if lines != "" {
		http1.ParseBlock([]byte(strings.ReplaceAll(lines, " | ", "\r\n")+"\r\n"), &h)
	}
	return h
}

func judge(status int, lines string, c Credentials, o Options) (Policy, msg.CacheReason) {
	return Judge(&msg.Response{Status: status, Header: header(lines)}, Exchange{c, received, received}, o)
}

var generous = Options{TTL: 100 * time.Second, Stale: 7 * time.Second, Heuristic: true}

func TestLifetimes(t *testing.T) {
	heuristic := Options{Heuristic: true}
	for _, c := range []struct {
		lines   string
		options Options
		want    [3]uint32 // fresh, while revalidating, on error
	}{
		{"Cache-Control: MAX-AGE=60", Options{}, [3]uint32{60}},
		{`Cache-Control: max-age="60", x="max-age=1, private"`, Options{}, [3]uint32{60}},
		{"Cache-Control: max-age=60 | Cache-Control: max-age=5", Options{}, [3]uint32{5}},
		{"Cache-Control: max-age=99999999999999999999", Options{}, [3]uint32{maxSeconds}},
		{"Cache-Control: max-age=-1", generous, [3]uint32{}},
		{"Cache-Control: max-age=60, no-cache, stale-if-error=9", generous, [3]uint32{}},
		{"Cache-Control: max-age=60, s-maxage=5", generous, [3]uint32{5}},
		{"Cache-Control: max-age=60, stale-if-error=9", generous, [3]uint32{60, 7, 9}},
		{"Cache-Control: max-age=0, stale-while-revalidate=9", generous, [3]uint32{0, 9}},
		{"Cache-Control: max-age=60, stale-if-error=9, proxy-revalidate", generous, [3]uint32{60}},
		{"Cache-Control: max-age=60 | Expires: " + at(time.Hour), Options{}, [3]uint32{60}},
		{"Date: " + at(time.Minute) + " | Expires: " + at(time.Hour), Options{}, [3]uint32{3540}},
		{"Expires: 0", generous, [3]uint32{}},
		{"Cache-Control: no-cache | Surrogate-Control: max-age=9 | CDN-Cache-Control: max-age=5;x", Options{}, [3]uint32{5}},
		{"CDN-Cache-Control: public | Expires: " + at(time.Hour), Options{}, [3]uint32{}},
		{"Surrogate-Control: max-age=1, max-age=30+600;edgego, no-store;other", Options{}, [3]uint32{30, 0, 600}},
		{"Last-Modified: " + at(-time.Hour), Options{}, [3]uint32{}},
		{"Last-Modified: " + at(-time.Hour), heuristic, [3]uint32{360}},
		{"Last-Modified: " + at(-1000*time.Hour), heuristic, [3]uint32{86400}},
		{"Last-Modified: " + at(time.Hour), heuristic, [3]uint32{}},
		{"Last-Modified: " + at(-time.Hour), generous, [3]uint32{100, 7, 7}},
		{"Pragma: no-cache", generous, [3]uint32{}},
		{"Content-Type: text/event-stream", generous, [3]uint32{}},
	} {
		p, reason := judge(200, `ETag: "1" | `+c.lines, 0, c.options)
		if got := [3]uint32{p.Lifetime, p.StaleWhileRevalidate, p.StaleIfError}; got != c.want || reason != msg.NoReason {
			t.Errorf("%s: got %v (%v), want %v", c.lines, got, reason, c.want)
		}
	}
}

func TestReasons(t *testing.T) {
	const fresh = "Cache-Control: max-age=60"
	for _, c := range []struct {
		status      int
		lines       string
		credentials Credentials
		want        msg.CacheReason
	}{
		{200, "Cache-Control: No-Store | CDN-Cache-Control: max-age=60", 0, msg.ReasonNoStore},
		{200, fresh + " | Surrogate-Control: no-store | CDN-Cache-Control: max-age=60", 0, msg.ReasonNoStore},
		{200, fresh + `, private="X"`, 0, msg.ReasonPrivate},
		{200, "Cache-Control: private; max-age=60", 0, msg.ReasonPrivate},
		{200, "Cache-Control: no-store max-age=60", 0, msg.ReasonNoStore},
		{200, fresh + ", public | Set-Cookie: a=b", 0, msg.ReasonSetCookie},
		{200, fresh + " | Vary: A | Vary: B, *", 0, msg.ReasonVaryAll},
		{200, fresh + " | Vary: Accept Cookie", 0, msg.ReasonVaryAll},
		{200, fresh + ` | Vary: "A | Vary: Cookie`, 0, msg.ReasonVaryAll},
		{206, fresh, 0, msg.ReasonStatus},
		{599, fresh, 0, msg.NoReason},
		{599, fresh + ", must-understand", 0, msg.ReasonStatus},
		{302, "", 0, msg.ReasonStatus},
		{404, "", 0, msg.ReasonNoLifetime},
		{200, "", Cookie, msg.ReasonCookie},
		{200, fresh, Cookie, msg.NoReason},
		{200, "Cache-Control: max-age=0 | Last-Modified: " + at(0), Cookie, msg.ReasonCookie},
		{200, "Cache-Control: max-age=0, public | Last-Modified: " + at(0), Cookie, msg.NoReason},
		{200, fresh, Authorization, msg.ReasonAuthorization},
		{200, "Cache-Control: public", Authorization, msg.ReasonAuthorization},
		{200, fresh + ", public", Authorization | Cookie, msg.NoReason},
		{200, "Cache-Control: s-maxage=60", Authorization, msg.NoReason},
		{200, "Cache-Control: max-age=0, must-revalidate | CDN-Cache-Control: max-age=60", Authorization, msg.ReasonAuthorization},
	} {
		if _, got := judge(c.status, c.lines, c.credentials, generous); got != c.want {
			t.Errorf("%d %s, credentials %b: got %q, want %q", c.status, c.lines, c.credentials, got, c.want)
		}
	}
}

func TestStatusLifetimes(t *testing.T) {
	o := generous
	o.StatusTTL = map[int]time.Duration{404: 10 * time.Second, 302: time.Minute, 301: 0}
	for _, c := range []struct {
		status int
		lines  string
		want   [2]uint32 // fresh, while revalidating
	}{
		{200, "", [2]uint32{100, 7}},
		{302, "", [2]uint32{60, 7}},
		{404, "", [2]uint32{10}},
		{404, "Cache-Control: max-age=5", [2]uint32{5, 7}},
		{301, "Last-Modified: " + at(-time.Hour), [2]uint32{}},
	} {
		p, reason := judge(c.status, c.lines, 0, o)
		if got := [2]uint32{p.Lifetime, p.StaleWhileRevalidate}; got != c.want || reason != msg.NoReason {
			t.Errorf("%d %s: got %v (%v), want %v", c.status, c.lines, got, reason, c.want)
		}
	}
	if _, reason := judge(404, "", Cookie, o); reason != msg.ReasonCookie {
		t.Errorf("a 404 for a request with a cookie got %q", reason)
	}
}

func TestCredentials(t *testing.T) {
	keysA := func(name []byte) bool { return string(name) == "a" }
	for _, c := range []struct {
		lines            string
		admitted, shared bool
		want             Credentials
	}{
		{"Cookie: a=1; a=2", false, false, 0},
		{"Cookie: a=1 | Cookie: b=2", false, false, Cookie},
		{"", true, false, Authorization},
		{"Authorization: x", true, false, Authorization},
		{"Authorization: x", false, true, Authorization},
		{"Authorization: x", true, true, 0},
	} {
		req := &msg.Request{Header: header(c.lines), Admitted: c.admitted}
		if got := CredentialsOf(req, Options{Shared: c.shared, KeysCookie: keysA}); got != c.want {
			t.Errorf("%+v: got %b", c, got)
		}
	}
}

func TestAge(t *testing.T) {
	for lines, want := range map[string]int64{
		"":                                    2, // the origin took that long
		"Age: 50":                             52,
		"Age: 50, 7 | Age: 9":                 52,
		"Age: -50":                            2,
		"Age: 99999999999999999999":           maxSeconds + 2,
		"Age: 5 | Date: " + at(-time.Minute):  59,
		"Date: " + at(time.Hour):              2,
		"Age: 50 | Cache-Control: private":    52,
		"Date: Mon, 01 Jan 0001 00:00:00 GMT": maxSeconds - 1,
	} {
		x := Exchange{Sent: received.Add(-2 * time.Second), Received: received}
		p, _ := Judge(&msg.Response{Status: 200, Header: header(lines)}, x, Options{})
		if got := p.Age(received.UnixNano()); got != want {
			t.Errorf("%s: got age %d, want %d", lines, got, want)
		}
	}
}

func TestUpdate(t *testing.T) {
	stored := header(`Date: old | A: 1 | a: 2 | B: 1 | ETag: W/"1" | Content-Encoding: gzip`)
	notModified := header(`A: 3 | C: 1 | ETag: "1" | Content-Encoding: br | Digest: x | Set-Cookie: a=b`)
	Update(&stored, &notModified)
	const want = "B: 1\r\nETag: W/\"1\"\r\nContent-Encoding: gzip\r\nA: 3\r\nC: 1\r\n"
	if got := http1.AppendFields(nil, &stored); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzJudge checks that no other field makes a forbidden response storable, or a span wrap.
func FuzzJudge(f *testing.F) {
	f.Add(`max-age=60, x="a\"`, "max-age=1;a, public", "max-age=3+4;edgego", "5", at(0))
	f.Add("s-maxage=99999999999", `"`, ";+", "99999999999", "0")
	f.Fuzz(func(t *testing.T, general, cdn, surrogate, age, date string) {
		resp := &msg.Response{Status: 200}
		for id, value := range map[msg.FieldID]string{
			msg.CacheControl: general, msg.CDNCacheControl: cdn, msg.SurrogateControl: surrogate, msg.Age: age, msg.Date: date,
		} {
			resp.Header.Add(id, []byte(value))
		}
		x := Exchange{Sent: received, Received: received}
		p, _ := Judge(resp, x, generous)
		if p.Born > received.UnixNano() || max(p.Lifetime, p.StaleIfError, p.StaleWhileRevalidate) > maxSeconds {
			t.Errorf("got %+v", p)
		}
		resp.Header.Add(msg.CacheControl, []byte("private"))
		if _, reason := Judge(resp, x, generous); reason != msg.ReasonPrivate && reason != msg.ReasonNoStore {
			t.Errorf("a private response got %q", reason)
		}
	})
}
