package conditional

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

const (
	content  = "0123456789"
	etag     = `"v1"`
	earlier  = "Mon, 31 Dec 2029 00:00:00 GMT"
	modified = "Tue, 01 Jan 2030 00:00:00 GMT"
	date     = "Wed, 02 Jan 2030 00:00:00 GMT"
	usual    = "Content-Type: text/plain\r\nDate: " + date + "\r\nLast-Modified: " + modified + "\r\nETag: " + etag
)

func header(lines string) (h msg.Header) {
	http1.ParseBlock([]byte(lines+"\r\n"), &h)
	return h
}

// describe renders a response as its status and each range that it carries.
func describe(t *testing.T, status int, contentType, contentRange string, body []byte) string {
	t.Helper()
	text := fmt.Sprint(status)
	media, parameters, _ := mime.ParseMediaType(contentType)
	switch {
	case status == http.StatusNotModified, status == http.StatusRequestedRangeNotSatisfiable:
		return strings.TrimSpace(text + " " + contentRange)
	case media != "multipart/byteranges":
		return strings.Join(strings.Fields(text+" "+contentRange+" "+string(body)), " ")
	}
	for parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF {
			return text
		} else if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(part)
		text += fmt.Sprintf(" [%s %s %s]", part.Header.Get("Content-Type"), part.Header.Get("Content-Range"), data)
	}
}

func apply(t *testing.T, req *msg.Request, status int, stored string) string {
	t.Helper()
	resp := &msg.Response{Status: status, Block: []byte(stored + "\r\n"), Body: msg.Body{Length: int64(len(content)), Bytes: []byte(content)}}
	Apply(req, resp)
	body := resp.Body.Bytes
	for err := error(nil); resp.Body.Stream != nil && err == nil; {
		var piece []byte
		piece, err = resp.Body.Stream.Next()
		body = append(body, piece...)
	}
	if resp.Status != http.StatusNotModified && resp.Body.Length != int64(len(body)) {
		t.Errorf("a body of %d bytes announces %d", len(body), resp.Body.Length)
	}
	return describe(t, resp.Status, string(resp.Header.Get(msg.ContentType)), string(resp.Header.Get(msg.ContentRange)), body)
}

func TestApply(t *testing.T) {
	const whole, first = "200 " + content, "206 bytes 0-0/10 0"
	for _, c := range []struct{ request, stored, want string }{
		{`If-None-Match: "a", W/"v1"`, usual, "304"},
		{"If-None-Match: *", "Date: " + date, "304"},
		{"If-None-Match: W/", "Date: " + date, whole},
		{"If-None-Match: \"a\"\r\nIf-Modified-Since: " + date, usual, whole},
		{"If-None-Match: \"v1\"\r\nRange: bytes=0-0", usual, "304"},
		{"If-Modified-Since: " + modified, usual, "304"},
		{"If-Modified-Since: " + earlier, usual, whole},
		{"If-Modified-Since: soon", usual, whole},
		{"If-Modified-Since: " + date, "Date: " + date, "304"},
		{"If-Modified-Since: " + modified, "Date: " + date, whole},
		{"Range: BYTES=7-", usual, "206 bytes 7-9/10 789"},
		{"Range: bytes=-2", usual, "206 bytes 8-9/10 89"},
		{"Range: bytes=8-99999999999999999999", usual, "206 bytes 8-9/10 89"},
		{"Range: bytes=10-, 0-0", usual, first},
		{"Range: bytes=0-1,-1", usual, "206 [text/plain bytes 0-1/10 01] [text/plain bytes 9-9/10 9]"},
		{"Range: bytes=0-1,-1", "Content-Encoding: gzip", whole},
		{"Range: bytes=-0", usual, "416 bytes */10"},
		{"Range: bytes=10-", usual, "416 bytes */10"},
		{"Range: bytes=3-2", usual, whole},
		{"Range: bytes=", usual, whole},
		{"Range: lines=0-0", usual, whole},
		{"Range: bytes=0-,0-", usual, whole},
		{"Range: bytes=0-0" + strings.Repeat(",10-", maxRanges), usual, whole},
		{"Range: bytes=0-0\r\nIf-Range: " + etag, usual, first},
		{"Range: bytes=0-0\r\nIf-Range: W/" + etag, "ETag: W/" + etag, whole},
		{"Range: bytes=0-0\r\nIf-Range: " + modified, usual, first},
		{"Range: bytes=0-0\r\nIf-Range: " + date, usual, whole},
		{"Range: bytes=0-0\r\nIf-Range: " + modified, "Vary: Accept-Encoding\r\n" + usual, first},
		{"Range: bytes=0-0\r\nAccept-Encoding: gzip\r\nIf-Range: " + modified, usual, first},
		{"Range: bytes=0-0\r\nAccept-Encoding: gzip\r\nIf-Range: " + modified, "Vary: Accept-Encoding\r\n" + usual, whole},
		{"Range: bytes=0-0\r\nIf-Range: " + date, "Date: " + date + "\r\nLast-Modified: " + date, whole},
	} {
		if got := apply(t, &msg.Request{Method: "GET", Header: header(c.request)}, 200, c.stored); got != c.want {
			t.Errorf("%q: got %q, want %q", c.request, got, c.want)
		}
	}
}

func TestApplyLeavesOtherExchangesAlone(t *testing.T) {
	for _, c := range []struct {
		method, request string
		status          int
	}{{"HEAD", "Range: bytes=0-0", 200}, {"GET", "Range: bytes=0-0", 203}, {"GET", "If-None-Match: *", 404}} {
		if got := apply(t, &msg.Request{Method: c.method, Header: header(c.request)}, c.status, usual); got != fmt.Sprint(c.status, " ", content) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestConfirms(t *testing.T) {
	stored := header(usual)
	for lines, want := range map[string]bool{"Date: " + date: true, "ETag: W/" + etag: true, `ETag: "v2"`: false} {
		if notModified := header(lines); Confirms(&notModified, &stored) != want {
			t.Errorf("%s: want %v", lines, want)
		}
	}
}

// The forms on which net/http follows the RFC. It refuses an invalid range
// where we ignore it, and answers "-0" with an empty 206.
var (
	validRange   = regexp.MustCompile(`^(bytes=(\d{1,9}-\d{0,9}|-[1-9]\d{0,8})(, ?(\d{1,9}-\d{0,9}|-[1-9]\d{0,8})){0,30})?$`)
	validTags    = regexp.MustCompile(`^(\*|(W/)?"[\w,]*"(, ?(W/)?"[\w,]*")*)?$`)
	validIfRange = regexp.MustCompile(`^((W/)?"\w*"|` + modified + `|` + date + `)?$`)
)

func FuzzApplyAgainstServeContent(f *testing.F) {
	f.Add("bytes=0-1, -3,12-", etag, `"a,b"`, "")
	f.Add("bytes=10-", modified, "", earlier)
	f.Add("bytes=2-", "", `"a", W/"v1"`, "")
	f.Add("bytes=-99", `W/"v1"`, "", "Tuesday, 01-Jan-30 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, ranges, ifRange, noneMatch, since string) {
		ours, theirs := &msg.Request{Method: "GET"}, httptest.NewRequest("GET", "/", nil)
		for name, value := range map[string]string{"Range": ranges, "If-Range": ifRange, "If-None-Match": noneMatch, "If-Modified-Since": since} {
			if value != "" {
				ours.Header.Add(msg.Identify([]byte(name)), []byte(value))
				theirs.Header.Set(name, value)
			}
		}
		got := apply(t, ours, 200, usual)
		if !validRange.MatchString(ranges) || !validTags.MatchString(noneMatch) || !validIfRange.MatchString(ifRange) {
			return
		}
		w := httptest.NewRecorder()
		w.Header().Set("ETag", etag)
		w.Header().Set("Content-Type", "text/plain")
		http.ServeContent(w, theirs, "", time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), strings.NewReader(content))
		want := describe(t, w.Code, w.Header().Get("Content-Type"), w.Header().Get("Content-Range"), w.Body.Bytes())
		if got != want && !endsBeforeItStarts(ranges) {
			t.Errorf("got %q, and net/http %q", got, want)
		}
	})
}

func endsBeforeItStarts(ranges string) bool {
	for spec := range strings.SplitSeq(strings.TrimPrefix(ranges, "bytes="), ",") {
		var first, last int
		if n, _ := fmt.Sscanf(spec, "%d-%d", &first, &last); n == 2 && last < first {
			return true
		}
	}
	return false
}
