package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"
)

const (
	firstOCSPRetry = time.Second
	longestOCSPGap = time.Hour // also how long a response without a next update holds
	clockSkew      = 5 * time.Minute
	maxOCSPSize    = 32 << 10 // a staple goes out with every full handshake
)

var (
	ocspClient = &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{Proxy: proxyFor, DisableKeepAlives: true}}
	errRevoked = errors.New("its CA has revoked it")
)

// keepStapled keeps a good OCSP response on each version until ctx ends. While the
// responder fails, the last one serves for as long as it holds.
func (c *certificate) keepStapled(ctx context.Context) {
	var due <-chan time.Time
	retry := firstOCSPRetry
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.replaced:
			retry = firstOCSPRetry
		case <-due:
		}
		v := c.current.Load()
		if due = nil; len(v.plain.Leaf.OCSPServer) == 0 {
			continue
		}
		// The swaps fail if the certificate has been replaced in the meantime.
		switch next, err := staple(ctx, v.plain); {
		case ctx.Err() != nil:
		case err == nil:
			c.current.CompareAndSwap(v, next)
			due, retry = time.After(min(max(time.Until(next.expiry)/2, firstOCSPRetry), longestOCSPGap)), firstOCSPRetry
		case errors.Is(err, errRevoked):
			c.current.CompareAndSwap(v, &version{plain: v.plain})
			c.log.Error("the certificate must be replaced", "cause", err)
			due = time.After(longestOCSPGap)
		default:
			c.log.Warn("no OCSP response to staple", "cause", err, "retry_in", retry)
			due, retry = time.After(retry), min(4*retry, longestOCSPGap)
		}
	}
}

// staple returns pair with its responder's word that it is good.
func staple(ctx context.Context, pair *tls.Certificate) (*version, error) {
	if len(pair.Certificate) < 2 {
		return nil, errors.New("the certificate's file lacks that of its issuer")
	}
	issuer, err := x509.ParseCertificate(pair.Certificate[1])
	if err != nil {
		return nil, err
	}
	stapled := *pair
	if stapled.OCSPStaple, err = askResponder(ctx, pair.Leaf, issuer); err != nil {
		return nil, err
	}
	expiry, err := judgeResponse(stapled.OCSPStaple, pair.Leaf, issuer)
	return &version{pair, &stapled, expiry}, err
}

func askResponder(ctx context.Context, leaf, issuer *x509.Certificate) ([]byte, error) {
	question, err := ocsp.CreateRequest(leaf, issuer, nil)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, leaf.OCSPServer[0], bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/ocsp-request")
	resp, err := ocspClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", req.URL, resp.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxOCSPSize))
}

// judgeResponse returns until when a response vouches for leaf.
func judgeResponse(der []byte, leaf, issuer *x509.Certificate) (expiry time.Time, err error) {
	r, err := ocsp.ParseResponseForCert(der, leaf, issuer)
	if err != nil {
		return expiry, err
	}
	if expiry = r.NextUpdate; expiry.IsZero() {
		expiry = r.ThisUpdate.Add(longestOCSPGap)
	}
	// Parsing has checked only that the issuer signed a delegate's certificate.
	if delegate := r.Certificate; delegate != nil && !delegate.Equal(issuer) {
		if !slices.Contains(delegate.ExtKeyUsage, x509.ExtKeyUsageOCSPSigning) || checkDates(delegate) != nil {
			return expiry, errors.New("the response's signer may not speak for the CA")
		}
		if delegate.NotAfter.Before(expiry) {
			expiry = delegate.NotAfter
		}
	}
	switch {
	case r.Status == ocsp.Revoked:
		err = errRevoked
	case r.Status != ocsp.Good:
		err = errors.New("the responder does not know the certificate")
	case time.Until(r.ThisUpdate) > clockSkew || time.Until(expiry) <= 0:
		err = fmt.Errorf("the response holds from %s to %s, which is not now", r.ThisUpdate, expiry)
	}
	return expiry, err
}
