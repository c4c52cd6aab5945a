package fastcgi

import (
	"bytes"
	"errors"
	"net/http"

	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

// statusLine goes before a script's output, which then reads as an HTTP/1.1 response.
const statusLine = "HTTP/1.1 200\n"

var (
	errNoHead = errors.New("the output ends before its head does")
	errStatus = errors.New("the Status field is not a code from 200 to 999")
)

// parseHead reads a CGI response's head (RFC 3875) from text, which starts with
// statusLine, and returns what follows it.
func parseHead(text []byte, resp *msg.Response) (body []byte, err error) {
	head, err := http1.ParseResponse(text, resp, http.MethodGet)
	if err != nil {
		return nil, err
	}
	resp.Body.Length = head.Length
	if value := resp.Header.Find("Status"); value != nil {
		code, _, _ := bytes.Cut(value, []byte(" "))
		status, ok := msg.ParseUint(code)
		if !ok || len(code) != 3 || status < http.StatusOK {
			return nil, errStatus
		}
		resp.Status = int(status)
		resp.Header.DelFunc(func(f *msg.Field) bool { return msg.EqualFold(f.Name, "Status") })
	} else if resp.Header.Has(msg.Location) {
		resp.Status = http.StatusFound
	}
	return text[head.Size:], nil
}
