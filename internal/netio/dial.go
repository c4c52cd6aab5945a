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
	// SendsAtOnce lets the first data carry the end of TCP's handshake, which saves a packet and a wake-up.
	SendsAtOnce bool
}

// connector is a driver that connects by itself, without leaving the loop.
type connector interface {
	// These take over a descriptor of the budget, also when they fail.
	connect(netip.AddrPort, *Dialing) (Conn, error)
	connectUnix(*Dialing) (Conn, error)
}

// Dial connects, and gives the connection to a shard's loop.
func (e *Engine) Dial(d Dialing) (c Conn, err error) {
	if !e.budget.take(1) {
		return nil, ErrNoDescriptors
	}
	defer d.Cancel.Unwatch()
	if direct, ok := e.driver.(connector); ok && d.Network == "unix" {
		if c, err = direct.connectUnix(&d); err != nil {
			err = &net.OpError{Op: "dial", Net: d.Network, Addr: &net.UnixAddr{Name: d.Address}, Err: err}
		}
	} else if to, _ := netip.ParseAddrPort(d.Address); ok && d.Network == "tcp" && to.IsValid() && to.Addr().Zone() == "" {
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
