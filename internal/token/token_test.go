package token

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"edgego/internal/config"
	"edgego/internal/msg"
)

var (
	private = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public  = private.Public().(ed25519.PublicKey)
	encode  = base64.RawURLEncoding.EncodeToString
)

// sign takes JSON as text, so that it can be wrong.
func sign(header, claims string, method jwt.SigningMethod, key any) []byte {
	text := encode([]byte(header)) + "." + encode([]byte(claims))
	signature, err := method.Sign(text, key)
	if err != nil {
		panic(err)
	}
	return []byte(text + "." + encode(signature))
}

func signed(claims string) []byte {
	return sign(`{"alg":"EdDSA"}`, claims, jwt.SigningMethodEdDSA, private)
}

func newVerifier(c config.JWT) *Verifier {
	c.Keys = []config.PublicKey{{Key: public}}
	return NewVerifier(&c, NewCache(), nil, nil)
}

func TestVerdicts(t *testing.T) {
	v, now := newVerifier(config.JWT{Leeway: time.Hour}), time.Now().Unix()
	for name, tt := range map[string]struct {
		token []byte
		want  *msg.Error
	}{
		"no claims":            {signed(`{}`), nil},
		"within leeway":        {signed(fmt.Sprintf(`{"exp":%d.5}`, now-60)), nil},
		"issuer ahead":         {signed(fmt.Sprintf(`{"nbf":%d}`, now+10)), nil},
		"far expiry":           {signed(`{"exp":1e300}`), nil},
		"expiry of zero":       {signed(`{"exp":0}`), errExpired},
		"expiry as text":       {signed(`{"exp":"1"}`), errMalformed},
		"early":                {signed(fmt.Sprintf(`{"nbf":%d}`, now+3600)), errEarly},
		"claims in a list":     {signed(`[]`), errMalformed},
		"too long":             {signed(`{"a":"` + strings.Repeat("a", maxToken) + `"}`), errTooLong},
		"unsigned":             {sign(`{"alg":"none"}`, `{}`, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), errSignature},
		"public key as secret": {sign(`{"alg":"HS256"}`, `{}`, jwt.SigningMethodHS256, []byte(public)), errSignature},
		"extension":            {sign(`{"alg":"EdDSA","crit":["x"]}`, `{}`, jwt.SigningMethodEdDSA, private), errCritical},
	} {
		for range 2 { // the second time from the cache
			if _, got := v.Verify(new(msg.Request), tt.token); got != tt.want {
				t.Errorf("%s: got %v, want %v", name, got, tt.want)
			}
		}
	}
}

func TestClaims(t *testing.T) {
	pass, err := newVerifier(config.JWT{}).Verify(new(msg.Request), signed(
		`{"id":12345678901234567890,"name":" a\r\nb é ","a":{"b":1,"c":[true,"x,y"]},"a.b":2,"none":[],"nil":null,"exp":4000000000}`))
	if err != nil {
		t.Fatal(err)
	}
	id := pass.Identity(true)
	for name, want := range map[string]string{"id": "12345678901234567890", "name": "%20a%0D%0Ab é%20", "a.b": "2", "a.c": "true,x%2Cy"} {
		if got := string(id.Claim(name)); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if !slices.Equal(id.List("a.c"), []string{"true", "x,y"}) || id.List("none") == nil || id.List("nil") != nil ||
		id.Expires.Unix() != 4e9 || !id.Ambient || pass.Identity(false).Ambient {
		t.Errorf("the identity is %+v", id)
	}
}

func TestCacheIsBounded(t *testing.T) {
	cache := NewCache()
	mine, other, padding := cache.newShelf(), cache.newShelf(), strings.Repeat("x", 8<<10)
	found := 0
	for i := range 10_000 {
		text, pass := []byte(strconv.Itoa(i)+padding), new(Pass)
		if mine.put(text, pass); mine.find(text) == pass {
			found++
		}
		if other.find(text) != nil {
			t.Fatal("one guard finds another's token")
		}
	}
	held := 0
	for i := range cache.slots {
		held += cache.slots[i].Load().size()
	}
	if held > cacheBytes || held != cacheBytes-cache.room || found < 9900 {
		t.Errorf("it holds %d bytes, has room for %d, and found %d", held, cache.room, found)
	}
}

func TestUnknownKeysRefetchWithinBounds(t *testing.T) {
	var fetches atomic.Int32
	var id, signer atomic.Value
	id.Store("first")
	signer.Store(private)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprintf(w, `{"keys":[{"kty":"new"},{"kty":"oct","k":"c2VjcmV0"},{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, id.Load(),
			encode(signer.Load().(ed25519.PrivateKey)[ed25519.SeedSize:]))
	}))
	defer server.Close()
	c := &config.JWT{JWKS: &config.JWKS{URL: config.WebURL(server.URL), Refresh: time.Hour}}
	set, err := NewKeySet(*c.JWKS, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	v, began := NewVerifier(c, NewCache(), set, nil), time.Now()
	verify := func(id string) *msg.Error {
		_, err := v.Verify(new(msg.Request), sign(`{"alg":"EdDSA","kid":"`+id+`"}`, `{}`, jwt.SigningMethodEdDSA, signer.Load()))
		return err
	}
	first := verify("first")
	if signer.Store(ed25519.NewKeyFromSeed(public)); verify("first") != nil {
		t.Error("a new key under the old id was not fetched")
	}
	if id.Store("second"); first != nil || verify("second") != nil || verify("first") != errNoKey {
		t.Error("the rotation was not followed")
	}
	for i := range 100 {
		if err := verify(strconv.Itoa(i)); err != errNoKey {
			t.Fatalf("an unknown key: %v", err)
		}
	}
	if _, err := v.Verify(new(msg.Request), sign(`{"alg":"HS256"}`, `{}`, jwt.SigningMethodHS256, []byte("secret"))); err == nil {
		t.Error("a published secret signs tokens")
	}
	if most := 1 + refetchBurst + int32(time.Since(began)/refetchEvery); fetches.Load() > most {
		t.Errorf("%d fetches, want at most %d", fetches.Load(), most)
	}
}

func basic(user, password string) []byte {
	return base64.StdEncoding.AppendEncode(nil, []byte(user+":"+password))
}

func TestHashesOfHtpasswd(t *testing.T) {
	if _, err := exec.LookPath("htpasswd"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	const password = "pä:ss wörd, and more than sixteen bytes"
	for _, options := range []string{"-B -C 4", "-m", "-s", "-2", "-5", "-2 -r 1000"} {
		line, err := exec.Command("htpasswd", append(strings.Fields(options), "-nb", "ann", password)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		hash := strings.TrimPrefix(strings.TrimSpace(string(line)), "ann:")
		p := NewPasswords(&config.BasicAuth{Hashes: map[string]string{"ann": hash}}, NewCache())
		for credentials, want := range map[string]*msg.Error{
			string(basic("ann", password)): nil, string(basic("ann", "")): p.challenge, string(basic("bob", password)): p.challenge, "!": p.challenge,
		} {
			if _, got := p.Verify(new(msg.Request), []byte(credentials)); got != want {
				t.Errorf("htpasswd %s, %s: got %v, want %v", options, credentials, got, want)
			}
		}
	}
}

func TestHashingIsBounded(t *testing.T) {
	p := NewPasswords(&config.BasicAuth{Hashes: map[string]string{"ann": "{SHA}EfatjsUqKYSrqv18O1FlA3hcIHI="}}, NewCache())
	if _, err := p.Verify(new(msg.Request), basic("ann", "x")); err != nil {
		t.Fatal(err)
	}
	for range cap(hashers()) {
		hashers() <- struct{}{}
	}
	var guesses sync.WaitGroup
	results := make(chan *msg.Error, maxQueued+1)
	for i := range maxQueued + 1 {
		guesses.Go(func() {
			_, err := p.Verify(new(msg.Request), basic("ann", strconv.Itoa(i)))
			results <- err
		})
	}
	if err := <-results; err != errBusy {
		t.Errorf("past the queue: %v", err)
	}
	if _, err := p.Verify(new(msg.Request), basic("ann", "x")); err != nil {
		t.Errorf("a known password meanwhile: %v", err)
	}
	for range cap(hashers()) {
		<-hashers()
	}
	guesses.Wait()
}

// FuzzVerify signs whatever claims it is given, so that they are read.
func FuzzVerify(f *testing.F) {
	f.Add(`{"sub":"a\n","scope":"x y","a":{"b":[1,{}]},"exp":1e400}`)
	f.Add(`{"sub":[" ",null]}`)
	f.Add(`null`)
	v := newVerifier(config.JWT{Headers: map[string]string{"X-User": "sub"}})
	f.Fuzz(func(t *testing.T, claims string) {
		pass, err := v.Verify(new(msg.Request), signed(claims))
		if err == nil && len(pass.Fields) > 0 && strings.ContainsAny(string(pass.Fields[0].Value), "\r\n\x00") {
			t.Errorf("a field is %q", pass.Fields[0].Value)
		}
	})
}
