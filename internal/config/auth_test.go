package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const guardedRoute = "sites:\n  listen: 8080\n  routes:\n    proxy: http://app\n    "

func TestGuardMistakes(t *testing.T) {
	for guard, want := range map[string]string{
		`jwt: hunter2`:                                          `e.yaml:5:10: jwt: expected a mapping such as`,
		`jwt: {issuer: a}`:                                      `e.yaml:5:10: jwt needs "secret", "key" or "jwks"`,
		`jwt: {secret: a, jwks: "https://a"}`:                   `jwt has one of secret, key and jwks`,
		`jwt: {secret: a, audience: []}`:                        `audience: the list is empty`,
		`jwt: {secret: a, claims: {role: }}`:                    `claims: role needs a value`,
		`jwt: {jwks: keys.json}`:                                `a file goes under key`,
		`jwt: {key: users}`:                                     `users holds no PEM public key`,
		`jwt: {key: secrets.json}`:                              `holds no RSA, ECDSA or Ed25519 key`,
		`jwt: {secret: a, from: "body:t"}`:                      `from: expected header:NAME, query:NAME or cookie:NAME`,
		`jwt: {secret: a, headers: {Host: sub}}`:                `Host is a field that edgego sets or removes itself`,
		`jwt: {secret: a, revocation: true}`:                    `e.yaml:5:34: revocation: revoked tokens are kept in Redis`,
		"jwt: {secret: a}\n    basic_auth: empty":               `a request has one Authorization field`,
		`basic_auth: users`:                                     `users:3:1: the password of "bob" is not hashed`,
		`basic_auth: {file: missing}`:                           `e.yaml:5:24: file: cannot read`,
		`forward_auth: localhost:4180/auth`:                     `e.yaml:5:19: forward_auth: expected a URL such as`,
		`forward_auth: {pool: sso, url: /auth}`:                 `there is no pool "sso"`,
		`forward_auth: "http://sso/a b"`:                        `expected an encoded path`,
		`signed_url: $URL_SECRET`:                               `e.yaml:5:17: signed_url: expected the secret itself; for that in a variable`,
		`signed_url: ./users`:                                   `found the name of a file`,
		`jwt: {secret: [a, secrets.json]}`:                      `found the name of a file`,
		`jwt: {secret: "https://id.example/jwks"}`:              `found a URL`,
		`jwt: {jwks: {url: "https://a", ca: empty}}`:            `e.yaml:5:40: ca: `,
		`signed_url: true`:                                      `signed_url: expected a secret`,
		`cors: https://a.example/app`:                           `an origin without a path`,
		`cors: {origins: "*", credentials: true}`:               `would let any site act as your users`,
		`cors: {origins: "https://*.co.uk", credentials: true}`: `would let any site act as your users`,
		`cors: {origins: "*", methods: "GET, PUT"}`:             `write several as a list`,
	} {
		inFolder(t, "e.yaml", guardedRoute+guard, "users", "# staff\n\nbob:hunter2\n", "empty", "", "secrets.json", `{"kty":"oct","k":"AA"}`)
		_, err := newDecoder(testMachine()).load("e.yaml")
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s:\n got %s\nwant %s", guard, got, want)
		}
	}
}

func TestGuardFilesAreReadOnce(t *testing.T) {
	const guards = ", respond: 204, basic_auth: users, jwt: {key: key.json, from: 'query:t'}}"
	inFolder(t, "e.yaml", "sites: {listen: 8080, routes: [{path: /a"+guards+", {path: /b"+guards+"]}", "users", "",
		"key.json", `{"kty":"OKP","crv":"Ed25519","x":"`+strings.Repeat("A", 43)+`"}`)
	m, opened := testMachine(), map[string]int{}
	open := m.open
	m.open = func(path string) (*os.File, error) {
		opened[filepath.Base(path)]++
		return open(path)
	}
	c, err := newDecoder(m).load("e.yaml")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []int{opened["users"], opened["key.json"], len(c.Sites[0].Routes[1].JWT.Keys)}, []int{1, 1, 1})
}

func TestGuardForms(t *testing.T) {
	const hash = "{SHA}EfatjsUqKYSrqv18O1FlA3hcIHI="
	inFolder(t, "users", "\uFEFFann:"+hash+"\r\n\r\nbob : "+hash+":the builder", "e.yaml",
		guardedRoute+"basic_auth: users\n    forward_auth: http://sso:4180/auth/?a=/b\n    cors: {origins: [HTTPS://Bücher.example:443/, 'http://[::1]:80', 'https://*.a.example:8443']}")
	r := mustLoad(t, "e.yaml").Sites[0].Routes[0]
	equal(t, r.BasicAuth.Hashes, map[string]string{"ann": hash, "bob": hash})
	equal(t, []string{r.ForwardAuth.Pool.Name, r.ForwardAuth.Target}, []string{"http://sso:4180", "/auth/?a=/b"})
	for origin, want := range map[string]bool{
		"https://xn--bcher-kva.example": true, "http://[::1]": true, "https://x.y.a.example:8443": true,
		"https://a.example:8443": false, "https://x.a.example": false, "https://evil.test/.a.example:8443": false, "null": false, "": false,
	} {
		if r.CORS.Allows([]byte(origin)) != want {
			t.Errorf("%q: want %v", origin, want)
		}
	}
}
