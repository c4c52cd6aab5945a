package server

import (
	"os"

	"edgego/internal/admin"
	"edgego/internal/msg"
)

// Addrs returns the addresses that serve sites.
func (s *Server) Addrs() (addresses []string) {
	if g := s.current.Load(); g != nil {
		for _, l := range g.listeners {
			addresses = append(addresses, l.socket.Addr().String())
		}
	}
	return addresses
}

// AdminAddr returns the admin API's address, or "" if it is off.
func (s *Server) AdminAddr() string {
	if s.admin == nil {
		return ""
	}
	return s.admin.Addr()
}

// Ready implements admin.Backend.
func (s *Server) Ready() bool { return s.current.Load() != nil && !s.draining.Load() }

// Status implements admin.Backend.
func (s *Server) Status() admin.Status {
	stats := s.store.Stats()
	status := admin.Status{
		Version: s.options.Version, PID: os.Getpid(), Started: s.started, ConfigFile: s.options.Config.File,
		Engine: s.engine.Name(), EngineReason: s.engine.Reason(), Loops: s.engine.Loops(),
		Listeners: s.Addrs(), Connections: s.connections(), Draining: s.draining.Load(),
		Cache: admin.CacheStatus{Objects: stats.Objects, Bytes: stats.Bytes, Limit: stats.Limit},
	}
	if g := s.current.Load(); g != nil {
		status.Generation, status.Sites = g.number, len(g.config.Sites)
		for _, site := range g.config.Sites {
			status.Routes += len(site.Routes)
		}
	}
	for i, n := range s.shared.Metrics.Outcomes() {
		status.Requests += n
		if outcome := msg.CacheOutcome(i); outcome.FromStore() {
			status.Cache.Hits += n
		} else if outcome != msg.NotCached && outcome != msg.CacheBypass {
			status.Cache.Misses += n
		}
	}
	return status
}

func (s *Server) registerMetrics() {
	m := s.shared.Metrics
	m.Gauge("connections", "Open client connections.", s.connections)
	m.Counter("origin_connections_total", "Connections made to origins.", s.shared.Upstreams.Dials)
	m.Gauge("cache_objects", "Objects in the memory cache.", func() int64 { return s.store.Stats().Objects })
	m.Gauge("cache_bytes", "Memory that the cache uses.", func() int64 { return s.store.Stats().Bytes })
	m.Gauge("cache_limit_bytes", "Memory that the cache may use.", func() int64 { return s.store.Stats().Limit })
	m.Counter("cache_evictions_total", "Objects evicted to make room.", func() int64 { return s.store.Stats().Evictions })
	m.Counter("log_dropped_lines_total", "Log lines lost to a slow or broken destination.",
		func() int64 { return s.shared.AccessLog.Dropped() + s.errorLog.Dropped() })
}
