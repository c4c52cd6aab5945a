package pemfile

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// newChain returns a leaf, its two issuers and its key.
func newChain() (ders [][]byte, key *ecdsa.PrivateKey) {
	var issuer *x509.Certificate
	for _, name := range []string{"root", "intermediate", "leaf"} {
		template, signer := &x509.Certificate{Subject: pkix.Name{CommonName: name}}, key
		if key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)); issuer == nil {
			issuer, signer = template, key
		}
		ders = slices.Insert(ders, 0, must(x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), signer)))
		issuer = template
	}
	return ders, key
}

var (
	ders, leafKey      = newChain()
	leaf, middle, root = encode("CERTIFICATE", ders[0]), encode("CERTIFICATE", ders[1]), encode("CERTIFICATE", ders[2])
	key                = encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(leafKey)))
	whole              = leaf + middle + root + key
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":             whole,
		"CRLF":              strings.ReplaceAll(whole, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(whole, "\n", "\r"),
		"a BOM on each":     strings.ReplaceAll(whole, begin, "\uFEFF"+begin),
		"UTF-16":            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(whole)),
		"no final newlines": strings.ReplaceAll(strings.TrimSpace(whole), "\n"+begin, begin),
		"indented":          strings.ReplaceAll(whole, "\n", " \n\t"),
		"with remarks":      "Bag Attributes\n  caf\xe9\n" + whole,
		"out of order":      key + root + leaf + middle,
		"leaf twice":        leaf + whole,
		"openssl ecparam":   encode("EC PARAMETERS", []byte{6}) + encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(leafKey))) + leaf + middle + root,
	} {
		file := File{"f", []byte(text)}
		if pair, err := Pair(file, file); err != nil || !slices.EqualFunc(pair.Certificate, ders, bytes.Equal) {
			t.Errorf("%s: the chain differs, or %v", name, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, tt := range []struct{ cert, key, want string }{
		{key, leaf, `c holds no PEM certificate; it starts with a block of type "PRIVATE KEY"`},
		{leaf, "", "k holds no PEM private key"},
		{string(ders[0]), key, "looks like DER"},
		{middle, key, "the key in k does not go with a certificate in c"},
		{leaf + middle[:100], key, "c has a PEM block that is cut short"},
		{leaf + encode("CERTIFICATE", []byte("x")), key, "c: certificate 2: "},
		{leaf, encode("ENCRYPTED PRIVATE KEY", []byte("x")), "passphrase"},
		{leaf, strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1), "passphrase"},
		{leaf, encode("OPENSSH PRIVATE KEY", []byte("x")), "no RSA, ECDSA or Ed25519 key"},
	} {
		if _, err := Pair(File{"c", []byte(tt.cert)}, File{"k", []byte(tt.key)}); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}

func FuzzPair(f *testing.F) {
	f.Add([]byte(whole))
	f.Fuzz(func(t *testing.T, data []byte) {
		file := File{"f", data}
		if pair, err := Pair(file, file); err == nil && !bytes.Equal(pair.Certificate[0], pair.Leaf.Raw) {
			t.Error("the chain does not start with the leaf")
		}
	})
}
