// Package upstream is the origin client: pools of servers, their connections,
// and one HTTP exchange on such a connection.
package upstream

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/netio"
	"edgego/internal/pemfile"
)

// sweepEvery is how often idle connections are checked.
const sweepEvery = 500 * time.Millisecond

// Registry owns the connections to origins. It outlives reloads, so a server
// whose settings stay keeps its connections.
type Registry struct {
	engine *netio.Engine
	report func(*msg.Request, *msg.Error)
	dials  atomic.Int64
	stop   chan struct{}

	mu      sync.Mutex
	servers map[serverKey]*server
}

// serverKey is all that defines a server.
type serverKey struct {
	pool, protocol                               string
	origin                                       config.Origin
	maxConns, maxIdle                            int
	idleTimeout, connectTimeout, responseTimeout time.Duration
	tls                                          config.OriginTLS
	roots                                        string // the CA file's content
}

// NewRegistry returns a registry that dials through engine. It calls report for
// a server's failure that the client is spared, because another is tried.
func NewRegistry(engine *netio.Engine, report func(*msg.Request, *msg.Error)) *Registry {
	r := &Registry{engine: engine, report: report, stop: make(chan struct{}), servers: map[serverKey]*server{}}
	go r.sweep()
	return r
}

// Pool returns the pool for a configuration. It lives until a Retain omits it.
func (r *Registry) Pool(cfg *config.Pool) (*Pool, error) {
	key := serverKey{
		pool: cfg.Name, protocol: cfg.Protocol, maxConns: cfg.MaxConns, maxIdle: cfg.MaxIdle, tls: cfg.TLS,
		idleTimeout: cfg.IdleTimeout, connectTimeout: cfg.ConnectTimeout, responseTimeout: cfg.ResponseTimeout,
	}
	if cfg.TLS.CA != "" {
		pem, err := os.ReadFile(cfg.TLS.CA)
		if err != nil {
			return nil, fmt.Errorf("pool %s: %w", cfg.Name, err)
		}
		key.roots = string(pem)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	pool := &Pool{report: r.report}
	for _, key.origin = range cfg.Servers {
		if r.servers[key] == nil {
			r.servers[key] = &server{
				serverKey: key, registry: r, host: []byte(key.origin.Host),
				tlsConfig: key.newTLSConfig(), idle: make([]idleList, max(min(r.engine.Loops(), cfg.MaxIdle), 1)),
			}
			r.servers[key].multiplexes.Store(key.mayUseHTTP2())
		}
		pool.servers = append(pool.servers, r.servers[key])
	}
	return pool, nil
}

func (k *serverKey) newTLSConfig() *tls.Config {
	if !k.origin.TLS {
		return nil
	}
	cfg := &tls.Config{
		ServerName:         k.tls.ServerName,
		InsecureSkipVerify: k.tls.InsecureSkipVerify,
		NextProtos:         []string{"http/1.1"},
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	if cfg.ServerName == "" {
		cfg.ServerName, _, _ = net.SplitHostPort(k.origin.Address)
	}
	if k.roots != "" {
		roots, _ := pemfile.File{Data: []byte(k.roots)}.Certificates() // loading the configuration has checked them
		cfg.RootCAs = pemfile.Pool(roots)
	}
	return cfg
}

// Retain retires every server outside the given pools. Requests may still use
// a retired server, but it keeps no connections.
func (r *Registry) Retain(pools []*Pool) {
	kept := map[serverKey]*server{}
	for _, pool := range pools {
		for _, s := range pool.servers {
			kept[s.serverKey] = s
		}
	}
	r.mu.Lock()
	old := r.servers
	r.servers = kept
	r.mu.Unlock()
	for key, s := range old {
		if kept[key] != s {
			s.retired.Store(true)
			s.closeIdle(true)
		}
	}
}

// Dials counts the connections made to origins.
func (r *Registry) Dials() int64 { return r.dials.Load() }

// Close closes all idle connections.
func (r *Registry) Close() {
	close(r.stop)
	r.Retain(nil)
}

func (r *Registry) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.stop:
			return
		}
		r.mu.Lock()
		servers := slices.Collect(maps.Values(r.servers))
		r.mu.Unlock()
		for _, s := range servers {
			s.closeIdle(r.engine.Starved())
		}
	}
}
