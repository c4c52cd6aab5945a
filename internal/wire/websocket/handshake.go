package websocket

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"iter"
	"net/http"

	"github.com/gobwas/httphead"
	"github.com/gobwas/ws/wsflate"

	"edgego/internal/msg"
)

const (
	keySuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
	keySize   = 16
	// No state is kept between messages, in either direction.
	deflateTerms = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"
	fullWindow   = 15
)

var (
	errVersion = msg.Refuse(http.StatusUpgradeRequired, "only version 13 of WebSocket is spoken").With("Sec-WebSocket-Version", "13")
	errKey     = msg.Refuse(http.StatusBadRequest, "Sec-WebSocket-Key must be 16 bytes in base64")

	protocolName = []byte("websocket")
	acceptField  = []byte("Sec-WebSocket-Accept")
	deflateField = msg.NewField("Sec-WebSocket-Extensions", deflateTerms)
)

// IsHandshake reports whether a request asks for a WebSocket.
func IsHandshake(req *msg.Request) bool {
	for name, rest := msg.NextElement(req.Upgrade); name != nil; name, rest = msg.NextElement(rest) {
		if msg.EqualFold(name, protocolName) {
			return req.Method == "GET" && req.Version == msg.HTTP11
		}
	}
	return false
}

// Accept returns the 101 response to a handshake.
func Accept(req *msg.Request) (*msg.Response, error) {
	key := req.Header.Find("Sec-WebSocket-Key")
	if string(req.Header.Find("Sec-WebSocket-Version")) != "13" {
		return nil, errVersion
	} else if nonce, err := base64.StdEncoding.AppendDecode(req.Buffer(len(key)), key); err != nil || len(nonce) != keySize {
		return nil, errKey
	}
	sum := sha1.Sum(append(append(req.Buffer(len(key)+len(keySuffix)), key...), keySuffix...))
	resp := req.Respond(http.StatusSwitchingProtocols)
	resp.Upgrade = protocolName
	resp.Header.Append(msg.Other, acceptField, base64.StdEncoding.AppendEncode(req.Buffer(2*len(sum)), sum[:]))
	return resp, nil
}

// Subprotocols yields those that a client offers, the one that it prefers first.
func Subprotocols(req *msg.Request) iter.Seq[[]byte] { return elements(req, "Sec-WebSocket-Protocol") }

func elements(req *msg.Request, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, f := range req.Header.All() {
			if !msg.EqualFold(f.Name, name) {
				continue
			}
			for element, rest := msg.NextElement(f.Value); element != nil; element, rest = msg.NextElement(rest) {
				if !yield(element) {
					return
				}
			}
		}
	}
}

// AgreeDeflate takes up the first valid offer of permessage-deflate. It reports
// whether the client may compress, and whether it can take a CompressedFrame.
func AgreeDeflate(req *msg.Request, resp *msg.Response) (sends, takes bool) {
	for offer := range elements(req, "Sec-WebSocket-Extensions") {
		var terms wsflate.Parameters
		switch string(offer) {
		case "permessage-deflate", "permessage-deflate; client_max_window_bits": // as browsers put it
		default:
			options, ok := httphead.ParseOptions(offer, nil)
			if !ok || len(options) != 1 || string(options[0].Name) != wsflate.ExtensionName || terms.Parse(options[0]) != nil {
				continue
			}
		}
		field, window := deflateField, terms.ServerMaxWindowBits
		if window.Defined() {
			field.Value = fmt.Appendf(nil, "%s; server_max_window_bits=%d", deflateTerms, window)
		}
		resp.Header.AppendFields(field)
		return true, !window.Defined() || window == fullWindow
	}
	return false, false
}
