package config

import (
	"strings"
	"testing"
	"time"
)

// balancedByDefault gives a pool the defaults of balancing and resilience.
func balancedByDefault(p *Pool) *Pool {
	p.Balance, p.HashBy, p.DNS = RoundRobin, "address", DNS{Every: 5 * time.Second}
	p.Passive, p.Retries = PassiveCheck{Fails: 3, Pause: 10 * time.Second}, Retries{Times: 2, Budget: 2000}
	p.Queue = Queue{Timeout: 5 * time.Second}
	return p
}

func TestShortFormsOfAPool(t *testing.T) {
	inFolder(t, "e.yaml", `
pools:
  my api:
    servers: [{url: "http://a", weight: 2, resolve: addresses}]
    dns: {servers: ["::1", "127.0.0.1:5353"]}
    sticky: true
    health: /größe?deep=1
    passive: off
    retries: 5
    breaker: on
    max_requests: 7
sites:
  listen: 80
  routes: {proxy: my api, retries: off, mirror: "http://m", split: {to: {proxy: "http://b", share: 0.07 %}, sticky: side}}
`)
	c := mustLoad(t, "e.yaml")
	p, r := c.Pools["my api"], c.Sites[0].Routes[0]
	equal(t, p.DNS.Servers, []NameServer{"[::1]:53", "127.0.0.1:5353"})
	equal(t, p.Sticky, &Sticky{Cookie: "edgego_pool_my+api"})
	equal(t, p.Health, &HealthCheck{Path: "/gr%C3%B6%C3%9Fe?deep=1", Every: 5 * time.Second, Timeout: 3 * time.Second, Fails: 2, Passes: 2})
	equal(t, []int{p.Passive.Fails, p.Breaker.Trials, p.Queue.Size, r.Retries.Times}, []int{0, 3, 7, 0})
	equal(t, p.Retries, Retries{Times: 5, Budget: 2000, Revisits: true})
	equal(t, r.Split, &Split{To: []Share{{"http://b", c.Pools["http://b"], 7}}, Sticky: &Sticky{Cookie: "side"}})
	equal(t, r.Mirror, &Mirror{"http://m", c.Pools["http://m"], Whole, 256 << 10, 256})
}

func TestMistakesInPools(t *testing.T) {
	pool := func(keys string) string { return oneSite + "pools: {a: {servers: 'http://a', " + keys + "}}" }
	server := func(keys string) string { return oneSite + "pools: {a: {servers: {" + keys + "}}}" }
	route := func(keys string) string { return "sites: {listen: 80, routes: {" + keys + "}}" }
	for text, want := range map[string]string{
		server("weight: 2"): `2:22: this server needs "url"`,
		server("url: 'http://10.0.0.1', resolve: addresses"):                                     "2:56: resolve: http://10.0.0.1 has no name to look up",
		server("url: 'http://_a._tcp.b:81', resolve: srv"):                                       "2:28: url: the ports come from the SRV records",
		oneSite + "pools: {a: {servers: ['http://a', {url: 'http://a', drain: true}]}}":          "2:35: servers: http://a is already listed",
		route("proxy: 'http://a', split: {to: {proxy: 'http://b', share: 1%}, by: 'claim:sub'}"): "by: nothing here checks credentials",
		pool("hash_by: path"):                           "2:43: hash_by: it has no effect without balance: hash",
		pool("balance: hash, hash_by: header"):          "2:58: hash_by: expected address, url",
		pool("dns: {every: 1s}"):                        "2:39: dns: it has no effect",
		pool("queue: {size: 1}"):                        "2:41: queue: no request would wait",
		pool("health: healthz"):                         "2:42: health: expected a path such as /healthz",
		pool("health: {statuses: 200}"):                 "2:42: health: without a path",
		pool("sticky: 'a;b'"):                           `2:42: sticky: "a;b" cannot be a cookie's name`,
		pool("retries: 11"):                             "2:43: retries: must be at most 10",
		pool("retries: {statuses: 200}"):                "2:54: statuses: must be at least 400",
		pool("retries: {budget: 0.2}"):                  "2:52: budget: expected 0% or a percentage",
		pool("breaker: 5"):                              "2:43: breaker: expected true, false or a mapping",
		route("static: ., timeout: 1s"):                 "1:50: timeout: only a route with proxy",
		route("proxy: 'http://a', mirror: 'http://A/'"): "1:57: mirror: http://A/ would get each request twice",
		route("proxy: 'http://a', split: {to: [{proxy: 'http://b', share: 60%}, {proxy: 'http://c', share: 40.5%}]}"): "share: the shares add up to 100.5%",
	} {
		inFolder(t, "e.yaml", text)
		if _, err := Load("e.yaml"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}
