package section

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

var testLimits = msg.Limits{HeadSize: 400, HeadFields: 4, TargetSize: 32}

// read takes fields as name=value, between bars.
func read(text string, h *msg.Header) *Reader {
	r := new(Reader)
	r.Start(h, &testLimits)
	for line := range strings.SplitSeq(text, "|") {
		name, value, _ := strings.Cut(line, "=")
		f := Named([]byte(name))
		f.SetValue([]byte(value))
		r.Add(&f)
	}
	return r
}

const get = ":method=GET|:scheme=https|:authority=a|:path=/"

func TestRequests(t *testing.T) {
	for text, want := range map[string]string{
		get: "GET a /",
		":method=GET|:scheme=https|:authority=A.b:443|:path=/x?y|host=a.B": "GET a.b /x?y",
		":method=OPTIONS|:scheme=https|:path=*|host=a:8":                   "OPTIONS a:8 *",
		get + "|cookie=a=1|x=y|cookie=b=2|cookie=|cookie=c|cookie=d":       "GET a / x: y Cookie: a=1; b=2; c; d",
		get + "|te=trailers|proxy-authorization=x|content-length=0":        "GET a /",

		get + "|host=b":                    "400",
		get + "|X=y":                       "400",
		get + "|x=a\r\nb: c":               "400",
		get + "|x= a":                      "400",
		get + "|x:y=a":                     "400",
		get + "|=a":                        "400",
		get + "|transfer-encoding=chunked": "400",
		get + "|te=gzip":                   "400",
		get + "|content-length=1":          "400",
		get + "|content-length=+0":         "400",
		get + "|:path=/":                   "400",
		get + "|:protocol=websocket":       "400",
		get + " HTTP/1.1":                  "400",
		get + "#":                          "400",
		"x=y|" + get:                       "400",
		":method=GET /a|:scheme=https|:path=/|host=a":      "400",
		":method=GET|:scheme=https|:path=/":                "400",
		":method=GET|:scheme=https|:path=http://a|host=a":  "400",
		":method=GET|:scheme=https|:authority=u@a|:path=/": "400",
		":method=CONNECT|:authority=a:1":                   "501",
		get + "|expect=more":                               "417",
		get + strings.Repeat("x", 32):                      "414",
		get + "|x=" + strings.Repeat("x", 400):             "431",
		get + strings.Repeat("|x=y", 5):                    "431",
	} {
		req := &msg.Request{Secure: true}
		var got string
		if err := read(text, &req.Header).Request(req, true); err != nil {
			got = fmt.Sprint(err.Status)
		} else {
			got = fmt.Sprintf("%s %s %s %s", req.Method, req.Authority, req.Target, http1.AppendFields(nil, &req.Header))
		}
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestResponsesAndTrailers(t *testing.T) {
	for text, want := range map[string]int{
		":status=200|content-length=5": 200, ":status=103": 103, ":status=101": 0, ":status=0200": 0, ":status=99": 0, "x=y": 0,
		":status=200|:path=/": 0, ":status=200|connection=close": 0, ":status=200|content-length=1|content-length=2": 0,
	} {
		if status, _, err := read(text, new(msg.Header)).Response(); status != want || (err == nil) != (want != 0) {
			t.Errorf("%q gives %d, %v", text, status, err)
		}
	}
	var h msg.Header
	if err := read("grpc-status=0|set-cookie=a|content-length=3", &h).Trailer(); err != nil || len(h.All()) != 1 {
		t.Errorf("the trailer has %q, %v", h.All(), err)
	}
	if read(":status=200", &h).Trailer() == nil {
		t.Error("a trailer may have a pseudo-field")
	}
}

// Whatever is admitted must mean the same to an HTTP/1.1 origin.
func FuzzRequestKeepsItsMeaning(f *testing.F) {
	f.Add(get + "|x=y|cookie=a|cookie=b")
	f.Add(":method=POST|:scheme=http|:path=/a?b|host=[::1]:1|content-length=3|te=trailers|expect=100-continue")
	f.Add(get + "|priority=u=1;a, i=?0, i")
	f.Fuzz(func(t *testing.T, text string) {
		var sent, received msg.Request
		if read(text, &sent.Header).Request(&sent, false) != nil {
			return
		} else if p := ParsePriority(sent.Header.Find("priority")); p.Urgency > LowestUrgency {
			t.Fatalf("got %+v", p)
		}
		wire := http1.AppendRequest(nil, &sent, sent.Authority, sent.Target)
		head, err := http1.ParseRequest(wire, &received, &msg.Limits{HeadSize: 1000, HeadFields: 10, TargetSize: 32})
		describe := func(r *msg.Request) string {
			return fmt.Sprintf("%q %q %q %q", r.Method, r.Authority, r.Target, http1.AppendFields(nil, &r.Header))
		}
		if err != nil || head.Size != len(wire) || describe(&sent) != describe(&received) {
			t.Fatalf("%q is read as %s: %v", wire, describe(&received), cmp.Or(err, fmt.Errorf("%d bytes", head.Size)))
		}
	})
}

// A refused request is logged, with its authority unescaped.
func TestAnInvalidAuthorityIsNotKept(t *testing.T) {
	req := new(msg.Request)
	if err := read(`:method=GET|:scheme=https|:path=/|:authority=a:1","status":"`, &req.Header).Request(req, true); err == nil || req.Authority != nil {
		t.Errorf("got %q and %v", req.Authority, err)
	}
}
