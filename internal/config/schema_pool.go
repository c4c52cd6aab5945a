package config

import "time"

// Pool is a group of origin servers that hold the same content. A route that
// names a URL instead gets a pool of one, with these defaults.
type Pool struct {
	// Name is the pool's key in Config.Pools, which for the pool that a
	// route's URL implies is that URL in canonical form.
	Name string
	// The servers, each as `http://host:port`, `https://host:port`,
	// `h2c://host:port` (HTTP/2 without TLS, as for gRPC) or `unix:/path`. A path
	// in a URL is put before each request's path. Servers take turns,
	// and the next is tried when connecting fails.
	Servers []Origin `yaml:"servers" required:"true"`
	// The version of HTTP to speak. `auto` is HTTP/2 to an `h2c://` server and to
	// an `https://` one that offers it, and else HTTP/1.1. `http2` holds for
	// every server, with TLS or without.
	Protocol string `yaml:"protocol" default:"auto" enum:"auto,http1,http2"`
	// The most connections to each server, or 0 for no limit. At the limit a
	// request waits up to `connect_timeout`, and then gets 503.
	MaxConns int `yaml:"max_conns" default:"0" min:"0"`
	// The most idle connections to keep for each server.
	MaxIdle int `yaml:"max_idle" default:"1024" min:"0"`
	// How long an idle connection is kept.
	IdleTimeout time.Duration `yaml:"idle_timeout" default:"60s" min:"1ms"`
	// The time to connect to a server.
	ConnectTimeout time.Duration `yaml:"connect_timeout" default:"5s" min:"1ms"`
	// How long a server may make no progress on a response. Event streams and
	// tunnels may stay quiet for ever.
	ResponseTimeout time.Duration `yaml:"response_timeout" default:"60s" min:"1ms"`
	// How `https://` servers are verified.
	TLS OriginTLS `yaml:"tls"`
}

// Forwarding is how a route uses its pool.
type Forwarding struct{}

// The values of Pool.Protocol.
const (
	ProtocolAuto  = "auto"
	ProtocolHTTP1 = "http1"
	ProtocolHTTP2 = "http2"
)

// OriginTLS is the check on the certificates of a pool's `https://` servers.
// By default they must be valid for the URL's host under the system's roots.
type OriginTLS struct {
	// A PEM file of the certificates to trust, in place of the system's.
	CA string `yaml:"ca" as:"path"`
	// The name to ask for and verify, in place of the URL's host.
	ServerName string `yaml:"server_name" as:"server name"`
	// Accept any certificate. Whoever is on the path can then pose as the
	// origin.
	InsecureSkipVerify bool `yaml:"insecure_skip_verify" default:"false"`
}

// Origin is one server that requests are sent to.
type Origin struct {
	URL      string // canonical text
	Network  string // "tcp" or "unix"
	Address  string // host:port, or the socket's path
	Host     string // as in a Host field: no default port; "localhost" for a socket
	TLS      bool
	H2C      bool   // it speaks HTTP/2 without TLS
	BasePath string // escaped and without a final slash; precedes each request's path
}
