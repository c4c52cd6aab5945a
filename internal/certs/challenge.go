package certs

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"
)

const challengeProtocol = acmez.ACMETLS1Protocol

// KeyAuthorization returns the answer to an HTTP-01 challenge that is under way.
func KeyAuthorization(host, token string) (answer string, ok bool) {
	c, ok := certmagic.GetACMEChallenge(unbracket(host))
	if !ok || c.Type != acme.ChallengeTypeHTTP01 || c.Token != token {
		return "", false
	}
	return c.KeyAuthorization, true
}

func isChallenge(hello *tls.ClientHelloInfo) bool {
	return len(hello.SupportedProtos) == 1 && hello.SupportedProtos[0] == challengeProtocol
}

// answerChallenge returns the handshake that answers a TLS-ALPN-01 challenge.
func answerChallenge(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c, ok := certmagic.GetACMEChallenge(strings.ToLower(hello.ServerName))
	if !ok || c.Type != acme.ChallengeTypeTLSALPN01 {
		return nil, fmt.Errorf("no ACME challenge is under way for %q", hello.ServerName)
	}
	cert, err := acmez.TLSALPN01ChallengeCert(c.Challenge)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*cert}, NextProtos: []string{challengeProtocol},
		CipherSuites: Suites, SessionTicketsDisabled: true,
	}, nil
}
