package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edgego/internal/testrig"
)

const (
	acmeHost = "www.example.test"
	macKey   = "YSBrZXkgdGhhdCBpcyBmb3IgdGhlc2UgdGVzdHMgYWxvbmU"
)

// Pebble issues certificates that last so many seconds, to accounts with a binding.
const pebbleConfig = `{"pebble": {
  "listenAddress": %q, "managementListenAddress": %q, "certificate": "pair.pem", "privateKey": "pair.pem",
  "httpPort": %s, "tlsPort": %s, "certificateValidityPeriod": %d,
  "externalAccountBindingRequired": true, "externalAccountMACKeys": {"tests": %q}}}`

const acmeSite = `acme:
  {directory: "https://%s/dir", ca: %s, email: ops@example.test, challenges: %s, eab: {key_id: tests, mac_key: %s}}
sites: {hosts: %s, listen: ["http://%s", "https://%s"], tls: auto, routes: {proxy: $ORIGIN}}
`

// pebble is a CA on loopback, for which every name leads to 127.0.0.1.
type pebble struct {
	*testrig.Process
	addr  string
	roots *x509.CertPool
}

func startPebble(t *testing.T, plainAddr, secureAddr string, lifetime int) pebble {
	dir, free := t.TempDir(), func() string { return surely(testrig.FreeAddr()) }
	serve := func(cmd *exec.Cmd, addr string) *testrig.Process {
		p, err := testrig.Serve(cmd, dir, addr)
		check(t, err)
		t.Cleanup(p.Stop)
		return p
	}
	// This server goes on without UDP if its port is taken, so it gets one that no client's socket can have.
	dns, control := surely(testrig.FreeNodeAddr()), free()
	serve(exec.Command(tool(t, "pebble-challtestsrv"),
		"-dns01="+dns, "-management="+control, "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01="), dns)

	ca, management := pebble{addr: free(), roots: x509.NewCertPool()}, free()
	_, plainPort, _ := net.SplitHostPort(plainAddr)
	_, securePort, _ := net.SplitHostPort(secureAddr)
	check(t, os.WriteFile(filepath.Join(dir, "pair.pem"), []byte(identity().pem), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "pebble.json"), fmt.Appendf(nil, pebbleConfig, ca.addr, management, plainPort, securePort, lifetime, macKey), 0o600))
	cmd := exec.Command(tool(t, "pebble"), "-config=pebble.json", "-dnsserver="+dns)
	cmd.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	ca.Process = serve(cmd, ca.addr)

	client := &http.Client{Timeout: patience, Transport: h1s.transport()}
	defer client.CloseIdleConnections()
	if !eventually(func() bool {
		resp, err := client.Get("https://" + management + "/roots/0")
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		root, _ := io.ReadAll(resp.Body)
		return ca.roots.AppendCertsFromPEM(root)
	}) {
		t.Fatalf("Pebble shows no root:\n%s", ca.Output())
	}
	return ca
}

func TestCertificateIsIssuedAndRenewedByPebble(t *testing.T) {
	t.Parallel()
	for _, challenge := range []string{"http-01", "tls-alpn-01"} {
		t.Run(challenge, func(t *testing.T) {
			t.Parallel()
			plain, secure := surely(testrig.FreeAddr()), surely(testrig.FreeAddr())
			ca := startPebble(t, plain, secure, 9)
			site := fmt.Sprintf(acmeSite, ca.addr, identityFile, challenge, macKey, acmeHost, plain, secure)
			e := configure(t, "auto", site, func(http.ResponseWriter, *http.Request) {})
			wantContains(t, e.command(t, "check"), "is valid")
			if strings.Contains(ca.Output(), "GET /dir") {
				t.Error("check called the CA")
			}
			e.run(t)

			// The test may be held up for longer than a certificate lasts, so it leaves dates aside.
			served := func() *x509.Certificate {
				conn, err := tls.Dial("tcp", secure, &tls.Config{ServerName: acmeHost, InsecureSkipVerify: true})
				if err != nil {
					return nil
				}
				defer conn.Close()
				chain, intermediates := conn.ConnectionState().PeerCertificates, x509.NewCertPool()
				intermediates.AddCert(chain[1])
				_, err = chain[0].Verify(x509.VerifyOptions{DNSName: acmeHost, Roots: ca.roots, Intermediates: intermediates, CurrentTime: chain[0].NotAfter})
				check(t, err)
				return chain[0]
			}
			var first, second *x509.Certificate
			if !eventually(func() bool { first = served(); return first != nil }) {
				t.Fatalf("no certificate; Pebble says:\n%s", ca.Output())
			}
			if e.reload(t); served() == nil {
				t.Error("a reload lost the certificate")
			}
			if !eventually(func() bool { second = served(); return second != nil && !second.Equal(first) }) {
				t.Fatalf("no renewal; Pebble says:\n%s", ca.Output())
			}
			if c := e.status(t).Certificates; len(c) != 1 || c[0].Name != acmeHost || c[0].Expires.Before(second.NotAfter) {
				t.Errorf("the status has %+v", c)
			}

			ca.Stop()
			e.stop(t)
			if newEdge(t, e.dir, "auto").run(t); served() == nil {
				t.Error("no certificate after a restart without the CA")
			}
		})
	}
}

func TestSilentCAHoldsNothingUp(t *testing.T) {
	t.Parallel()
	ca, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { ca.Close() })
	site := fmt.Sprintf(acmeSite, ca.Addr(), identityFile, "http-01", macKey, acmeHost, "127.0.0.1:0", "127.0.0.1:0")
	e := configure(t, "auto", site, func(http.ResponseWriter, *http.Request) {}).run(t)
	e.await(t, "stderr.log", "asking for a certificate")
	e.reload(t)
	wantContains(t, e.command(t, "status", "--admin", e.adminURL), acmeHost+" (auto): not issued yet")
}

// command runs another edgego on the server's configuration.
func (e *edge) command(t *testing.T, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "edgego", args...)
	cmd.Dir, cmd.Env = e.dir, e.cmd.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}
