//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"

	"edgego/internal/testrig"
)

const h2oConf = `num-threads: %d
max-connections: 4096
http1-request-timeout: 3600
http2-idle-timeout: 3600
proxy.timeout.keepalive: 3600000
listen: {host: %s, port: %s%s}
hosts: {default: {paths: {/: {%s}}}}
`

const h2oTLS = ", ssl: {certificate-file: %q, key-file: %q, ocsp-update-interval: 0, neverbleed: OFF}"

func h2oCommand(s *server) (*exec.Cmd, error) {
	bin, err := testrig.Tool("h2o")
	if err != nil {
		return nil, err
	}
	ip, port, err := net.SplitHostPort(s.addr)
	if err != nil {
		return nil, err
	}
	w, r := s.workload, s.rig
	conf := fmt.Sprintf(h2oConf, s.cores, ip, port, pick(w.secure(), fmt.Sprintf(h2oTLS, r.cert.File, r.cert.KeyFile), ""),
		pick(w.mode == static, fmt.Sprintf("file.dir: %q", r.origin.root), fmt.Sprintf(`proxy.reverse.url: "http://%s/"`, s.originAddr())))
	if os.Geteuid() == 0 {
		conf += "user: root\n" // The default user could not enter the folders.
	}
	return exec.Command(bin, "-c", "h2o.conf"), s.writeFile("h2o.conf", conf)
}

// caddyConf gives Caddy no reason to call anyone but the origin.
const caddyConf = `{
	admin off
	auto_https off
	ocsp_stapling off
	persist_config off
	grace_period 1ms
	log {
		level ERROR
	}
}
%s://:%s {
	bind %s
	%s
	%s
}
`

const caddyProxy = `reverse_proxy %s://%s {
		transport http {
			compression off
			keepalive 1h
			keepalive_idle_conns_per_host 1024
		}
	}`

func caddyCommand(s *server) (*exec.Cmd, error) {
	w, r := s.workload, s.rig
	bin, err := testrig.Tool(r.caddy)
	if err != nil {
		return nil, err
	}
	ip, port, err := net.SplitHostPort(s.addr)
	if err != nil {
		return nil, err
	}
	conf := fmt.Sprintf(caddyConf, w.scheme(), port, ip, pick(w.secure(), fmt.Sprintf("tls %q %q", r.cert.File, r.cert.KeyFile), ""),
		pick(w.mode == static, fmt.Sprintf("root * %q\n\tfile_server", r.origin.root), fmt.Sprintf(caddyProxy, w.originScheme(), s.originAddr())))
	// Collecting garbage less often saves it CPU.
	cmd := exec.Command("env", "GOGC=400", "XDG_DATA_HOME="+s.dir, "XDG_CONFIG_HOME="+s.dir, bin, "run", "--config", "Caddyfile")
	return cmd, s.writeFile("Caddyfile", conf)
}
