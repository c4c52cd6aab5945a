//go:build linux

package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	tokenKeyFile  = "token-key.pem"
	tokenAudience = "api"
	// gatewayRate is a limit that is checked for each request, and never reached.
	gatewayRate = 1_000_000
)

// A tokenSet is an RS256 token for each URL of the rotation, and their public key in PEM.
type tokenSet struct {
	key    string
	signed [urls]string
}

var tokens = sync.OnceValue(func() *tokenSet {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	set := &tokenSet{key: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))}))}
	for i := range set.signed {
		claims := jwt.MapClaims{"sub": fmt.Sprint("user", i), "aud": tokenAudience, "exp": time.Now().Add(24 * time.Hour).Unix()}
		set.signed[i] = must(jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key))
	}
	return set
})

// must is for what cannot fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const haproxyLimits = `	log stdout format raw local0
	option httplog
	stick-table type ip size 100k expire 10s store http_req_rate(1s)
	http-request track-sc0 src
	http-request deny deny_status 429 if { sc_http_req_rate(0) gt %d }
	http-request set-var(txn.token) http_auth_bearer
	http-request set-var(txn.now) date()
`

const haproxyVerifies = `	http-request deny deny_status 401 unless { var(txn.token),jwt_verify("RS256",%q) -m int 1 }
	http-request deny deny_status 401 unless { var(txn.token),jwt_payload_query('$.aud') -m str %s }
	http-request set-var(txn.end) var(txn.token),jwt_payload_query('$.exp','int')
	http-request deny deny_status 401 unless { var(txn.end),sub(txn.now) -m int gt 0 }
`

// A remembered token is known by its digest, with the time of its end.
const (
	haproxyRecalls = `	http-request track-sc1 var(txn.token),sha2(256) table tokens
	http-request allow if { sc_get_gpt0(1),sub(txn.now) -m int gt 0 }
`
	haproxyRemembers = `	http-request sc-set-gpt0(1) var(txn.end)
backend tokens
	stick-table type binary len 32 size 100k expire 1h store gpt0
`
)

func haproxyGateway(remembers bool) string {
	return fmt.Sprintf(haproxyLimits, gatewayRate) + pick(remembers, haproxyRecalls, "") +
		fmt.Sprintf(haproxyVerifies, tokenKeyFile, tokenAudience) + pick(remembers, haproxyRemembers, "")
}
