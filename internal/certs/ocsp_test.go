package certs

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ocsp"
)

func respond(signer *tls.Certificate, r ocsp.Response) []byte {
	if signer != testCA {
		r.Certificate = signer.Leaf
	}
	return must(ocsp.CreateResponse(testCA.Leaf, signer.Leaf, r, signer.PrivateKey.(crypto.Signer)))
}

func TestOnlyGoodCurrentResponsesAreStapled(t *testing.T) {
	leaf, now := issue(testCA, "a").Leaf, time.Now()
	delegate := must(sign(&x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageOCSPSigning}}, time.Hour, testCA))
	for name, tt := range map[string]struct {
		signer *tls.Certificate
		change func(*ocsp.Response)
		good   bool
	}{
		"good":            {testCA, func(*ocsp.Response) {}, true},
		"by a delegate":   {delegate, func(*ocsp.Response) {}, true},
		"open-ended":      {testCA, func(r *ocsp.Response) { r.NextUpdate = time.Time{} }, true},
		"open-ended, old": {testCA, func(r *ocsp.Response) { r.ThisUpdate, r.NextUpdate = now.AddDate(0, 0, -1), time.Time{} }, false},
		"by a sibling":    {issue(testCA, "b"), func(*ocsp.Response) {}, false},
		"by another CA":   {newCA("test CA"), func(*ocsp.Response) {}, false},
		"for another":     {testCA, func(r *ocsp.Response) { r.SerialNumber = big.NewInt(1) }, false},
		"revoked":         {testCA, func(r *ocsp.Response) { r.Status, r.RevokedAt = ocsp.Revoked, now }, false},
		"unknown":         {testCA, func(r *ocsp.Response) { r.Status = ocsp.Unknown }, false},
		"expired":         {testCA, func(r *ocsp.Response) { r.NextUpdate = now.Add(-time.Second) }, false},
		"from the future": {testCA, func(r *ocsp.Response) { r.ThisUpdate = now.Add(30 * time.Minute) }, false},
	} {
		r := ocsp.Response{SerialNumber: leaf.SerialNumber, ThisUpdate: now.Add(-time.Minute), NextUpdate: now.Add(time.Hour)}
		tt.change(&r)
		if _, err := judgeResponse(respond(tt.signer, r), leaf, testCA.Leaf); (err == nil) != tt.good {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func TestStapleFollowsTheResponder(t *testing.T) {
	const down = -1
	var status atomic.Int64
	reachable := make(chan struct{})
	responder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		question := must(ocsp.ParseRequest(must(io.ReadAll(req.Body))))
		select {
		case <-reachable:
		case <-req.Context().Done():
		}
		if now := time.Now(); status.Load() != down {
			_, _ = w.Write(respond(testCA, ocsp.Response{
				Status: int(status.Load()), SerialNumber: question.SerialNumber, ThisUpdate: now, NextUpdate: now.Add(3 * time.Second), RevokedAt: now,
			}))
		}
	}))
	t.Cleanup(responder.Close)
	r := newRig(t)
	r.writePair("pair", issue(testCA, "first", responder.URL))
	r.configure("tls: {cert: pair}", "hosts: off, tls: {cert: pair, ocsp: false}")
	// staple returns the response in a handshake, which must be that certificate's and current.
	staple := func(host string) *ocsp.Response {
		began, o := time.Now(), r.handshake(asking(host))
		if check(o.err); o.OCSPResponse == nil {
			return nil
		}
		resp := must(ocsp.ParseResponseForCert(o.OCSPResponse, o.PeerCertificates[0], testCA.Leaf))
		if resp.Status != ocsp.Good || resp.NextUpdate.Before(began) {
			t.Errorf("stapled %+v", resp)
		}
		return resp
	}
	if staple("") != nil {
		t.Error("a staple before the responder has answered")
	}
	close(reachable)
	var first *ocsp.Response
	eventually(t, "a staple", func() bool { first = staple(""); return first != nil })
	if staple("off") != nil {
		t.Error("a staple in spite of ocsp: false")
	}
	eventually(t, "a newer staple", func() bool { s := staple(""); return s != nil && s.NextUpdate.After(first.NextUpdate) })

	status.Store(down)
	eventually(t, "the staple to run out", func() bool { return staple("") == nil })
	status.Store(ocsp.Good)
	r.writePair("pair", issue(testCA, "second", responder.URL))
	r.awaitServing(t, "second")
	eventually(t, "the new certificate's staple", func() bool { return staple("") != nil })

	status.Store(ocsp.Revoked)
	eventually(t, "word of the revocation", func() bool { return r.logs("revoked") > 0 })
	if staple("") != nil {
		t.Error("a staple on a revoked certificate")
	}
}
