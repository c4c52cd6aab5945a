package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

var _ = addCommands(map[string]func(*script, []string){
	"mint": (*script).mint, "pubkeys": (*script).pubkeys, "issuer": (*script).issuer, "settles": (*script).settles,
	"signurl": (*script).signURL,
})

// signingKeys are named after their algorithms, which are their ids too.
var signingKeys = sync.OnceValue(func() map[string]crypto.Signer {
	_, ed, _ := ed25519.GenerateKey(rand.Reader)
	return map[string]crypto.Signer{
		"RS256": surely(rsa.GenerateKey(rand.Reader, 2048)), "ES256": surely(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), "EdDSA": ed,
	}
})

// mint is "mint VARIABLE ALGORITHM|SECRET CLAIMS", which signs a token.
func (s *script) mint(args []string) {
	var claims jwt.MapClaims
	s.Check(json.Unmarshal([]byte(args[2]), &claims))
	s.Setenv(args[0], mintToken(args[1], claims))
}

func mintToken(signer string, claims jwt.MapClaims) string {
	private := signingKeys()[signer]
	if private == nil {
		return surely(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(signer)))
	}
	t := jwt.NewWithClaims(jwt.GetSigningMethod(signer), claims)
	t.Header["kid"] = signer
	return surely(t.SignedString(private))
}

// pubkeys is "pubkeys FILE ALGORITHM…", which writes public keys as PEM.
func (s *script) pubkeys(args []string) {
	var text []byte
	for _, name := range args[1:] {
		der := surely(x509.MarshalPKIXPublicKey(signingKeys()[name].Public()))
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)
	}
	s.writeFile(args[0], text)
}

var publishedKeys sync.Map // of []string, by *script

// issuer is "issuer ALGORITHM…" or "issuer down", which sets what the key set at $JWKS holds.
func (s *script) issuer(args []string) {
	if _, running := publishedKeys.Swap(s, args); running {
		return
	}
	server := httptest.NewServer(keySetOf(func() []string {
		names, _ := publishedKeys.Load(s)
		return names.([]string)
	}))
	s.Defer(server.Close)
	s.env = append(s.env, "JWKS="+server.URL)
}

func keySetOf(names func() []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var set jwkset.JWKSMarshal
		for _, name := range names() {
			if name == "down" {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			key := surely(jwkset.NewJWKFromKey(signingKeys()[name].Public(), jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: name}}))
			set.Keys = append(set.Keys, key.Marshal())
		}
		_ = json.NewEncoder(w).Encode(set)
	}
}

// settles is "settles STATUS TARGET [FIELD…]", which repeats a GET until it gets that status.
func (s *script) settles(args []string) {
	header, _ := message(args[2:])
	last := ""
	if !eventually(func() bool {
		resp, err := s.edge.client.Do(s.newRequest(s.ctx, "GET", args[1], header, nil))
		s.Check(err)
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		last = resp.Status + ": " + string(body)
		return strconv.Itoa(resp.StatusCode) == args[0]
	}) {
		s.Fatalf("the response stays %s", last)
	}
}

// signURL is "signurl VARIABLE SECRET TARGET SECONDS", which signs with the shell function in the manual.
func (s *script) signURL(args []string) {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") != "true" {
		s.Value(testKey{}).(testing.TB).Skip(err)
	}
	function := regexp.MustCompile(`(?m)^sign\(\) .*$`).Find(surely(os.ReadFile("../docs/auth.md")))
	cmd := exec.Command("sh", "-c", string(function)+`; sign "$@"`, "sh", s.edge.url(args[2]), args[3])
	cmd.Env = append(os.Environ(), "URL_SECRET="+args[1])
	signed, err := cmd.Output()
	s.Check(err)
	s.Setenv(args[0], strings.TrimSpace(string(signed)))
}
