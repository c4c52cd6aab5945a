// Package config turns a YAML configuration into a validated Config, or into
// a list of every mistake in it, each with its file, line and column.
//
// The types in this file are the schema. A field's comment is its entry in
// docs/configuration.md, and its tags drive the decoder:
//
//	yaml      the key; a field without one is derived, not read
//	default   the value of an absent key, as a user would write it
//	required  the key must be present and, if it is a list, not empty
//	min, max  inclusive bounds
//	enum      the accepted words
//	as        the kind of text: see (*decoder).parseString
//
// A Config that this package returns has every default filled in and every
// path made absolute.
package config

//go:generate go run ./docgen config.go ../../docs/configuration.md

import (
	"net/netip"
	"time"
)

// Config is the settings of the process, and what it serves.
type Config struct {
	// The folder for state that outlives the process, such as the admin token.
	// By default it is `edgego` in the user's state folder: `$XDG_STATE_HOME`
	// or `~/.local/state`, `~/Library/Application Support` on macOS,
	// `%LocalAppData%` on Windows.
	DataDir string `yaml:"data_dir" as:"path"`
	// The admin API.
	Admin Admin `yaml:"admin"`
	// The log of requests.
	AccessLog AccessLog `yaml:"access_log"`
	// How sockets are driven. `auto` takes the first that the host allows of
	// `uring`, `epoll` (both Linux) and `std`, which is Go's net package.
	Engine string `yaml:"engine" default:"auto" enum:"auto,uring,epoll,std"`
	// The CPUs to run on.
	Pin Pin `yaml:"pin"`
	// The size of the cache. Each route decides whether to use it.
	Cache Cache `yaml:"cache"`
	// What a client may send, and how slowly.
	Limits Limits `yaml:"limits"`
	// Named groups of origin servers, for routes to refer to.
	Pools map[string]*Pool `yaml:"pools"`
	// What to serve, and where. At least one site is needed.
	Sites []*Site `yaml:"sites"`

	// File is the absolute path of the main file, or empty if there is none.
	File string
}

// Admin is the HTTP API for status, metrics, profiles and reloads. Its short
// forms are `admin: off` and `admin: ADDRESS`.
type Admin struct {
	// Off is set by `admin: off`.
	Off bool
	// The address of the API. A port alone means that port on `127.0.0.1`.
	Listen string `yaml:"listen" as:"admin address" default:"127.0.0.1:9180"`
	// The bearer token. By default a random one is made once and kept in
	// `admin.token` under `data_dir`.
	Token string `yaml:"token" as:"secret"`
	// The addresses and networks that may read `/metrics` without the token,
	// on requests that no proxy forwarded. `[]` admits nobody.
	OpenTo []netip.Prefix `yaml:"open_to" default:"127.0.0.0/8,::1"`
}

// AccessLog is the log with one line for each request. Its short forms are
// `access_log: stdout` (the default), `access_log: off` and `access_log: PATH`.
type AccessLog struct {
	// Off is set by `access_log: off`.
	Off bool
	// The file to append to. Without one, or with `stdout`, the log goes to
	// standard output.
	Path string `yaml:"path" as:"log path"`
	// One JSON object a line, or nginx's combined format.
	Format string `yaml:"format" default:"json" enum:"json,combined"`
}

// Pin confines the server to some of the machine's CPUs, on Linux. By default
// nothing is pinned.
type Pin struct {
	// CPU numbers and ranges, as `0-3,8` or as a list.
	CPUs []int `yaml:"cpus"`
	// The NUMA node whose memory to prefer, and without `cpus` whose CPUs to run on.
	NUMANode *int `yaml:"numa_node" min:"0" max:"1023"`
}

// Cache is the store that all cached routes share.
type Cache struct {
	// The memory for everything cached: bodies, headers, the index and fetches
	// under way. By default 256MiB, or a quarter of the cgroup's memory limit
	// if that is less.
	Memory Size `yaml:"memory" min:"1MiB"`
	// The largest response to store; larger ones stream through. By default an
	// eighth of `memory`, and at most half of it.
	MaxObject Size `yaml:"max_object" min:"1B"`
}

// Limits bound what a client can make the server hold or wait for. Timeouts
// measure lack of progress, so bodies of any size can pass.
type Limits struct {
	// The size of a request's head: its request line and fields. Past it, 431.
	HeadSize Size `yaml:"head_size" default:"64KiB" min:"1KiB" max:"1MiB"`
	// The number of fields in a request's head. Past it, 431.
	HeadFields int `yaml:"head_fields" default:"256" min:"1" max:"16384"`
	// The size of a request's target, which counts towards `head_size` too.
	// Past it, 414.
	TargetSize Size `yaml:"target_size" default:"16KiB" min:"1B" max:"1MiB"`
	// The time to send a request's head. Past it, 408.
	HeadTimeout time.Duration `yaml:"head_timeout" default:"10s" min:"1ms"`
	// How long a keep-alive connection stays open between requests.
	IdleTimeout time.Duration `yaml:"idle_timeout" default:"75s" min:"1ms"`
	// How long a client may make no progress on a body, beyond the time that
	// it has earned at `min_rate`.
	StallTimeout time.Duration `yaml:"stall_timeout" default:"30s" min:"1ms"`
	// A client that sends or reads a body at least this fast is never cut off.
	MinRate Size `yaml:"min_rate" as:"rate" default:"256B/s" min:"1B/s"`
	// How long a stopping server waits for the requests under way.
	DrainTimeout time.Duration `yaml:"drain_timeout" default:"25s" min:"1ms"`
}

// Pool is a group of origin servers that hold the same content. A route that
// names a URL instead gets a pool of one, with these defaults.
type Pool struct {
	// Name is the pool's key in Config.Pools, which for the pool that a
	// route's URL implies is that URL in canonical form.
	Name string
	// The servers, each as `http://host:port`, `https://host:port` or
	// `unix:/path`. A path in a URL is put before each request's path. Servers
	// take turns, and the next is tried when connecting fails.
	Servers []Origin `yaml:"servers" required:"true"`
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

// Site is a set of host names and the routes that serve them. Sites may share
// an address if their hosts differ.
type Site struct {
	// The host names, without ports. `*.example.com` stands for the names under
	// `example.com`. A site without hosts takes the requests that no other
	// site on its address claims.
	Hosts []string `yaml:"hosts" as:"host"`
	// The addresses to listen on: `127.0.0.1:8080`, or for every interface
	// `:8080`, `8080` or `http://:8080`. Port 0 takes a free port.
	Listen []string `yaml:"listen" as:"address" required:"true"`
	// The routes. Their order does not matter: the longest matching path wins.
	Routes []*Route `yaml:"routes" required:"true"`
}

// Route is the handling of the requests under one path.
type Route struct {
	// A path that ends in `/` matches its subtree, and itself without the
	// slash; any other matches exactly. Requests are matched by their decoded
	// path, without dot segments and repeated slashes.
	Path string `yaml:"path" as:"URL path" default:"/"`
	// Where requests go: the name of a pool, or the URL of one server.
	Proxy string `yaml:"proxy" as:"pool or URL" required:"true"`
	// Pool is what Proxy resolves to. It is always one of Config.Pools.
	Pool *Pool
	// The `Host` to send to the origin. By default it is the client's; `origin`
	// sends the host of the server's own URL.
	Host string `yaml:"host" as:"authority"`
	// Remove the route's `path` from the request's path before sending it on.
	StripPrefix bool `yaml:"strip_prefix" default:"false"`
	// Whether and how responses are cached. By default they are not.
	Cache *RouteCache `yaml:"cache"`
}

// RouteCache is the cache policy of a route. Its short forms are `cache: false`
// and `cache: true`, which stores what the origin's headers allow and invents
// no lifetime. Whatever is set here, a response with `Set-Cookie`, `private`
// or `no-store` is never stored.
type RouteCache struct {
	// The lifetime of a response to which the origin gives none. It does not
	// apply to a request with `Authorization` or `Cookie`.
	TTL time.Duration `yaml:"ttl"`
	// How long past its lifetime a response may be served while it is
	// refreshed or the origin fails, unless the origin sets its own
	// `stale-while-revalidate` and `stale-if-error`.
	Stale time.Duration `yaml:"stale"`
	// Give a response without a lifetime a tenth of the time since its
	// `Last-Modified`, at most a day. It does not apply to a request with
	// `Authorization` or `Cookie`.
	Heuristic bool `yaml:"heuristic" default:"false"`
}

// Origin is one server that requests are sent to.
type Origin struct {
	URL      string // canonical text
	Network  string // "tcp" or "unix"
	Address  string // host:port, or the socket's path
	Host     string // as in a Host field: no default port; "localhost" for a socket
	TLS      bool
	BasePath string // escaped and without a final slash; precedes each request's path
}

// Size is a number of bytes.
type Size int64

// HostOfOrigin is the Route.Host that stands for the Host of the chosen Origin.
const HostOfOrigin = "origin"
