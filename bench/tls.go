//go:build linux

package main

import (
	"crypto/tls"
	"errors"
	"fmt"

	"edgego/bench/lab"
)

// tlsConfig returns the settings for the client's next connection, which fails
// unless it has the agreed parameters, and is full or resumed as intended.
func (c *client) tlsConfig() *tls.Config {
	alpn := map[protocol]string{h1TLS: "http/1.1", h2: "h2", h3: "h3"}[c.protocol]
	resumes := c.resume && c.tickets != nil
	if !resumes {
		c.tickets = tls.NewLRUClientSessionCache(1) // Like a browser, even a first visit asks for a ticket.
	}
	return &tls.Config{
		RootCAs:            c.roots,
		ServerName:         host,
		NextProtos:         []string{alpn},
		MinVersion:         tls.VersionTLS13,
		CurvePreferences:   []tls.CurveID{tls.X25519},
		ClientSessionCache: c.tickets,
		VerifyConnection: func(s tls.ConnectionState) error {
			switch suite := tls.CipherSuiteName(s.CipherSuite); {
			case suite != lab.CipherSuite:
				return fmt.Errorf("the server chose %s", suite)
			case s.NegotiatedProtocol != alpn && c.protocol != h1TLS:
				return fmt.Errorf("the server does not speak %s", alpn)
			case s.DidResume != resumes:
				return errNotResumed
			}
			return nil
		},
	}
}

var errNotResumed = errors.New("the server did not resume the TLS session")

// opensslConf holds programs that lack flags for it to the agreed parameters.
const opensslConf = `openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = agreed
[agreed]
MinProtocol = TLSv1.3
Ciphersuites = ` + lab.CipherSuite + `
Groups = ` + lab.KeyExchange + "\n"
