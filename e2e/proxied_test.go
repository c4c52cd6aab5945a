package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pires/go-proxyproto"
)

func tellForwarding(w http.ResponseWriter, r *http.Request) {
	n, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprintf(w, "%s %s %s %d", r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Forwarded-Proto"), r.Host, n)
}

func TestProxyProtocol(t *testing.T) {
	const balanced = proxied + "trusted_proxies: 127.0.0.1\nproxy_protocol: true\n"
	eachSetupWhere(t, func(s setup) bool { return s.client != h3 }, func(t *testing.T, s setup) {
		e := s.configure(t, balanced, tellForwarding).run(t)
		for version := range byte(2) {
			transport := &http.Transport{Protocols: s.client.only(), TLSClientConfig: identity().client(s.client)}
			transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				if err == nil {
					_, err = proxyproto.HeaderProxyFromAddrs(version+1, &net.TCPAddr{IP: net.IP{192, 0, 2, 1}, Port: 4000}, conn.RemoteAddr()).WriteTo(conn)
				}
				return conn, err
			}
			for _, size := range []int{0, 300_000} {
				req := surely(http.NewRequest("POST", e.url("/"), strings.NewReader(strings.Repeat("x", size))))
				req.Header.Set("X-Forwarded-For", "203.0.113.7") // which is the client's own word
				resp, err := transport.RoundTrip(req)            //nolint:bodyclose // describe closes it
				check(t, err)
				got := describe(resp.Header, resp.Body, &resp.Trailer)
				if wantContains(t, got, fmt.Sprintf("=192.0.2.1 %s %s %d\n", s.client.scheme(), e.addr, size)); strings.Contains(got, "Alt-Svc") {
					t.Errorf("HTTP/3 is advertised:\n%s", got)
				}
			}
			transport.CloseIdleConnections()
		}
	})
}

func TestProxyHeaderIsRequiredAndReserved(t *testing.T) {
	const header, request = "PROXY TCP4 192.0.2.1 10.0.0.1 4000 80\r\n", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	eachEngine(t, func(t *testing.T, engine string) {
		e := configure(t, engine, proxied+"proxy_protocol: true\ntrusted_proxies: 127.0.0.1", tellForwarding).run(t)
		answers := func(text, pattern string) {
			c := e.dialRaw(t)
			defer c.Close()
			c.send(t, text)
			c.expect(t, pattern)
		}
		change := func(old, next string) {
			e.write(t, "edgego.yaml", strings.Replace(e.read("edgego.yaml"), old, next, 1))
			e.reload(t)
		}
		answers(header+request+request, `192.0.2.1 http a 0.*192.0.2.1 http a 0`)
		answers(request, `^HTTP/1.1 400 .*\(proxy_protocol\)`)
		change("trusted_proxies: 127.0.0.1", "trusted_proxies: 10.0.0.1")
		answers(header+request, `^HTTP/1.1 400 `)
		answers(request, `127.0.0.1 http a 0`)
		change("trusted_proxies: 10.0.0.1", "trusted_proxies: 127.0.0.1\nlimits: {head_timeout: 50ms}")
		answers(header[:20], `\(limits.head_timeout\)`)
	})
}

func TestProxyThatEndsTLS(t *testing.T) {
	t.Parallel()
	const both = "listen: ['http://127.0.0.1:0', 'https://127.0.0.1:0'], redirect_port: 443, routes: {proxy: $ORIGIN}"
	e := configure(t, "auto", `trusted_proxies: 127.0.0.1
sites:
- {hosts: open, tls: {cert: identity.pem}, `+both+`}
- {hosts: guarded, tls: {cert: identity.pem, client_ca: identity.pem}, `+both+`}
`, tellForwarding).run(t)
	for fields, want := range map[string]string{
		"Host: open\r\nX-Forwarded-Proto: http":      `^HTTP/1.1 301 .*Location: https://open/`,
		"Host: open:443\r\nX-Forwarded-Proto: https": `^HTTP/1.1 200 .* https open 0`,
		"Host: guarded\r\nX-Forwarded-Proto: https":  `^HTTP/1.1 403 .*client certificate`,
	} {
		c := e.dial(t)
		c.send(t, "GET / HTTP/1.1\r\n"+fields+"\r\n\r\n")
		c.expect(t, want)
	}
}
