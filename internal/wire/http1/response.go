package http1

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"

	"edgego/internal/msg"
)

var (
	errStatusLine   = errors.New("the status line is not HTTP/1.1 and a status code")
	errResponseHead = errors.New("the head exceeds 128 KiB")
)

// ParseResponse reads the head of a response to method from the start of p.
func ParseResponse(p []byte, resp *msg.Response, method string) (Head, error) {
	var hops hopFields
	resp.Header.Reset()
	window := p[:min(len(p), msg.ResponseLimits.HeadSize)]
	version, i, err := parseStatusLine(window, resp)
	if err == nil {
		i, err = parseFields(window, i, &resp.Header, &hops, msg.ResponseLimits.HeadFields, true)
	}
	if err != nil {
		if err == ErrIncomplete && len(p) >= msg.ResponseLimits.HeadSize { //nolint:errorlint // never wrapped
			err = errResponseHead
		}
		return Head{}, err
	}
	head, err := hops.apply(&resp.Header, version, i)
	switch {
	case resp.Status == http.StatusSwitchingProtocols:
		resp.Upgrade, head.Framing = hops.upgrade, UntilClose
	case !msg.BodyAllowed(method, resp.Status):
		head.Framing = NoBody
	case head.Framing == NoBody:
		head.Framing = UntilClose
	}
	head.KeepAlive = head.KeepAlive && head.Framing != UntilClose
	return head, err
}

func parseStatusLine(p []byte, resp *msg.Response) (version msg.Version, end int, err error) {
	const codeEnd = len("HTTP/1.1 200")
	if version, err = parseVersion(p, errStatusLine); err != nil {
		return 0, 0, err
	}
	if len(p) <= codeEnd && bytes.IndexByte(p, '\n') >= 0 {
		return 0, 0, errStatusLine
	} else if len(p) <= codeEnd {
		return 0, 0, ErrIncomplete
	}
	status, ok := msg.ParseUint(p[versionSize+1 : codeEnd])
	if !ok || status < 100 || p[versionSize] != ' ' {
		return 0, 0, errStatusLine
	}
	resp.Status, end = int(status), codeEnd
	if p[end] == ' ' {
		end = valueEnd(p, end)
	}
	end, err = lineEnd(p, end, true, errStatusLine)
	return version, end, err
}

var statusLines = func() (lines [600]string) {
	for status := 100; status < len(lines); status++ {
		if http.StatusText(status) != "" {
			lines[status] = string(appendStatusLine(nil, status))
		}
	}
	return lines
}()

func appendStatusLine(p []byte, status int) []byte {
	p = strconv.AppendInt(append(p, "HTTP/1.1 "...), int64(status), 10)
	return append(append(append(p, ' '), http.StatusText(status)...), "\r\n"...)
}

// Persistence is what a response head says about its connection.
type Persistence uint8

// The persistences.
const (
	Implied Persistence = iota
	SayKeepAlive
	SayClose
)

// AppendResponse writes a response head.
func AppendResponse(p []byte, resp *msg.Response, chunked bool, persistence Persistence) []byte {
	if resp.Status < len(statusLines) && statusLines[resp.Status] != "" {
		p = append(p, statusLines[resp.Status]...)
	} else {
		p = appendStatusLine(p, resp.Status)
	}
	p = AppendFields(append(p, resp.Block...), &resp.Header)
	switch {
	case resp.Status == http.StatusSwitchingProtocols:
		p = appendUpgrade(p, resp.Upgrade)
	case resp.Status < 200, resp.Status == http.StatusNoContent:
	case chunked:
		p = append(p, chunkedLine...)
	case resp.Body.Length != msg.UnknownLength:
		p = appendLength(p, resp.Body.Length)
	}
	return append(p, [...]string{"\r\n", "Connection: keep-alive\r\n\r\n", "Connection: close\r\n\r\n"}[persistence]...)
}

// AppendFields writes field lines.
func AppendFields(p []byte, h *msg.Header) []byte {
	fields := h.All()
	for i := range fields {
		p = append(append(p, fields[i].Name...), ':', ' ')
		p = append(append(p, fields[i].Value...), '\r', '\n')
	}
	return p
}

const chunkedLine = "Transfer-Encoding: chunked\r\n"

func appendLength(p []byte, length int64) []byte {
	return append(strconv.AppendInt(append(p, "Content-Length: "...), length, 10), "\r\n"...)
}

func appendUpgrade(p, protocols []byte) []byte {
	return append(append(append(p, "Connection: Upgrade\r\nUpgrade: "...), protocols...), "\r\n"...)
}
