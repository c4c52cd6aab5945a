//go:build linux

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"edgego/internal/testrig"
)

// bodiesPerSize is how many different bodies the URLs of one size share:
// enough to catch a server that answers with the wrong object.
const bodiesPerSize = 8

// noise is what bodies are cut from.
var noise = sync.OnceValue(func() []byte {
	p := make([]byte, 16*mib+bodiesPerSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // It never fails.
	return p
})

// An object is one of the origin's endless cacheable resources.
type object struct{ size, id int }

func (o object) path() string { return fmt.Sprintf("/images/%d/%d.jpg", o.size, o.id%bodiesPerSize) }

func (o object) target() string { return fmt.Sprintf("%s?v=%d", o.path(), o.id) }

func (o object) body() []byte { return noise()[o.id%bodiesPerSize:][:o.size] }

const originConf = `
keepalive_requests 1000000000;
keepalive_timeout 1h;
open_file_cache max=1000;
default_type image/jpeg;
sendfile on;
tcp_nopush on;
server {
	listen %s backlog=4096;
	root www;
	add_header Cache-Control "public, max-age=86400";
	location /images/ { error_page 405 =200 $uri; } # A POST gets the file too.
	location /uploads/ { dav_methods PUT; create_full_put_path on; client_max_body_size 0; open_file_cache off; }
	location = /status { stub_status; }
}`

// The origin is the nginx behind every contender.
type origin struct {
	*testrig.Process
	addr, root string
	polls      int // requests that served itself has made
}

func startOrigin(dir string, cpu int) (*origin, error) {
	addr, err := testrig.FreeAddr()
	if err != nil {
		return nil, err
	}
	cmd, err := testrig.Nginx(dir, 1, fmt.Sprintf(originConf, addr))
	if err != nil {
		return nil, err
	}
	p, err := testrig.Serve(pinned(cmd, cpu), dir, addr)
	if err != nil {
		return nil, err
	}
	return &origin{Process: p, addr: addr, root: filepath.Join(dir, "www")}, nil
}

// publish makes the objects of one size available.
func (o *origin) publish(size int) error {
	for id := range bodiesPerSize {
		obj := object{size, id}
		file := filepath.Join(o.root, obj.path())
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, obj.body(), 0o600); err != nil {
			return err
		}
	}
	return nil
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
