package netio

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"edgego/internal/clock"
	"edgego/internal/msg"
)

// Dialing describes a connection to be made.
type Dialing struct {
	Network, Address string
	Shard            int
	Due              clock.Time
	Task             *Task       // the caller's, if it has one; it may be detached
	Cancel           *msg.Cancel // may be nil
}

// connector is a driver that connects by itself, without leaving the loop.
type connector interface {
	// connect takes over a descriptor of the budget, also when it fails.
	connect(netip.AddrPort, *Dialing) (Conn, error)
}

// Dial connects, and gives the connection to a shard's loop.
func (e *Engine) Dial(d Dialing) (c Conn, err error) {
	if !e.budget.take(1) {
		return nil, ErrNoDescriptors
	}
	defer d.Cancel.Unwatch()
	to, _ := netip.ParseAddrPort(d.Address)
	if direct, ok := e.driver.(connector); ok && d.Network == "tcp" && to.IsValid() && to.Addr().Zone() == "" {
		if c, err = direct.connect(to, &d); err != nil {
			err = &net.OpError{Op: "dial", Net: d.Network, Addr: net.TCPAddrFromAddrPort(to), Err: err}
		}
	} else if c, err = e.dialByName(&d); err != nil {
		e.budget.give(1)
	}
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return nil, ErrNoDescriptors
	}
	return c, err
}

// dialByName leaves resolving and trying addresses to the net package.
func (e *Engine) dialByName(d *Dialing) (Conn, error) {
	d.Task.Detach()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	d.Cancel.Watch(msg.AbortFunc(cancel))
	dialer := net.Dialer{Deadline: deadline(d.Due)}
	nc, err := dialer.DialContext(ctx, d.Network, d.Address)
	if err != nil {
		return nil, err
	}
	return e.driver.adopt(nc, d.Shard)
}
