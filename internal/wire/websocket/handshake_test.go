package websocket

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"edgego/internal/msg"
)

func FuzzHandshake(f *testing.F) {
	const key = "AAECAwQFBgcICQoLDA0ODw=="
	f.Add(key, "permessage-deflate; client_max_window_bits")
	f.Add(key, `other; a="b,c", permessage-deflate; server_max_window_bits="9"; client_no_context_takeover`)
	f.Add(key[1:], "")
	terms := regexp.MustCompile(`^` + deflateTerms + `(; server_max_window_bits=([89]|1[0-5]))?$`)
	f.Fuzz(func(t *testing.T, key, offers string) {
		req := new(msg.Request)
		req.Header.AppendFields(msg.NewField("Sec-WebSocket-Version", "13"), msg.NewField("Sec-WebSocket-Key", key), msg.NewField("Sec-WebSocket-Extensions", offers))
		resp, err := Accept(req)
		if nonce, bad := base64.StdEncoding.DecodeString(key); (err == nil) != (bad == nil && len(nonce) == keySize) {
			t.Fatalf("the key gives %v", err)
		} else if err != nil {
			return
		}
		sends, takes := AgreeDeflate(req, resp)
		answer := terms.FindSubmatch(resp.Header.Find("Sec-WebSocket-Extensions"))
		if resp.Status != http.StatusSwitchingProtocols || sends != (answer != nil) || sends && !strings.Contains(offers, "permessage-deflate") ||
			takes != (sends && (answer[2] == nil || string(answer[2]) == "15")) {
			t.Fatalf("got %t, %t and %q", sends, takes, resp.Header.Find("Sec-WebSocket-Extensions"))
		}
	})
}
