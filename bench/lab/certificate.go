// Package lab has what the benchmarks share: the accounting of processes, and a certificate.
package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Every connection uses TLS 1.3 with these, as OpenSSL names them.
const (
	CipherSuite = "TLS_AES_128_GCM_SHA256"
	KeyExchange = "X25519"
)

// A Certificate is the self-signed ECDSA P-256 identity of every server.
type Certificate struct {
	File, KeyFile string
	Roots         *x509.CertPool
}

// NewCertificate makes one for a host and for 127.0.0.1, with its files in dir.
func NewCertificate(dir, host string) (Certificate, error) {
	// HAProxy looks for the key under this name.
	c := Certificate{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "cert.pem.key"), x509.NewCertPool()}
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
	c.Roots.AppendCertsFromPEM(certPEM)
	return c, errors.Join(err, os.WriteFile(c.File, certPEM, 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
