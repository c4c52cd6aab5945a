package site

import (
	"bytes"
	"net/http"

	"edgego/internal/msg"
)

const tokenBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

var (
	challengePath = []byte("/.well-known/acme-challenge/")
	plainText     = []byte("text/plain")
)

// challengeToken returns the token that an HTTP-01 challenge asks for, or nil for
// any other request. No spelling of another path passes for one.
func challengeToken(req *msg.Request) []byte {
	token, ok := bytes.CutPrefix(req.Target, challengePath)
	if !ok || len(token) == 0 || len(bytes.Trim(token, tokenBytes)) > 0 || req.Method != http.MethodGet || req.Upgrade != nil {
		return nil
	}
	return token
}

// Challenges answers the HTTP-01 challenges that are under way, for any host.
type Challenges struct {
	Answer func(host, token string) (answer string, ok bool)
	Next   msg.Handler
}

// Serve implements msg.Handler.
func (c *Challenges) Serve(req *msg.Request) (*msg.Response, error) {
	if token := challengeToken(req); token != nil {
		if answer, ok := c.Answer(string(req.Hostname()), string(token)); ok {
			resp := req.Respond(http.StatusOK)
			resp.Header.Add(msg.ContentType, plainText)
			resp.Body = msg.Body{Bytes: []byte(answer), Length: int64(len(answer))}
			return resp, nil
		}
	}
	return c.Next.Serve(req)
}
