package config

import (
	"fmt"
	"time"
)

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
	// The responses are the same for every client that edgego itself admits, as
	// by a client certificate. Otherwise such a request counts as carrying
	// `Authorization`.
	Shared bool `yaml:"shared" default:"false"`

	Screening
}

func (*RouteCache) expected() string { return "true, false or a mapping" }

func (*RouteCache) fromText(_ *decoder, text string) error {
	on, err := parseBool(text)
	if err != nil {
		return fmt.Errorf("expected true, false or a mapping such as {ttl: 1m}, found %q", text)
	} else if !on {
		return errOff
	}
	return nil
}
