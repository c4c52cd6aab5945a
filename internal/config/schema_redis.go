package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Redis is one Redis or Valkey server. Its short form is its `url`. edgego
// starts and reloads while it is away, and keeps trying to reach it.
type Redis struct {
	// `redis://USER:PASSWORD@HOST:6379/DATABASE`, of which only the host is
	// needed; `rediss://` for TLS; or `unix:PATH?db=DATABASE`.
	URL RedisURL `yaml:"url" as:"URL" required:"true"`
	// The password, in place of one in `url`, where it would have to be escaped.
	Password string `yaml:"password" as:"secret"`
	// A PEM file of the certificates to trust under `rediss://`, in place of the system's.
	CA string `yaml:"ca" as:"path"`
	// What the names of all keys and channels start with. Nodes share state only
	// if they have the same.
	Prefix string `yaml:"prefix" default:"edgego:"`

	// Roots is the content of CA.
	Roots string
}

// RedisURL says where a Redis server is and how to log in.
type RedisURL struct {
	Network, Address string // for net.Dial
	TLS              bool
	User, Password   string
	Database         int
}

func (*Redis) expected() string { return "a URL such as redis://10.0.0.9:6379, or a mapping" }

func (r *Redis) fromText(d *decoder, text string) error { return r.URL.fromText(d, text) }

func (r *Redis) check(d *decoder) {
	r.URL.Password = cmp.Or(r.Password, r.URL.Password)
	if r.CA == "" {
		return
	} else if r.URL.Address != "" && !r.URL.TLS {
		d.failf(d.at[&r.CA], "ca: the url is not rediss://, so no certificate would be checked")
	}
	d.checkCA("ca", &r.CA)
	roots, _, _ := d.readFile(r.CA) // checkCA has reported a failure
	r.Roots = string(roots)
}

// fromText never quotes the text, which may have a password in it.
func (r *RedisURL) fromText(d *decoder, text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") && u.Scheme != "unix" {
		return errors.New("expected a URL such as redis://10.0.0.9:6379; escape a password's special characters, or write {url, password}")
	}
	query := u.Query()
	database := query.Get("db")
	if query.Del("db"); len(query) > 0 {
		return errors.New("the URL takes no parameter but db")
	}
	switch u.Scheme {
	case "redis", "rediss", "valkey", "valkeys":
		port := cmp.Or(u.Port(), "6379")
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || u.Hostname() == "" {
			return errors.New("the URL needs a host, and any port must be from 1 to 65535")
		}
		r.Network, r.Address = "tcp", net.JoinHostPort(u.Hostname(), port)
		r.TLS, database = u.Scheme == "rediss" || u.Scheme == "valkeys", cmp.Or(strings.Trim(u.Path, "/"), database)
	case "unix":
		if u.Host != "" || u.Opaque+u.Path == "" {
			return errors.New("expected a socket's path, as in unix:/run/redis/redis.sock")
		}
		r.Network = "unix"
		if r.Address, err = absolute(d.dir(), u.Opaque+u.Path); err != nil {
			return err
		}
	default:
		return errors.New("the URL must start with unix:, redis:// or rediss://")
	}
	if r.Database, err = strconv.Atoi(cmp.Or(database, "0")); err != nil || r.Database < 0 {
		return errors.New("the URL's database must be a number, as in redis://10.0.0.9:6379/2")
	}
	r.User = u.User.Username()
	r.Password, _ = u.User.Password()
	return nil
}
