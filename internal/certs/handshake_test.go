package certs

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestNameChoosesCertificate(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"exact", "wild", "deep", "other-ip", "ip", "any"} {
		r.writePair(name, issue(testCA, name))
	}
	expect := func(want map[string]string) {
		t.Helper()
		for host, name := range want {
			if got := r.handshake(asking(host)).name(); got != name {
				t.Errorf("%q got %s, want %s", host, got, name)
			}
		}
	}
	sites := []string{"hosts: a.example, tls: {cert: exact}", "hosts: '*.example', tls: {cert: wild}", "hosts: '*.b.example', tls: {cert: deep}"}
	r.configure(sites...)
	expect(map[string]string{
		"a.example": "exact", "A.Example": "exact", "b.example": "wild", "x.a.example": "wild", "x.y.b.example": "deep",
		"example": "exact", "": "exact",
	})
	sites = append(sites, "hosts: 192.0.2.1, tls: {cert: other-ip}")
	r.configure(sites...)
	expect(map[string]string{"": "other-ip"})
	r.configure(append(sites, "tls: {cert: any}", "hosts: 127.0.0.1, tls: {cert: ip}")...)
	expect(map[string]string{"": "ip", "unknown": "any", "a.example": "exact"})
	if r.logs(`not valid for one of its site's hosts`) == 0 {
		t.Error("no warning that the certificates are for other names")
	}
}

func TestVersionsSuitesAndProtocols(t *testing.T) {
	r := newRig(t)
	r.configure("hosts: a, tls: internal", "hosts: modern, tls: {issuer: internal, min_version: 1.3}")
	for _, tt := range []struct {
		host    string
		version uint16
		suite   uint16
		ok      bool
	}{
		{"a", tls.VersionTLS13, 0, true},
		{"a", tls.VersionTLS12, tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, true},
		{"a", tls.VersionTLS12, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, false},
		{"a", tls.VersionTLS11, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, false},
		{"modern", tls.VersionTLS13, 0, true},
		{"modern", tls.VersionTLS12, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, false},
	} {
		client := asking(tt.host)
		client.MinVersion, client.MaxVersion, client.CipherSuites = tt.version, tt.version, []uint16{tt.suite}
		if o := r.handshake(client); (o.err == nil) != tt.ok {
			t.Errorf("%+v: error %v", tt, o.err)
		}
	}
	for offer, want := range map[string]string{"http/1.1,h2": "h2", "http/1.1": "http/1.1", "h3": "", challengeProtocol: ""} {
		client := asking("a")
		client.NextProtos = strings.Split(offer, ",")
		if o := r.handshake(client); o.NegotiatedProtocol != want || (o.err == nil) != (want != "") {
			t.Errorf("offering %s gives %q, %v", offer, o.NegotiatedProtocol, o.err)
		}
	}
	if c, _, _ := r.set.Selector(listener).Select(&tls.ClientHelloInfo{}, true); !slices.Equal(c.NextProtos, []string{"h3"}) {
		t.Errorf("QUIC offers %v", c.NextProtos)
	}
}

// oneSession offers the last ticket that it got to whatever host is asked.
type oneSession struct{ last *tls.ClientSessionState }

func (s *oneSession) Get(string) (*tls.ClientSessionState, bool) { return s.last, s.last != nil }
func (s *oneSession) Put(_ string, cs *tls.ClientSessionState)   { s.last = cs }

func TestResumption(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			r := newRig(t)
			r.writePair("pair", issue(testCA, "a"))
			r.write("ca", chainPEM(testCA))
			sites := []string{"hosts: a, tls: {cert: pair}", "hosts: b, tls: {cert: pair, client_ca: ca, client_auth: optional}"}
			r.configure(sites...)
			sessions := new(oneSession)
			expect := func(host, when string, resumed bool) {
				t.Helper()
				client := asking(host)
				client.MaxVersion, client.ClientSessionCache = version, sessions
				if o := r.handshake(client); o.err != nil || o.DidResume != resumed {
					t.Errorf("%s: resumed %v, error %v", when, o.DidResume, o.err)
				}
			}
			expect("a", "at first", false)
			expect("a", "with a ticket", true)
			r.configure(sites...)
			expect("a", "after a reload", true)
			for range ticketKeys - 1 {
				r.tickets.rotate()
			}
			expect("a", "under the oldest key", true)
			for range ticketKeys {
				r.tickets.rotate()
			}
			expect("a", "under a forgotten key", false)
			expect("b", "under another policy", false)
			expect("b", "under that policy again", true)
			r.write("ca", chainPEM(testCA), chainPEM(newCA("second")))
			r.configure(sites...)
			expect("b", "after the CAs have changed", false)
		})
	}
}

func FuzzTicket(f *testing.F) {
	tickets := newTickets()
	f.Add([]byte("\x00\x00\x00\x01"))
	f.Add([]byte("\x00\x00\x00\x01" + strings.Repeat("x", 100)))
	f.Add([]byte("\xff"))
	f.Fuzz(func(t *testing.T, ticket []byte) {
		if tickets.open(ticket, nil) != nil {
			t.Error("a made-up ticket was opened")
		}
	})
}

func TestClientCertificates(t *testing.T) {
	r := newRig(t)
	other := newCA("other CA")
	r.write("ca", chainPEM(testCA))
	r.write("copy", []byte("\uFEFF"), chainPEM(testCA))
	r.write("other", chainPEM(other))
	r.configure("hosts: open, tls: internal",
		"hosts: required, tls: {issuer: internal, client_ca: ca}",
		"hosts: same, tls: {issuer: internal, client_ca: copy}",
		"hosts: optional, tls: {issuer: internal, client_ca: ca, client_auth: optional}",
		"hosts: other, tls: {issuer: internal, client_ca: other}")
	clients := map[string]*tls.Certificate{"none": {}, "good": issue(testCA, "good"), "foreign": issue(other, "foreign")}
	policies := map[string]string{}
	for pair, want := range map[[2]string]string{
		{"open", "good"}: "anonymous", {"required", "good"}: "verified", {"same", "good"}: "verified",
		{"required", "none"}: "refused", {"required", "foreign"}: "refused", {"other", "foreign"}: "verified",
		{"optional", "good"}: "verified", {"optional", "none"}: "anonymous", {"optional", "foreign"}: "refused",
	} {
		client := asking(pair[0])
		client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return clients[pair[1]], nil }
		o, got := r.handshake(client), "anonymous"
		if policies[pair[0]] = o.policy; o.err != nil {
			got = "refused"
		} else if len(o.server.VerifiedChains) > 0 {
			got = "verified"
		}
		if got != want {
			t.Errorf("%v: %s, want %s", pair, got, want)
		}
	}
	if p := policies; p["open"] != "" || p["required"] != p["same"] || p["required"] == p["optional"] || p["required"] == p["other"] {
		t.Errorf("the policies are %q", p)
	}
}

func TestSelectDoesNotAllocate(t *testing.T) {
	r := newRig(t)
	r.configure("hosts: '*.example.com', tls: internal")
	selector, hello := r.set.Selector(listener), &tls.ClientHelloInfo{ServerName: "www.example.com"}
	if n := testing.AllocsPerRun(100, func() {
		c, _, _ := selector.Select(hello, false)
		must(c.GetCertificate(hello))
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestTestsCallOnlyLoopback(t *testing.T) {
	for url, allowed := range map[string]bool{"https://ca.example/dir": false, "http://192.0.2.1": false, "https://127.0.0.1:1/dir": true} {
		if _, err := proxyFor(must(http.NewRequest("GET", url, nil))); (err == nil) != allowed {
			t.Errorf("%s: error %v", url, err)
		}
	}
}

// BenchmarkHandshake counts the client's work too.
func BenchmarkHandshake(b *testing.B) {
	r := newRig(b)
	r.configure("hosts: a, tls: internal")
	for name, sessions := range map[string]tls.ClientSessionCache{"full": nil, "resumed": new(oneSession)} {
		b.Run(name, func(b *testing.B) {
			client := asking("a")
			client.ClientSessionCache, client.CurvePreferences = sessions, []tls.CurveID{tls.X25519}
			for b.Loop() {
				check(r.handshake(client).err)
			}
		})
	}
}
