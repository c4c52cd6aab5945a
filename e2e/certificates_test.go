package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"edgego/internal/certs"
	"edgego/internal/testrig"
)

// visitor returns a client that names a host in its handshakes, and may show the identity.
func visitor(t *testing.T, p protocol, serverName string, identified bool) transport {
	client := p.transport()
	t.Cleanup(client.CloseIdleConnections)
	var secure *tls.Config
	switch c := client.(type) {
	case *http.Transport:
		secure = c.TLSClientConfig
	case *http3.Transport:
		secure = c.TLSClientConfig
	}
	if secure.ServerName = serverName; identified {
		secure.Certificates = []tls.Certificate{identity().Certificate}
	}
	return client
}

// visit returns a response's status, with its Location or a 200's body, or "failed".
func visit(t *testing.T, client transport, method, url, host string) string {
	req := surely(http.NewRequestWithContext(t.Context(), method, url, nil))
	req.Host = host
	req.Header.Set("Client-Cert", "claimed")
	resp, err := client.RoundTrip(req)
	if err != nil {
		return "failed"
	}
	defer resp.Body.Close()
	detail := resp.Header.Get("Location")
	if resp.StatusCode == http.StatusOK {
		detail = string(surely(io.ReadAll(resp.Body)))
	}
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", detail))
}

const guardedSites = `sites:
- {hosts: a.example, listen: '127.0.0.1:0', tls: {cert: identity.pem}, routes: {proxy: $ORIGIN}}
- hosts: '*.wild.example'
  listen: '127.0.0.1:0'
  tls: {cert: identity.pem, client_ca: identity.pem, client_auth: required}
  routes: [{proxy: $ORIGIN}, {path: /cached, proxy: $ORIGIN, cache: true}, {path: /shared, proxy: $ORIGIN, cache: {shared: true}}]
`

func TestClientCertificates(t *testing.T) {
	eachSetupWhere(t, func(s setup) bool { return s.client.secure() }, func(t *testing.T, s setup) {
		const open, guarded = "a.example", "x.wild.example"
		var fetches atomic.Int32
		e := s.configure(t, guardedSites, func(w http.ResponseWriter, r *http.Request) {
			fetches.Add(1)
			w.Header().Set("Cache-Control", "max-age=600")
			if r.URL.RawQuery == "varies" {
				w.Header().Set("Vary", "Client-Cert")
			}
			fmt.Fprint(w, r.Header.Values("Client-Cert"))
		}).run(t)
		known := "200 [:" + base64.StdEncoding.EncodeToString(identity().Leaf.Raw) + ":]"
		member := visitor(t, s.client, guarded, true)
		expect := func(client transport, host, path, want string, fetched int32) {
			t.Helper()
			if got, n := visit(t, client, "GET", "https://"+e.addr+path, host), fetches.Swap(0); got != want || n != fetched {
				t.Errorf("%s%s: %s after %d fetches, want %s after %d", host, path, got, n, want, fetched)
			}
		}
		expect(visitor(t, s.client, open, true), open, "/", "200 []", 1)
		expect(member, guarded, "/", known, 1)
		expect(member, guarded, "/cached", known, 1)
		expect(member, guarded, "/cached", known, 1)
		expect(member, guarded, "/shared", known, 1)
		expect(member, guarded, "/shared", known, 0)
		expect(visitor(t, s.client, guarded, false), guarded, "/shared", "failed", 0)
		expect(visitor(t, s.client, open, true), guarded, "/shared", "421", 0)
		expect(visitor(t, s.client, "127.0.0.1", false), guarded, "/shared", "421", 0)

		e.reload(t)
		expect(member, guarded, "/shared", known, 0)
		e.write(t, "edgego.yaml", strings.Replace(e.read("edgego.yaml"), "required", "optional", 1))
		e.reload(t)
		expect(member, guarded, "/shared", "421", 0)
		expect(visitor(t, s.client, guarded, true), guarded, "/shared?varies", known, 1)
		expect(visitor(t, s.client, guarded, false), guarded, "/shared?varies", "200 []", 1)
	})
}

func TestRedirectToHTTPS(t *testing.T) {
	t.Parallel()
	const both = "listen: ['http://127.0.0.1:0', 'https://127.0.0.1:0'], routes: {proxy: $ORIGIN}"
	e := configure(t, "auto", `sites:
- {hosts: [a, '::1'], tls: internal, `+both+`}
- {hosts: mapped, tls: internal, redirect_port: 443, `+both+`}
- {hosts: either, tls: internal, redirect_http: false, `+both+`}
- {hosts: guarded, tls: {issuer: internal, client_ca: identity.pem}, redirect_port: 443, `+both+`}
`, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Forwarded-Proto")) }).run(t)
	secure := e.status(t).Listeners[1]
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(secure, "https://"))
	const challenge = "/.well-known/acme-challenge/"
	for request, want := range map[string]string{
		"GET a:8080 /x%2Fy?z=1;2":          "301 https://a:" + port + "/x%2Fy?z=1;2",
		"HEAD [::1] //other.example":       "301 https://[::1]:" + port + "//other.example",
		"POST mapped /":                    "308 https://mapped/",
		"GET either /":                     "200 http",
		"GET unknown /":                    "421",
		"GET mapped " + challenge + "t-1":  "200 http",
		"GET mapped " + challenge + "../a": "301 https://mapped" + challenge + "../a",
		"GET guarded " + challenge + "t-1": "301 https://guarded" + challenge + "t-1",
	} {
		words := strings.Fields(request)
		if got := visit(t, visitor(t, h1, "", false), words[0], "http://"+e.addr+words[2], words[1]); got != want {
			t.Errorf("%s: %s, want %s", request, got, want)
		}
	}
	wantContains(t, output(t, "curl", "-qsSL", "--http1.0", "--noproxy", "*", "--cacert", certs.LocalRoot(e.path("state")),
		"--connect-to", "a::127.0.0.1:", strings.Replace(e.url("/"), "127.0.0.1", "a", 1)), "https")
}

func TestAdminOverTLS(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"internal", "{cert: identity.pem}"} {
		e := configure(t, "auto", "sites: {listen: '127.0.0.1:0', tls: {cert: identity.pem}, routes: {proxy: $ORIGIN}}", nil)
		addr := surely(testrig.FreeAddr())
		e.write(t, "main.yaml", fmt.Sprintf("{data_dir: state, admin: {listen: '%s', tls: %s}, include: edgego.yaml}", addr, source))
		wantContains(t, e.run(t).adminURL, "https://")
		wantContains(t, e.command(t, "reload"), "generation 2")
		wantContains(t, e.command(t, "status", "--admin", addr), "identity.pem (file): expires "+identity().Leaf.NotAfter.Format("2006-01-02"))
		wantContains(t, output(t, "curl", "-qsSk", "--noproxy", "*", e.adminURL+"/metrics"),
			fmt.Sprintf("identity.pem\"} %g\n", float64(identity().Leaf.NotAfter.Unix())))
	}
}
