package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"edgego/internal/balance"
)

// zone is a DNS server on loopback. Without records it fails.
type zone struct {
	addr    string
	records atomic.Pointer[[]dns.RR]
}

func startZone(t *testing.T, lines ...string) *zone {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	z := &zone{addr: conn.LocalAddr().String()}
	z.set(lines...)
	go func() { _ = dns.ActivateAndServe(nil, conn, z) }()
	return z
}

func (z *zone) set(lines ...string) {
	var records []dns.RR
	for _, line := range lines {
		records = append(records, surely(dns.NewRR(line)))
	}
	z.records.Store(&records)
}

func (z *zone) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply, records, q := new(dns.Msg).SetRcode(query, dns.RcodeNameError), *z.records.Load(), query.Question[0]
	if reply.Authoritative = true; records == nil {
		reply.Rcode = dns.RcodeServerFailure
	}
	for _, r := range records {
		if r.Header().Name != q.Name {
			continue
		} else if reply.Rcode = dns.RcodeSuccess; r.Header().Rrtype == q.Qtype {
			reply.Answer = append(reply.Answer, r)
		}
	}
	_ = w.WriteMsg(reply) // a lost reply shows in the test
}

func portOf(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }

func TestSRVRecords(t *testing.T) {
	t.Parallel()
	const target = "node.test. A 127.0.0.1"
	srv := func(priority, weight int, name string) string {
		return fmt.Sprintf("_http._tcp.app.test. SRV %d %d %d node.test.", priority, weight, portOf(startNamed(t, name).Server))
	}
	a, b, spare := srv(10, 3, "a"), srv(10, 1, "b"), srv(20, 0, "spare")
	z := startZone(t, target, a, b, spare)
	e := setup{"auto", h1, h1}.runPool(t, "servers: {url: 'http://_http._tcp.app.test', resolve: srv}, dns: {servers: '%s', every: 20ms}, connect_timeout: 1m", z.addr)
	e.wantShares(t, map[string]int{"a": 6, "b": 2}) // the first request waits for the lookup

	// While DNS fails the servers stay, also through a reload.
	z.set()
	e.awaitPool(t, "p", func(p balance.Status) bool { return p.LookupFailure != "" })
	e.reload(t)
	e.wantShares(t, map[string]int{"a": 6, "b": 2})

	z.set(target, spare)
	e.awaitUp(t, "+")
	e.wantShares(t, map[string]int{"spare": 2})

	z.set(target)
	e.awaitUp(t, "")
	_, _, err := e.get("/")
	wantContains(t, fmt.Sprint(err), "503")
}

func TestAddressRecords(t *testing.T) {
	needLinux(t)
	t.Parallel()
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, r.Host, " ", r.TLS.ServerName)
	}))
	setup{origin: h1s}.startOrigin(t, origin)
	port := portOf(origin)
	z := startZone(t, "app.test. A 127.0.0.1")
	e := newEdge(t, t.TempDir(), "auto")
	e.write(t, "edgego.yaml", fmt.Sprintf(`
pools:
  p:
    servers: {url: 'https://app.test:%d', resolve: addresses}
    dns: {servers: '%s', every: 20ms}
    tls: {insecure_skip_verify: true}
    connect_timeout: 1m
sites: {listen: '127.0.0.1:0', routes: {proxy: p, host: origin, cache: true}}`, port, z.addr))
	e.run(t)
	ask := func() {
		if _, body, err := e.get("/"); string(body) != fmt.Sprintf("app.test:%d app.test", port) {
			t.Fatalf("got %q, want the name as Host and for TLS: %v", body, err)
		}
	}
	ask()

	// Nothing is sent to these addresses, since the object stays cached.
	z.set("app.test. A 127.0.0.2", "app.test. AAAA ::1")
	want := []string{fmt.Sprint("https://127.0.0.2:", port), fmt.Sprint("https://[::1]:", port)}
	e.awaitPool(t, "p", func(p balance.Status) bool {
		return slices.EqualFunc(p.Servers, want, func(s balance.ServerStatus, url string) bool { return s.URL == url })
	})
	ask()
}
