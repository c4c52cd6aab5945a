package netio

import (
	"os"

	"golang.org/x/sys/unix"
)

// connectUnix never waits: a Unix socket connects at once, or its backlog is full (EAGAIN).
func (g *loopGroup) connectUnix(d *Dialing) (Conn, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		g.budget.give(1)
		return nil, os.NewSyscallError("socket", err)
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: d.Address}); err != nil {
		sysClose(fd)
		g.budget.give(1)
		return nil, os.NewSyscallError("connect", err)
	}
	c, err := g.enrolDialled(fd, d.Shard, false)
	if err != nil {
		g.budget.give(1)
		return nil, err
	}
	return c, nil
}

// Consumed reports whether the peer of a Unix socket has read all that was written to it.
func (c *sock) Consumed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	unread, err := unix.IoctlGetInt(c.fd, unix.SIOCOUTQ)
	return err == nil && unread == 0 && c.out.size == 0
}
