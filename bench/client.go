//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// A client is one HTTP/1.1 connection that checks every reply byte for byte.
// It connects when it first sends, and again after close.
type client struct {
	addr     string
	conn     net.Conn
	in       *bufio.Reader
	buf      []byte
	received int // bytes of heads and bodies
}

func newClient(addr string) *client {
	return &client{addr: addr, in: bufio.NewReader(nil), buf: make([]byte, 32*kib)}
}

// Read counts what c.in takes from the connection.
func (c *client) Read(p []byte) (int, error) {
	n, err := c.conn.Read(p)
	c.received += n
	return n, err
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// exchange sends one request, or several in a pipeline, and expects a 200 with each of bodies.
func (c *client) exchange(requests string, bodies ...[]byte) (err error) {
	if c.conn == nil {
		if c.conn, err = net.DialTimeout("tcp", c.addr, replyTimeout); err != nil {
			return err
		}
		c.in.Reset(c)
	}
	if err := c.conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	if _, err := io.WriteString(c.conn, requests); err != nil {
		return err
	}
	for _, body := range bodies {
		if err := c.expect(body); err != nil {
			return err
		}
	}
	return nil
}

var errWrongBody = errors.New("a reply has the wrong body")

func (c *client) expect(want []byte) error {
	resp, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("a reply has status %s", resp.Status)
	}
	for {
		n, err := resp.Body.Read(c.buf)
		var ok bool
		switch want, ok = bytes.CutPrefix(want, c.buf[:n]); {
		case !ok, err == io.EOF && len(want) > 0:
			return errWrongBody
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

// withClients runs work on n clients at once. The first error cancels the
// others' context, and is returned.
func withClients(ctx context.Context, addr string, n int, work func(context.Context, *client) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			c := newClient(addr)
			defer c.close()
			if err := work(ctx, c); err != nil {
				cancel(err)
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}
