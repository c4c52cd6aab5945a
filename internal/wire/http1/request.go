package http1

import (
	"bytes"
	"net/http"

	"edgego/internal/msg"
)

var (
	errRequestLine = malformed("the request line is not METHOD target HTTP/1.1")
	errHandshake   = malformed("this port speaks plain HTTP, not TLS")
	errTarget      = malformed("the request target is not a path or an http URL")
	errHost        = malformed("the request needs exactly one valid Host")
	errVersion     = msg.Refuse(http.StatusHTTPVersionNotSupported, "only HTTP/1.0 and HTTP/1.1 are spoken here")
)

// ParseRequest reads a request head from the start of p into req, and may
// change letter case in p. After an error req holds what was understood.
func ParseRequest(p []byte, req *msg.Request, limits *msg.Limits) (Head, error) {
	var hops hopFields
	req.Header.Reset()
	window := p[:min(len(p), limits.HeadSize)]
	i, err := parseRequestLine(window, req, limits.TargetSize)
	if err == nil {
		i, err = parseFields(window, i, &req.Header, &hops, limits.HeadFields, false)
	}
	if err != nil {
		if err == ErrIncomplete && len(p) >= limits.HeadSize { //nolint:errorlint // never wrapped
			err = msg.HeadTooLarge(limits.HeadSize)
		}
		return Head{}, err
	}
	head, err := hops.apply(&req.Header, req.Version, i)
	switch {
	case head.Framing == UntilClose, err != nil && hops.seen.Has(msg.TransferEncoding) && !hops.endsChunked:
		return head, errNotChunked
	case err != nil:
		return head, err
	case hops.repeated.Has(msg.ContentLength):
		return head, errLength
	case req.Method == "CONNECT":
		return head, msg.ErrConnect
	}
	if err := resolveTarget(req, &hops); err != nil {
		return head, err
	}
	if req.Version == msg.HTTP10 {
		return head, nil
	}
	if hops.seen.Has(msg.Expect) {
		if hops.repeated.Has(msg.Expect) || !msg.EqualFold(hops.expect, "100-continue") {
			return head, msg.ErrExpectation
		}
		req.AwaitsContinue = head.Framing == Chunked || head.Length > 0
	}
	if hops.upgrading && len(hops.upgrade) > 0 {
		req.Upgrade = hops.upgrade
	}
	req.TakesTrailers = hops.takesTrailers
	return head, nil
}

func parseRequestLine(p []byte, req *msg.Request, maxTarget int) (int, error) {
	const tlsHandshake = 0x16
	i := tokenEnd(p, 0)
	switch {
	case i == len(p) && i <= msg.MaxMethod:
		return 0, ErrIncomplete
	case p[0] == tlsHandshake:
		return 0, errHandshake
	case i == 0 || i > msg.MaxMethod || p[i] != ' ':
		return 0, errRequestLine
	}
	req.Method = msg.Method(p[:i])
	start := i + 1
	i = textEnd(p, start, '!')
	switch {
	case i-start > maxTarget:
		return 0, msg.TargetTooLarge(maxTarget)
	case i == len(p):
		return 0, ErrIncomplete
	case i == start || p[i] != ' ':
		return 0, errRequestLine
	}
	req.Target = p[start:i:i]
	var err error
	if req.Version, err = parseVersion(p[i+1:], errRequestLine); err != nil {
		return 0, err
	}
	return lineEnd(p, i+1+versionSize, false, errRequestLine)
}

const versionSize = len("HTTP/1.1")

// parseVersion reads the version at the start of p. If there is none, the error is other.
func parseVersion(p []byte, other error) (msg.Version, error) {
	if len(p) >= versionSize && string(p[:versionSize]) == "HTTP/1.1" {
		return msg.HTTP11, nil
	}
	for i, want := range []byte("HTTP/0.0") {
		switch {
		case i == len(p):
			return 0, ErrIncomplete
		case want == '0' && p[i]-'0' > 9, want != '0' && p[i] != want:
			return 0, other
		}
	}
	switch {
	case p[5] != '1':
		return 0, errVersion
	case p[7] == '0':
		return msg.HTTP10, nil
	}
	return msg.HTTP11, nil
}

// resolveTarget sets the authority, and turns an absolute target into a path.
func resolveTarget(req *msg.Request, hops *hopFields) error {
	authority, ok := msg.NormalAuthority(hops.host, req.Secure)
	if !ok || hops.repeated.Has(msg.Host) || !hops.seen.Has(msg.Host) && req.Version == msg.HTTP11 {
		return errHost
	}
	target := req.Target
	switch {
	case bytes.IndexByte(target, '#') >= 0:
		return errTarget
	case target[0] == '/', string(target) == "*" && req.Method == "OPTIONS":
	default:
		scheme, rest, _ := bytes.Cut(target, []byte("://"))
		end := bytes.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		authority, ok = msg.NormalAuthority(rest[:end], req.Secure)
		if !ok || end == 0 || !msg.EqualFold(scheme, "http") && !msg.EqualFold(scheme, "https") {
			return errTarget
		}
		if target = rest[end:]; len(target) == 0 || target[0] == '?' {
			target = append([]byte("/"), target...)
		}
	}
	req.Authority, req.Target = authority, target
	return nil
}

// AppendRequest writes a request head, addressed to the given authority and
// target. A body of unknown length is announced as chunked.
func AppendRequest(p []byte, req *msg.Request, authority, target []byte) []byte {
	p = append(append(append(p, req.Method...), ' '), target...)
	p = append(append(append(p, " HTTP/1.1\r\nHost: "...), authority...), "\r\n"...)
	p = AppendFields(p, &req.Header)
	if req.Body.Length == msg.UnknownLength {
		p = append(p, chunkedLine...)
	} else if req.StatesLength() {
		p = appendLength(p, req.Body.Length)
	}
	if req.AwaitsContinue {
		p = append(p, "Expect: 100-continue\r\n"...)
	}
	if req.Upgrade != nil {
		p = appendUpgrade(p, req.Upgrade)
	} else if req.TakesTrailers {
		p = append(p, "TE: trailers\r\nConnection: TE\r\n"...)
	}
	return append(p, "\r\n"...)
}
