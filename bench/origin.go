//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	"edgego/bench/lab"
	"edgego/internal/testrig"
)

const originConf = `
keepalive_requests 1000000000;
keepalive_timeout 1h;
open_file_cache max=1000;
default_type image/jpeg;
sendfile on;
tcp_nopush on;
server {
	listen %s backlog=4096;
	listen %s backlog=4096 http2;
	root www;
	add_header Cache-Control "public, max-age=86400";
	location /images/ { error_page 405 =200 $uri; } # A POST gets the file too.
	location /tagged/ { alias www/images/; add_header Cache-Control "public, max-age=86400"; add_header Surrogate-Key $arg_tag; }
	location /texts/ { default_type text/plain; }
	location /uploads/ { dav_methods PUT; create_full_put_path on; client_max_body_size 0; open_file_cache off; }
	location = /status { stub_status; }
}`

// The origin is the nginx behind every contender.
type origin struct {
	*testrig.Process
	addr, h2Addr string
	root         string // its files, which static workloads serve too
	polls        int    // requests that served itself has made
}

func startOrigin(dir string, cpu int) (*origin, error) {
	addr, err := testrig.FreeAddr()
	if err != nil {
		return nil, err
	}
	h2Addr, err := testrig.FreeAddr()
	if err != nil {
		return nil, err
	}
	cmd, err := testrig.Nginx(dir, 1, fmt.Sprintf(originConf, addr, h2Addr))
	if err != nil {
		return nil, err
	}
	p, err := testrig.Serve(lab.Pinned(cmd, cpu), dir, addr)
	if err != nil {
		return nil, err
	}
	return &origin{Process: p, addr: addr, h2Addr: h2Addr, root: filepath.Join(dir, "www")}, nil
}

// served returns how many requests the origin has had from contenders.
func (o *origin) served() (int, error) {
	page, err := get("http://" + o.addr + "/status")
	if err != nil {
		return 0, err
	}
	o.polls++
	var other, requests int
	_, err = fmt.Sscanf(page, "Active connections: %d\nserver accepts handled requests\n %d %d %d", &other, &other, &other, &requests)
	return requests - o.polls, err
}

// get returns a small page.
func get(url string) (string, error) {
	resp, err := (&http.Client{Timeout: replyTimeout}).Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", url, resp.Status)
	}
	page, err := io.ReadAll(resp.Body)
	return string(page), err
}

// replyTimeout is how long any server may take over one reply.
const replyTimeout = 20 * time.Second
