package server

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"edgego/internal/balance"
)

// A poolMetric is labelled with its pool, and with any further labels.
type poolMetric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func newPoolMetric(name, help string, labels ...string) poolMetric {
	m := poolMetric{prometheus.NewDesc("edgego_pool_"+name, help, append([]string{"pool"}, labels...), nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		m.kind = prometheus.CounterValue
	}
	return m
}

var (
	serverUp       = newPoolMetric("server_up", "Whether a server passes its active and passive checks.", "server")
	serverActive   = newPoolMetric("server_active_requests", "Requests under way at a server.", "server")
	serverRequests = newPoolMetric("server_requests_total", "Requests given to a server, with retries.", "server")
	serverFailures = newPoolMetric("server_failures_total", "Requests that a server failed.", "server")
	poolQueued     = newPoolMetric("queued_requests", "Requests that wait for max_requests.")
	poolShed       = newPoolMetric("shed_total", "Requests refused with 503.", "reason")
	poolRetries    = newPoolMetric("retries_total", "Retries taken from the budget.")
	poolDenied     = newPoolMetric("retries_denied_total", "Retries that the budget did not allow.")
	breakerOpen    = newPoolMetric("breaker_open", "Whether the circuit breaker is open or half open.")
)

func poolMetrics(pools func() []balance.Status) prometheus.CollectorFunc {
	oneIf := map[bool]int64{true: 1}
	return func(out chan<- prometheus.Metric) {
		for _, p := range pools() {
			show := func(m poolMetric, value int64, labels ...string) {
				if metric, err := prometheus.NewConstMetric(m.desc, m.kind, float64(value), append([]string{p.Name}, labels...)...); err == nil {
					out <- metric // a socket's path that is not UTF-8 is left out
				}
			}
			show(poolQueued, p.Queued)
			show(poolRetries, p.Retries)
			show(poolDenied, p.RetriesDenied)
			if p.Breaker != "" {
				show(breakerOpen, oneIf[p.Breaker != "closed"])
			}
			for reason, n := range p.Shed {
				show(poolShed, n, reason)
			}
			for _, s := range p.Servers {
				show(serverUp, oneIf[s.Up], s.URL)
				show(serverActive, s.Active, s.URL)
				show(serverRequests, s.Requests, s.URL)
				show(serverFailures, s.Failures, s.URL)
			}
		}
	}
}
