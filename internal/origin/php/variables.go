package php

import (
	"bytes"
	"slices"
	"strconv"

	"edgego/internal/msg"
	"edgego/internal/wire/fastcgi"
)

// describe sets the CGI variables (RFC 3875), and those that applications know from other servers.
func (o *Origin) describe(v *fastcgi.Request, req *msg.Request, length int64) {
	o.describeScript(v, req)
	describeConnection(v, req)
	fastcgi.Set(v, "GATEWAY_INTERFACE", "CGI/1.1")
	fastcgi.Set(v, "SERVER_SOFTWARE", "edgego")
	fastcgi.Set(v, "REDIRECT_STATUS", "200") // without which php-cgi runs nothing
	fastcgi.Set(v, "REQUEST_METHOD", req.Method)
	fastcgi.Set(v, "REQUEST_URI", req.Target) // the one that the cache knows the response by
	fastcgi.Set(v, "QUERY_STRING", req.Query())
	if length > 0 || req.Body.Length == msg.UnknownLength || req.StatesLength() {
		setNumber(v, "CONTENT_LENGTH", length)
	}
	if req.Header.Has(msg.ContentType) {
		fastcgi.Set(v, "CONTENT_TYPE", req.Header.Get(msg.ContentType))
	}
	if req.Identity != nil {
		if user := req.Identity.Claim("sub"); user != nil {
			fastcgi.Set(v, "REMOTE_USER", user)
		}
	}
	describeFields(v, req.Header.All())
	for name, value := range o.env { // last, since PHP lets a later value replace an earlier one
		fastcgi.Set(v, name, value)
	}
}

func (o *Origin) describeScript(v *fastcgi.Request, req *msg.Request) {
	const filename = "SCRIPT_FILENAME"
	underRoot := req.Script[o.stripBytes:]
	name, value := v.Reserve(len(filename), len(o.root)+len(underRoot))
	copy(name, filename)
	copy(value[copy(value, o.root):], underRoot)
	fastcgi.Set(v, "DOCUMENT_ROOT", o.root)
	fastcgi.Set(v, "SCRIPT_NAME", req.Script)
	fastcgi.Set(v, "DOCUMENT_URI", req.Script)
	path, _, _ := req.CleanPath()
	if info := PathInfo(path, req.Script); info != nil {
		fastcgi.Set(v, "PATH_INFO", info)
	}
}

// PathInfo returns what follows the script in a path that names it.
func PathInfo(path, script []byte) []byte {
	if rest, ok := bytes.CutPrefix(path, script); ok && len(rest) > 0 && rest[0] == '/' {
		return rest
	}
	return nil
}

func describeConnection(v *fastcgi.Request, req *msg.Request) {
	port := "80"
	if req.Secure {
		port = "443"
		fastcgi.Set(v, "HTTPS", "on")
	}
	host := req.Hostname()
	if len(host) < len(req.Authority) {
		fastcgi.Set(v, "SERVER_PORT", req.Authority[len(host)+1:])
	} else {
		fastcgi.Set(v, "SERVER_PORT", port)
	}
	fastcgi.Set(v, "REQUEST_SCHEME", req.Scheme())
	fastcgi.Set(v, "SERVER_PROTOCOL", req.Version.String())
	fastcgi.Set(v, "SERVER_NAME", host)
	fastcgi.Set(v, "HTTP_HOST", req.Authority)
	fastcgi.Set(v, "REMOTE_ADDR", req.PeerText())
	setNumber(v, "REMOTE_PORT", int64(req.Peer.Port()))
}

func setNumber(v *fastcgi.Request, name string, n int64) {
	var digits [20]byte
	fastcgi.Set(v, name, strconv.AppendInt(digits[:0], n, 10))
}

// variableBytes maps the bytes of a field's name to those of its variable's.
var variableBytes = func() (table [256]byte) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") {
		table[c], table[msg.Lower(c)] = c, c
	}
	table['-'] = '_'
	return table
}()

// describeFields sets a variable for each field, with all its lines.
func describeFields(v *fastcgi.Request, fields []msg.Field) {
	const prefix = "HTTP_"
	for i := range fields {
		f := &fields[i]
		value, first := joinLines(fields, i)
		if !first || !isPassed(f.Name) {
			continue
		}
		name, room := v.Reserve(len(prefix)+len(f.Name), len(value))
		name = name[copy(name, prefix):]
		for j, c := range f.Name {
			name[j] = variableBytes[c]
		}
		copy(room, value)
	}
}

// isPassed holds back the fields that could pose as others, and Proxy, since
// libraries take HTTP_PROXY for the way to reach other servers.
func isPassed(name []byte) bool { return !msg.IsDisguised(name) && !msg.EqualFold(name, "Proxy") }

// joinLines returns the whole value of a field, if fields[i] is its first line.
func joinLines(fields []msg.Field, i int) (value []byte, first bool) {
	f, separator := &fields[i], ", "
	if f.ID == msg.Cookie {
		separator = "; "
	}
	value = slices.Clip(f.Value)
	for j := range fields {
		if other := &fields[j]; j == i || other.ID != f.ID || !msg.EqualFold(other.Name, f.Name) {
			continue
		} else if j < i {
			return nil, false
		}
		value = append(append(value, separator...), fields[j].Value...)
	}
	return value, true
}
