//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	urls = 1000 // in rotation
)

// A mode says what a server does with a request.
type mode int

const (
	hit   mode = iota // answers from its cache
	miss              // fetches and stores: every URL is new
	proxy             // forwards, with no cache
)

// A workload is one kind of traffic, and what edgego must achieve on it.
type workload struct {
	name      string
	mode      mode
	size      int      // of a reply's body
	upload    int      // size of a POST's body; zero for GET
	reconnect bool     // one request per connection
	latency   bool     // one connection, judged by its round trip instead of by CPU
	rate      int      // requests a second at which p99 is taken
	target    float64  // the best peer's cost over edgego's
	orFloor   bool     // being close to the floor meets the target too
	variants  []string // the variants of edgego that run it by default
}

var workloads = []workload{
	{name: "hit-1k", mode: hit, size: kib, rate: 10000, target: 1.5, orFloor: true,
		variants: []string{"edgego-epoll", "edgego-std", "edgego-log", "edgego-pinned"}},
	{name: "hit-10k", mode: hit, size: 10 * kib, rate: 10000, target: 1.45, orFloor: true},
	{name: "hit-100k", mode: hit, size: 100 * kib, rate: 3000, target: 1.4, orFloor: true},
	{name: "hit-1m", mode: hit, size: mib, rate: 500, target: 1.1, orFloor: true},
	{name: "proxy-1k", mode: proxy, size: kib, rate: 5000, target: 1.1, orFloor: true,
		variants: []string{"edgego-epoll", "edgego-std"}},
	{name: "proxy-100k", mode: proxy, size: 100 * kib, rate: 2000, target: 1.1, orFloor: true},
	{name: "post", mode: proxy, size: kib, upload: 512, rate: 5000, target: 1},
	{name: "connect", mode: hit, size: kib, reconnect: true, rate: 3000, target: 1},
	{name: "miss", mode: miss, size: kib, rate: 3000, target: 1},
	{name: "latency-hit", mode: hit, size: kib, latency: true, rate: 2000, target: 1},
	{name: "latency-proxy", mode: proxy, size: kib, latency: true, rate: 2000, target: 1},
}

func (w workload) String() string { return w.name }

func (w workload) connections() int {
	if w.latency {
		return 1
	}
	return 256
}

// inFlight is how many requests the load keeps outstanding.
func (w workload) inFlight() int { return w.connections() }

// pausable says whether the load can pause between turns. The replies that
// wait for paused loads must not put the kernel's TCP under memory pressure.
func (w workload) pausable() bool { return w.inFlight()*w.size <= 64*mib }

// turn is how long a server is loaded before the next one is.
func (w workload) turn() time.Duration { return pick(w.pausable(), 50*time.Millisecond, time.Second) }

// large says whether the way in which bodies are sent matters.
func (w workload) large() bool { return w.size >= 32*kib }

// cacheMiB is the cache that every contender gets: room for all the URLs twice over.
func (w workload) cacheMiB() int { return max(256, 2*urls*w.size/mib) }

// browserFields are what Chromium sends for an image.
const browserFields = `sec-ch-ua-platform: "Linux"
User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36
sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"
sec-ch-ua-mobile: ?0
Accept: image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8
Sec-Fetch-Site: same-origin
Sec-Fetch-Mode: no-cors
Sec-Fetch-Dest: image
Referer: http://www.example.com/gallery/
Accept-Encoding: gzip, deflate, br, zstd
Accept-Language: en-US,en;q=0.9
`

// uniqueMark is where a client puts a number that it has never sent before.
const uniqueMark = "{unique}"

// requests returns the workload's rotation, as sent.
func (w workload) requests() []string {
	method, connection, unique, content := "GET", "keep-alive", "", ""
	if w.reconnect {
		connection = "close"
	}
	if w.mode == miss {
		unique = "-" + uniqueMark
	}
	if w.upload > 0 {
		method, content = "POST", fmt.Sprintf("Content-Type: text/plain\nContent-Length: %d\n", w.upload)
	}
	requests := make([]string, urls)
	for i := range requests {
		head := fmt.Sprintf("%s %s%s HTTP/1.1\nHost: www.example.com\nConnection: %s\n%s%s\n",
			method, object{w.size, i}.target(), unique, connection, browserFields, content)
		requests[i] = strings.ReplaceAll(head, "\n", "\r\n") + strings.Repeat("x", w.upload)
	}
	return requests
}
