//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gobwas/ws"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// dialsAtOnce stays within the listeners' backlogs.
	dialsAtOnce = 1000
	patience    = time.Minute

	handshake = "GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\nAccept-Language: en-GB,en;q=0.9\r\nCache-Control: no-cache\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n\r\n"
)

// An audience is a server's subscribers, spread evenly over some channels. Each
// checks that it gets every message of its channel, whole and in order.
type audience struct {
	server   *server
	channels []channel
	conns    []net.Conn
	readers  sync.WaitGroup
	ctx      context.Context // ends with the first failure
	fail     context.CancelCauseFunc

	owed      atomic.Int64  // deliveries
	delivered chan struct{} // signalled when none is
	pings     atomic.Int64

	mu        sync.Mutex
	latencies []time.Duration // nil unless they are wanted
}

type channel struct {
	name       string
	size, sent int
}

func (s *server) gather(subscribers, channels int) (*audience, error) {
	a := &audience{server: s, channels: make([]channel, channels), conns: make([]net.Conn, subscribers), delivered: make(chan struct{}, 1)}
	a.ctx, a.fail = context.WithCancelCause(context.Background())
	for i := range a.channels {
		a.channels[i].name = "c" + strconv.Itoa(i)
	}
	var dials errgroup.Group
	dials.SetLimit(dialsAtOnce)
	for i := range a.conns {
		c := &a.channels[i%channels]
		c.size++
		dials.Go(func() error { return a.subscribe(i, c.name) })
	}
	err := dials.Wait()
	if err != nil {
		a.leave()
	}
	return a, err
}

// leave resets every connection, as a network failure would.
func (a *audience) leave() {
	for _, conn := range a.conns {
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		if conn != nil {
			_ = conn.Close()
		}
	}
	a.readers.Wait()
}

// dial connects from one of several loopback addresses, since finding a port is slow once half of them are taken.
func (s *server) dial(i int) (net.Conn, error) {
	d := net.Dialer{Timeout: patience, KeepAlive: -1, LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+i%16))}}
	d.Control = func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { // both only save time
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
			_ = unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		})
	}
	conn, err := d.Dial("tcp", s.addr)
	if err != nil || !s.secure {
		return conn, err
	}
	return tls.Client(conn, &tls.Config{
		RootCAs: s.rig.cert.Roots, ServerName: "127.0.0.1", MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519},
	}), nil
}

func (a *audience) subscribe(i int, channel string) error {
	conn, err := a.server.dial(i)
	if err != nil {
		return err
	}
	a.conns[i] = conn
	_ = conn.SetDeadline(time.Now().Add(patience))
	target, commands := a.server.subscribe(channel)
	s := &subscriber{audience: a, conn: conn, in: bufio.NewReader(conn)}
	if _, err := fmt.Fprintf(conn, handshake, target); err != nil {
		return err
	} else if resp, err := http.ReadResponse(s.in, nil); err != nil { //nolint:bodyclose // it has none
		return err
	} else if resp.StatusCode != http.StatusSwitchingProtocols {
		return errors.New(resp.Status)
	}
	if commands != "" {
		err = s.send(ws.OpText, []byte(commands))
		for answer := []byte(nil); err == nil && !bytes.Contains(answer, []byte(`"subscribe":`)); {
			answer, err = s.next()
		}
	}
	_ = conn.SetDeadline(time.Time{})
	a.readers.Go(func() { a.fail(s.read()) })
	return err
}

type subscriber struct {
	*audience
	conn    net.Conn
	in      *bufio.Reader
	scratch []byte
}

func (s *subscriber) send(op ws.OpCode, payload []byte) error {
	_, err := s.conn.Write(ws.MustCompileFrame(ws.MaskFrame(ws.NewFrame(op, true, payload))))
	return err
}

// next returns the payload of the next frame, and answers it if it is a ping.
func (s *subscriber) next() ([]byte, error) {
	s.scratch = append(s.scratch[:0], make([]byte, ws.MaxHeaderSize)...)
	h, err := ws.ReadHeaderBuffer(s.in, s.scratch)
	if err != nil {
		return nil, err
	}
	p := append(s.scratch[:0], make([]byte, h.Length)...)
	s.scratch = p
	switch _, err := io.ReadFull(s.in, p); {
	case err != nil:
		return nil, err
	case h.OpCode == ws.OpClose:
		return nil, fmt.Errorf("closed with %q", p)
	case h.OpCode == ws.OpPing:
		s.pings.Add(1)
		return nil, s.send(ws.OpPong, p)
	case string(p) == "{}" || bytes.HasPrefix(p, []byte("{}\n")) || bytes.Contains(p, []byte("\n{}")): // Centrifugo's
		s.pings.Add(1)
		return p, s.send(ws.OpText, []byte("{}"))
	}
	return p, nil
}

func (s *subscriber) read() error {
	for last := 0; ; {
		p, err := s.next()
		if err != nil {
			return err
		}
		for i := bytes.Index(p, messageStart); i >= 0; i = bytes.Index(p, messageStart) {
			number, due, ok := parseMessage(p[i:])
			if last++; !ok || number != last {
				return fmt.Errorf("got %.200q in place of message %d", p[i:], last)
			}
			p = p[i+messageSize:]
			s.count(due)
		}
	}
}

func (a *audience) count(due time.Duration) {
	a.mu.Lock()
	if a.latencies != nil {
		a.latencies = append(a.latencies, time.Since(began)-due)
	}
	a.mu.Unlock()
	if a.owed.Add(-1) == 0 {
		select {
		case a.delivered <- struct{}{}:
		default:
		}
	}
}

// await waits for all that has been published to be delivered.
func (a *audience) await() error {
	for timeout := time.After(patience); a.owed.Load() != 0 && a.ctx.Err() == nil; {
		select {
		case <-a.delivered:
		case <-a.ctx.Done():
		case <-timeout:
			return fmt.Errorf("%d deliveries are missing", a.owed.Load())
		}
	}
	return context.Cause(a.ctx)
}
