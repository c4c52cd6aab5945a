package netio

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"edgego/internal/clock"
)

func (g *loopGroup) adopt(nc net.Conn, shard int) (Conn, error) {
	defer nc.Close()
	fd, err := duplicate(nc.(syscall.Conn))
	if err != nil {
		return nil, err
	}
	c, err := g.enrolDialled(fd, shard, false)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// enrolDialled takes over fd, and closes it if the engine is closed.
func (g *loopGroup) enrolDialled(fd, shard int, connecting bool) (*sock, error) {
	g.adopting.RLock()
	defer g.adopting.RUnlock()
	if g.closed {
		sysClose(fd)
		return nil, net.ErrClosed
	}
	c := g.newSock(fd, g.loops[shard%len(g.loops)])
	c.blocked = connecting
	_ = g.enrol(c) // a failure shows at the first use
	return c, nil
}

func (g *loopGroup) connect(to netip.AddrPort, d *Dialing) (Conn, error) {
	var c *sock
	fd, err := startConnecting(to, d.SendsAtOnce)
	if err == nil {
		c, err = g.enrolDialled(fd, d.Shard, true)
	}
	if err != nil {
		g.budget.give(1)
		return nil, err
	}
	d.Cancel.Watch(c)
	if err := c.awaitConnection(d.Task, d.Due); err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

func startConnecting(to netip.AddrPort, sendsAtOnce bool) (int, error) {
	ip, port := to.Addr().Unmap(), int(to.Port())
	family, addr := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: port})
	if ip.Is4() {
		family, addr = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	if err = setOptions(fd, tcpOptions...); err == nil && sendsAtOnce {
		err = setOptions(fd, option{unix.IPPROTO_TCP, unix.TCP_QUICKACK, 0})
	}
	if err == nil {
		if err = unix.Connect(fd, addr); err == nil || err == unix.EINPROGRESS { //nolint:errorlint // never wrapped
			return fd, nil
		}
		err = os.NewSyscallError("connect", err)
	}
	sysClose(fd)
	return -1, err
}

// awaitConnection waits until the socket is writable, which ends a connect.
func (c *sock) awaitConnection(t *Task, due clock.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.task, c.writeDue = t, due
	defer func() { c.task, c.writeDue = nil, 0 }()
	for c.blocked && !c.closing {
		if due.Expired() {
			return os.ErrDeadlineExceeded
		}
		c.wakeAt(due)
		c.wait()
	}
	if c.closing {
		return c.writeErr
	}
	if failed, ok := errors.AsType[*os.SyscallError](c.readErr); ok { // the loop has read the cause
		return os.NewSyscallError("connect", failed.Err)
	}
	return nil
}

// duplicate returns a descriptor for the same socket that Go's netpoller does
// not know, once the original is closed.
func duplicate(c syscall.Conn) (fd int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return -1, err
	}
	if closed := raw.Control(func(s uintptr) { fd, err = unix.FcntlInt(s, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return -1, closed
	}
	return fd, os.NewSyscallError("fcntl", err)
}
