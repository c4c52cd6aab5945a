//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/quic-go/quic-go/http3"

	"edgego/internal/clock"
)

// interval is the pause between an ordinary client's requests.
const interval = 20 * time.Millisecond

// newcomer names the one client that connects for each request.
const newcomer = "new TLS connections"

var errWrong = errors.New("the answer is wrong")

// An ordinary client makes one request after another.
type ordinary struct {
	name  string
	ask   func() error
	close func()

	asked    int
	times    []time.Duration
	failures []error
}

// public is an ordinary client for each protocol.
type public struct {
	clients []*ordinary
	stop    func()
	running sync.WaitGroup
}

// beginOrdinary returns once each has had an answer.
func beginOrdinary(r *rig) (*public, error) {
	plain, secure := "http://"+r.at["plain"], "https://"+r.at["secure"]
	viaProxy := func(_ context.Context, network, addr string) (net.Conn, error) {
		c, err := net.Dial(network, addr)
		if err == nil {
			_, err = io.WriteString(c, proxyLine)
		}
		return c, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &public{stop: stop, clients: []*ordinary{
		getter("HTTP/1.1 hits", plain+"/cached/small", small, &http.Transport{}),
		getter("HTTP/1.1 proxied", plain+"/small", small, &http.Transport{}),
		getter(newcomer, secure+"/cached/small", small, &http.Transport{TLSClientConfig: r.tls.Clone(), DisableKeepAlives: true}),
		getter("HTTP/2", secure+"/cached/small", small, &http.Transport{TLSClientConfig: r.tls.Clone(), ForceAttemptHTTP2: true}),
		getter("HTTP/3", secure+"/cached/small", small, &http3.Transport{TLSClientConfig: r.tls.Clone()}),
		getter("PROXY", "http://"+r.at["proxied"]+"/cached/small", small, &http.Transport{DialContext: viaProxy}),
		getter("TCP stream", "http://"+r.at["relay"]+"/small", small, &http.Transport{}),
		getter("tunnel", "http://"+r.at["tunnel"]+"/small", small, &http.Transport{}),
		getter("admin", "http://"+r.at["admin"]+"/healthz", []byte("ok\n"), &http.Transport{}),
		publisher(plain + "/live/busy"),
		chatter("ws://" + r.at["plain"] + "/live/own/ordinary"),
		resolver(r.at["datagrams"]),
	}}
	for _, o := range c.clients {
		if err := o.ask(); err != nil {
			stop()
			return nil, fmt.Errorf("%s: %w", o.name, err)
		}
		c.running.Go(func() { o.run(ctx) })
	}
	return c, nil
}

// run also counts the requests that a slow answer has held up, from when each was due.
func (o *ordinary) run(ctx context.Context) {
	for clock.Sleep(ctx, interval) {
		start := time.Now()
		o.asked++
		if err := o.ask(); err != nil {
			o.failures = append(o.failures, err)
		}
		for took := time.Since(start); took > 0; took -= interval {
			o.times = append(o.times, took)
		}
	}
}

// end has each ask once more, now that the crowd has gone. One may first find that it was cut.
func (c *public) end() (err error) {
	c.stop()
	c.running.Wait()
	for _, o := range c.clients {
		last := o.ask()
		for end := time.Now().Add(patience / 10); last != nil && !errors.Is(last, errWrong) && time.Now().Before(end); last = o.ask() {
			time.Sleep(interval)
		}
		if o.close(); last != nil {
			err = errors.Join(err, fmt.Errorf("%s, after the crowd has gone: %w", o.name, last))
		}
	}
	return err
}

func percentile(times []time.Duration, p int) time.Duration {
	if slices.Sort(times); len(times) == 0 {
		return 0
	}
	return times[len(times)*p/100].Round(100 * time.Microsecond)
}

// String returns the cells of a row.
func (c *public) String() string {
	var times, connected []time.Duration
	failed := 0
	for _, o := range c.clients {
		times, failed = append(times, o.times...), failed+len(o.failures)
		if o.name != newcomer {
			connected = append(connected, o.times...)
		}
	}
	worst := slices.MaxFunc(c.clients, func(a, b *ordinary) int { return cmp.Compare(percentile(a.times, 99), percentile(b.times, 99)) })
	return fmt.Sprintf("%d | %d | %v | %v | %v | %v, %s", len(times), failed,
		percentile(times, 50), percentile(times, 99), percentile(connected, 99), percentile(worst.times, 99), worst.name)
}

// judge allows no wrong answer, and no failure unless connections were cut for memory. Then each
// client may lose two requests. On a busy machine their own requests look stuck, so one must be left.
func (c *public) judge(cutting bool) (err error) {
	for _, o := range c.clients {
		allowed := 0
		if cutting && *busy {
			allowed = max(o.asked-1, 2)
		} else if cutting || *busy {
			allowed = 2
		}
		if lost := len(o.failures); lost > allowed || errors.Is(errors.Join(o.failures...), errWrong) {
			err = errors.Join(err, fmt.Errorf("%s: %d of %d ordinary requests failed: %w", o.name, lost, o.asked, o.failures[0]))
		}
	}
	return err
}

func compare(got, want []byte, err error) error {
	if err == nil && !bytes.Equal(got, want) {
		return errWrong
	}
	return err
}

func getter(name, url string, want []byte, via http.RoundTripper) *ordinary {
	return &ordinary{name: name, close: (&http.Client{Transport: via}).CloseIdleConnections, ask: func() error {
		got, err := fetch(via, "GET", url, nil)
		return compare(got, want, err)
	}}
}

// publisher keeps a channel busy, for the subscribers that do not read.
func publisher(url string) *ordinary {
	via := new(http.Transport)
	return &ordinary{name: "publisher", close: via.CloseIdleConnections, ask: func() error {
		_, err := fetch(via, "POST", url, large[:64<<10])
		return err
	}}
}

// chatter publishes over a WebSocket, and awaits its own message.
func chatter(url string) *ordinary {
	var socket *websocket.Conn
	hangUp := func() {
		if socket != nil {
			_, socket = socket.CloseNow(), nil
		}
	}
	return &ordinary{name: "WebSocket", close: hangUp, ask: func() (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if socket == nil {
			socket, _, err = websocket.Dial(ctx, url, nil) //nolint:bodyclose // the socket has it
		}
		if err == nil {
			err = socket.Write(ctx, websocket.MessageBinary, small)
		}
		var got []byte
		if err == nil {
			_, got, err = socket.Read(ctx)
		}
		if err != nil {
			hangUp()
		}
		return compare(got, small, err)
	}}
}

// resolver asks again after a second, as a client of UDP must.
func resolver(addr string) *ordinary {
	c, err := net.Dial("udp", addr)
	if err != nil {
		return &ordinary{name: "UDP stream", close: func() {}, ask: func() error { return err }}
	}
	return &ordinary{name: "UDP stream", close: func() { _ = c.Close() }, ask: func() (err error) {
		got, n := make([]byte, 1<<10), 0
		for range 5 {
			_, _ = c.Write(small[:512]) // reading fails too
			_ = c.SetReadDeadline(time.Now().Add(time.Second))
			if n, err = c.Read(got); err == nil {
				break
			}
		}
		return compare(got[:n], small[:512], err)
	}}
}
