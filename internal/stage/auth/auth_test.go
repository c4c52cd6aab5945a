package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/token"
)

var admit = msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) { return req.Respond(200), nil })

// visitor returns a function that sends a request with each of the credentials in turn.
func visitor(t testing.TB, g Guard, credentials ...string) func() {
	stage, req, turn, target := New([]Guard{g}, false, admit), new(msg.Request), 0, []byte("/")
	var browser, fields []msg.Field
	for _, name := range strings.Fields("User-Agent Accept Accept-Language Accept-Encoding Referer Sec-Fetch-Mode Sec-Fetch-Site") {
		browser = append(browser, msg.NewField(name, "value"))
	}
	for _, value := range credentials {
		fields = append(fields, msg.NewField("Authorization", value))
	}
	visit := func() {
		req.Target, turn = target, (turn+1)%len(fields)
		req.Header.AppendFields(browser...)
		req.Header.AppendFields(fields[turn])
		if _, err := stage.Serve(req); err != nil || !req.Admitted || req.Identity.Claim("sub") == nil {
			t.Fatalf("not admitted: %v", err)
		}
		req.Finish(msg.Outcome{})
	}
	for range credentials {
		visit()
	}
	return visit
}

func bearers(t testing.TB, count int) func() {
	c := &config.JWT{Secret: []string{"s"}, From: []config.TokenSource{config.BearerSource}, Headers: map[string]string{"X-User": "sub"}}
	var credentials []string
	for i := range count { // as long as RS256 tokens
		text, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": fmt.Sprintf("%0400d", i)}).SignedString([]byte("s"))
		credentials = append(credentials, "Bearer "+text)
	}
	return visitor(t, JWT(c, token.NewVerifier(c, token.NewCache(), nil, nil)), credentials...)
}

func TestKnownCredentialsAllocateNothing(t *testing.T) {
	c := &config.BasicAuth{Hashes: map[string]string{"ann": "{SHA}EfatjsUqKYSrqv18O1FlA3hcIHI="}, Header: "X-User"}
	for name, visit := range map[string]func(){
		"jwt": bearers(t, 10), "basic": visitor(t, Basic(c, token.NewPasswords(c, token.NewCache())), "Basic YW5uOng="),
	} {
		if n := testing.AllocsPerRun(100, visit); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkKnownToken(b *testing.B) {
	for visit := bearers(b, 1000); b.Loop(); {
		visit()
	}
}

func TestSignedForms(t *testing.T) {
	stage := New([]Guard{Signed(&config.SignedURL{Secret: []string{"s"}, Methods: []config.Method{"GET"}})}, false, admit)
	for signed, want := range map[string]string{
		"/a?expires=4000000000":                "/a",
		"/a?x=1;y=%2f&expires=4000000000":      "/a?x=1;y=%2f",
		"/a?expires=4000000000&expires=1":      "403", // the first may be a user's text
		"/a&expires=4000000000":                "403",
		"/a?next=/b?expires=4000000000":        "403",
		"/a?expires=":                          "403",
		"/a?expires=9999999999999999999999999": "/a",
	} {
		mac := hmac.New(sha256.New, []byte("s"))
		mac.Write([]byte("host" + signed))
		req := &msg.Request{Method: "GET", Authority: []byte("host"), Target: fmt.Appendf(nil, "%s&signature=%x", signed, mac.Sum(nil)), Trace: new(msg.Trace)}
		_, err := stage.Serve(req)
		got := string(req.Target)
		if err != nil {
			got = fmt.Sprint(msg.AsError(err).Status)
		}
		if got != want || len(req.Trace.Steps) != 1 {
			t.Errorf("%s: got %s, want %s; explained as %v", signed, got, want, req.Trace.Steps)
		}
	}
}
