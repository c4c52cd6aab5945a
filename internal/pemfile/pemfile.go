// Package pemfile reads certificates and keys from PEM files as people save and
// join them. Unlike crypto/tls it passes over nothing that is damaged, so half a
// file is never taken for a whole one.
package pemfile

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is the content of a file, and its name for errors.
type File struct {
	Name string
	Data []byte
}

const begin = "-----BEGIN"

func (f File) blocks() (blocks []*pem.Block, err error) {
	data, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), f.Data)
	// Joining files leaves their byte order marks in, and may leave line ends out.
	text := strings.NewReplacer("\uFEFF", "", "\r", "\n", begin, "\n"+begin).Replace(string(data))
	var rest []byte
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			rest = append(append(rest, line...), '\n')
		}
	}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != strings.Count(text, begin) {
		return nil, fmt.Errorf("%s has a PEM block that is cut short or damaged", f.Name)
	}
	return blocks, nil
}

// Certificates returns the certificates in f, of which there is at least one.
func (f File) Certificates() (certs []*x509.Certificate, err error) {
	blocks, err := f.blocks()
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: certificate %d: %w", f.Name, len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	if certs == nil {
		return nil, f.lacks("certificate", blocks)
	}
	return certs, nil
}

func (f File) lacks(what string, blocks []*pem.Block) error {
	const derSequence = "\x30\x82"
	hint := ""
	if len(blocks) > 0 {
		hint = fmt.Sprintf("; it starts with a block of type %q", blocks[0].Type)
	} else if bytes.HasPrefix(f.Data, []byte(derSequence)) {
		hint = "; it looks like DER or PKCS #12, which openssl can convert"
	}
	return fmt.Errorf("%s holds no PEM %s%s", f.Name, what, hint)
}

// Pool returns certs as a set to verify against.
func Pool(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

func (f File) key() (crypto.Signer, error) {
	blocks, err := f.blocks()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if i < 0 {
		return nil, f.lacks("private key", blocks)
	}
	var key any
	switch block := blocks[i]; {
	case block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "":
		err = errors.New("the key has a passphrase; remove it with openssl pkey")
	case block.Type == "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	signer, ok := key.(crypto.Signer)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	case !ok:
		return nil, fmt.Errorf("%s holds no RSA, ECDSA or Ed25519 key for TLS, but a block of type %q", f.Name, blocks[i].Type)
	}
	return signer, nil
}

// Pair returns the certificate that goes with the key, followed by its issuers
// in order, however the file has them. The two files may be the same.
func Pair(certFile, keyFile File) (*tls.Certificate, error) {
	certs, err := certFile.Certificates()
	if err != nil {
		return nil, err
	}
	key, err := keyFile.key()
	if err != nil {
		return nil, err
	}
	public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	i := slices.IndexFunc(certs, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if i < 0 {
		return nil, fmt.Errorf("the key in %s does not go with a certificate in %s", keyFile.Name, certFile.Name)
	}
	pair := &tls.Certificate{PrivateKey: key, Leaf: certs[i]}
	for len(certs) > 0 {
		last := certs[max(i, 0)]
		pair.Certificate = append(pair.Certificate, last.Raw)
		certs = slices.DeleteFunc(certs, last.Equal)
		i = slices.IndexFunc(certs, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
	}
	return pair, nil
}
