package netio

import (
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

	// adopting keeps a dial from adding a connection that close would miss.
	adopting sync.RWMutex
	closed   bool
}

func openStd(loops int, b *budget) (driver, error) {
	return &stdDriver{shards: loops, budget: b, conns: map[*stdConn]struct{}{}}, nil
}

type stdListener struct {
	net.Listener
	driver    *stdDriver
	closing   chan struct{}
	accepting sync.WaitGroup
}

func (d *stdDriver) listen(ln net.Listener) (Listener, error) {
	return &stdListener{Listener: ln, driver: d, closing: make(chan struct{})}, nil
}

func (ln *stdListener) Serve(accept AcceptFunc) {
	ln.accepting.Go(func() {
		for {
			if ln.driver.budget.acceptable() > 0 {
				if nc, err := ln.Accept(); err == nil {
					ln.driver.admit(nc, accept)
					continue
				}
			}
			select {
			case <-time.After(acceptPause):
			case <-ln.closing:
				return
			}
		}
	})
}

func (ln *stdListener) Close() error {
	err := ln.Listener.Close()
	if err == nil {
		close(ln.closing)
	}
	ln.accepting.Wait()
	return err
}

func (d *stdDriver) admit(nc net.Conn, accept AcceptFunc) {
	d.budget.countAccepted()
	c := d.track(nc, -1)
	handler := accept(c)
	c.mu.Lock()
	c.handler = handler
	if !c.released {
		go c.parkThenServe()
	}
	c.mu.Unlock()
}

func (d *stdDriver) adopt(nc net.Conn, shard int) (Conn, error) {
	d.adopting.RLock()
	defer d.adopting.RUnlock()
	if d.closed {
		_ = nc.Close()
		return nil, net.ErrClosed
	}
	return d.track(nc, shard%d.shards), nil
}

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
	d.adopting.Lock()
	d.closed = true
	d.adopting.Unlock()
	d.mu.Lock()
	conns := d.conns
	d.conns = map[*stdConn]struct{}{}
	d.mu.Unlock()
	for c := range conns {
		c.Abort()
	}
}
