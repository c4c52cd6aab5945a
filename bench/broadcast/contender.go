//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"edgego/bench/lab"
	"edgego/internal/testrig"
)

// A contender is a hub, and how its clients speak to it.
type contender struct {
	name    string
	command func(*server) (*exec.Cmd, error)
	// subscribe returns a WebSocket's target, and any commands that complete the subscription.
	subscribe func(channel string) (target, commands string)
	publish   func(channel, message string) (target, body string)
}

func byPath(channel string) (target, commands string) { return "/live/" + channel, "" }

func toPath(channel, message string) (target, body string) { return "/live/" + channel, message }

var contenders = []*contender{
	{"edgego", (*server).edgego, byPath, toPath},
	{"nchan", (*server).nchan, byPath, func(channel, message string) (string, string) { return "/pub/" + channel, message }},
	{
		"centrifugo", (*server).centrifugo,
		func(channel string) (string, string) {
			return "/connection/websocket", `{"id":1,"connect":{}}` + "\n" + `{"id":2,"subscribe":{"channel":"` + channel + `"}}`
		},
		func(channel, message string) (string, string) {
			return "/api/publish", `{"channel":"` + channel + `","data":` + message + `}`
		},
	},
}

// A server is a contender that runs, on one CPU.
type server struct {
	*contender
	*testrig.Process
	rig       *rig
	dir, addr string
	secure    bool
	heartbeat time.Duration
	family    lab.Family
}

func (r *rig) start(c *contender, secure bool, heartbeat time.Duration) (_ *server, err error) {
	s := &server{contender: c, rig: r, secure: secure, heartbeat: heartbeat}
	if s.dir, err = os.MkdirTemp(r.dir, c.name); err != nil {
		return nil, err
	} else if s.addr, err = testrig.FreeAddr(); err != nil {
		return nil, err
	}
	cmd, err := c.command(s)
	if err != nil {
		return nil, err
	}
	s.Process, err = testrig.Serve(lab.Pinned(cmd, r.cpus[0]), s.dir, s.addr)
	return s, err
}

// configured returns a command whose last argument is a file with the configuration.
func (s *server) configured(name, text, program string, args ...string) (*exec.Cmd, error) {
	bin, err := testrig.Tool(program)
	if err == nil {
		bin, err = filepath.Abs(bin)
	}
	if err != nil {
		return nil, err
	}
	file := filepath.Join(s.dir, name)
	return exec.Command(bin, append(args, file)...), os.WriteFile(file, []byte(text), 0o600)
}

// ifSecure fills the certificate and its key into format, if the server has TLS.
func (s *server) ifSecure(format string) string {
	if !s.secure {
		return ""
	}
	return fmt.Sprintf(format, s.rig.cert.File, s.rig.cert.KeyFile)
}

const edgegoConf = `{engine: %s, data_dir: state, admin: off, access_log: off, sites: {listen: %q, %s
  routes: {path: /live/, hub: {publish_key: key, subscribe: anyone, heartbeat: %v}}}}`

func (s *server) edgego() (*exec.Cmd, error) {
	conf := fmt.Sprintf(edgegoConf, *engine, s.addr, s.ifSecure("tls: {cert: %q, key: %q},"), s.heartbeat)
	return s.configured("edgego.yaml", conf, *edgegoPath, "run", "-c")
}

const nchanConf = `load_module %s;
daemon off;
pid nginx.pid;
error_log stderr;
worker_processes 1;
worker_rlimit_nofile %d;
events { worker_connections %[2]d; multi_accept on; }
http {
  access_log off;
  keepalive_requests 1000000000;
  keepalive_timeout 1h;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
  server {
    listen %s backlog=4096 %s;
    location ~ ^/pub/(.+) { nchan_publisher http; nchan_channel_id $1; }
    location ~ ^/live/(.+) {
      nchan_subscriber websocket;
      nchan_channel_id $1;
      nchan_subscriber_first_message newest;
      nchan_websocket_ping_interval %d;
    }
  }
}`

func (s *server) nchan() (*exec.Cmd, error) {
	secure := s.ifSecure("ssl; ssl_certificate %q; ssl_certificate_key %q; ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites " + lab.CipherSuite)
	// nginx closes idle connections when a sixteenth of its supply is left.
	conf := fmt.Sprintf(nchanConf, *nchanModule, max(*idlers, *subscribers)*11/10+100, s.addr, secure, s.heartbeat/time.Second)
	return s.configured("nginx.conf", conf, "nginx", "-p", s.dir, "-c")
}

const centrifugoConf = `{
  "http_server": {%s "address": %q, "port": %s},
  "log": {"level": "error"},
  "usage_stats": {"disabled": true},
  "http_api": {"insecure": true},
  "websocket": {"use_write_buffer_pool": true},
  "client": {"insecure": true, "ping_interval": "%v", "pong_timeout": "%v"}
}`

func (s *server) centrifugo() (*exec.Cmd, error) {
	host, port, _ := net.SplitHostPort(s.addr)
	secure := s.ifSecure(`"tls": {"enabled": true, "cert_pem": %q, "key_pem": %q},`)
	conf := fmt.Sprintf(centrifugoConf, secure, host, port, s.heartbeat, s.heartbeat*9/10)
	return s.configured("centrifugo.json", conf, *centrifugoPath, "-c")
}
