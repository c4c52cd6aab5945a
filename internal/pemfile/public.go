package pemfile

import (
	"crypto"
	"crypto/x509"
	"fmt"
)

// PublicKeys returns those in f, bare or in certificates. There is at least one.
func (f File) PublicKeys() (keys []crypto.PublicKey, err error) {
	blocks, err := f.blocks()
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		var key crypto.PublicKey
		switch block.Type {
		case "PUBLIC KEY":
			key, err = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			key, err = x509.ParsePKCS1PublicKey(block.Bytes)
		case "CERTIFICATE":
			var cert *x509.Certificate
			if cert, err = x509.ParseCertificate(block.Bytes); err == nil {
				key = cert.PublicKey
			}
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: key %d: %w", f.Name, len(keys)+1, err)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, f.lacks("public key", blocks)
	}
	return keys, nil
}
