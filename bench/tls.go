//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Every connection uses TLS 1.3 with these, as OpenSSL names them.
const (
	cipherSuite = "TLS_AES_128_GCM_SHA256"
	keyExchange = "X25519"
)

// A certificate is the self-signed ECDSA P-256 identity of every server.
type certificate struct {
	file, keyFile string
	roots         *x509.CertPool
}

func newCertificate(dir string) (certificate, error) {
	// HAProxy looks for the key under this name.
	c := certificate{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "cert.pem.key"), x509.NewCertPool()}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: host},
		DNSNames:    []string{host},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, // wrk sends the address as the name.
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 3, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return c, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	c.roots.AppendCertsFromPEM(certPEM)
	return c, errors.Join(err, os.WriteFile(c.file, certPEM, 0o600),
		os.WriteFile(c.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}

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
			case suite != cipherSuite:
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
Ciphersuites = ` + cipherSuite + `
Groups = ` + keyExchange + "\n"
