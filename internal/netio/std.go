package netio

import (
	"errors"
	"net"
	"sync"
	"time"
)

// stdDriver is the engine on Go's net package: a goroutine per connection.
type stdDriver struct {
	shards int
	budget *budget

	mu    sync.Mutex
	conns map[*stdConn]struct{}
	next  int
}

func openStd(loops int, b *budget) (driver, error) {
	return &stdDriver{shards: loops, budget: b, conns: map[*stdConn]struct{}{}}, nil
}

type stdListener struct {
	net.Listener
	closing, closed chan struct{}
}

func (ln *stdListener) Close() error {
	close(ln.closing)
	err := ln.Listener.Close()
	<-ln.closed
	return err
}

func (d *stdDriver) serve(inner net.Listener, accept AcceptFunc) (Listener, error) {
	ln := &stdListener{inner, make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(ln.closed)
		for {
			if d.budget.acceptable() > 0 {
				nc, err := ln.Accept()
				if err == nil {
					d.admit(nc, accept)
					continue
				} else if errors.Is(err, net.ErrClosed) {
					return
				}
			}
			select {
			case <-time.After(acceptPause):
			case <-ln.closing:
				return
			}
		}
	}()
	return ln, nil
}

func (d *stdDriver) admit(nc net.Conn, accept AcceptFunc) {
	d.budget.countAccepted()
	c := d.track(nc, -1)
	handler := accept(c)
	c.mu.Lock()
	c.handler = handler
	c.mu.Unlock()
	go c.parkThenServe()
}

func (d *stdDriver) adopt(nc net.Conn, shard int) (Conn, error) { return d.track(nc, shard), nil }

// track wraps a dialled connection, or with a negative shard an accepted one.
func (d *stdDriver) track(nc net.Conn, shard int) *stdConn {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := &stdConn{Conn: nc, driver: d, shard: shard, accepted: shard < 0}
	if c.accepted {
		d.next = (d.next + 1) % d.shards
		c.shard = d.next
	}
	d.conns[c] = struct{}{}
	return c
}

func (d *stdDriver) forget(c *stdConn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.conns, c)
	d.budget.countClosed(c.accepted)
}

func (d *stdDriver) close() {
	d.mu.Lock()
	conns := d.conns
	d.conns = map[*stdConn]struct{}{}
	d.mu.Unlock()
	for c := range conns {
		c.Abort()
	}
}
