package encoding

import (
	"bytes"
	"net/http"

	"edgego/internal/msg"
)

// MinSize is the smallest body that is compressed.
const MinSize = 256

// Eligible reports whether a response, or the whole of which it is a part, may
// be given another coding. One of unknown length is taken to be long enough.
func Eligible(resp *msg.Response) bool {
	h, length := &resp.Header, resp.Body.Length
	return (length >= MinSize || length == msg.UnknownLength || resp.Status == http.StatusPartialContent) &&
		Compressible(h.Get(msg.ContentType)) && !h.Has(msg.ContentEncoding) && !NoTransform(h)
}

// NoTransform reports whether a request or response forbids changing the content.
func NoTransform(h *msg.Header) bool {
	return h.Has(msg.CacheControl) && lists(h, msg.CacheControl, "no-transform")
}

func lists(h *msg.Header, id msg.FieldID, lower string) bool {
	for element := range h.Elements(id) {
		if is(element, lower) {
			return true
		}
	}
	return false
}

// Compressible reports whether a Content-Type is text, or one of the few binary
// formats that do not compress themselves.
func Compressible(contentType []byte) bool {
	var storage [96]byte // longer than any registered type
	lower := storage[:0]
	for _, c := range contentType[:min(len(contentType), len(storage))] {
		if c == ';' || c == ',' || c == ' ' || c == '\t' {
			break
		}
		lower = append(lower, msg.Lower(c))
	}
	kind, subtype, _ := bytes.Cut(lower, []byte("/"))
	switch string(kind) {
	case "text":
		return len(subtype) > 0
	case "image":
		return isOneOf(subtype, "svg+xml", "x-icon", "vnd.microsoft.icon", "bmp")
	case "font":
		return isOneOf(subtype, "ttf", "otf", "collection", "sfnt")
	case "application", "model":
		return compressibleData(subtype)
	}
	return false
}

func compressibleData(subtype []byte) bool {
	if bytes.HasPrefix(subtype, []byte("grpc")) || bytes.HasPrefix(subtype, []byte("connect+")) {
		return false // they compress each message themselves
	}
	if plus := bytes.LastIndexByte(subtype, '+'); plus >= 0 {
		subtype = subtype[plus+1:]
	}
	return isOneOf(bytes.TrimPrefix(subtype, []byte("x-")),
		"json", "javascript", "xml", "wasm", "ndjson", "jsonl", "json-seq", "ecmascript", "typescript", "yaml", "toml",
		"graphql", "sql", "rtf", "sh", "mpegurl", "vnd.apple.mpegurl", "vnd.ms-fontobject", "font-ttf", "font-opentype")
}

func isOneOf(name []byte, list ...string) bool {
	for _, known := range list {
		if string(name) == known {
			return true
		}
	}
	return false
}
