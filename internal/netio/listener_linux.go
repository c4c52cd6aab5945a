package netio

import (
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"edgego/internal/handover"
)

// loopListener accepts on one loop and spreads the connections over all.
// Its socket's mutex guards it.
type loopListener struct {
	tuner
	sock   *sock
	addr   net.Addr
	accept AcceptFunc
	paused bool // also before Serve
	closed chan struct{}
}

func (g *loopGroup) listen(ln net.Listener, clientsFirst bool) (Listener, error) {
	defer ln.Close()
	fd, err := duplicate(ln.(syscall.Conn))
	if err != nil {
		return nil, err
	}
	// Connections inherit the options, which saves setting them on each.
	if err := setOptions(fd, append(tcpOptions, option{unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, oneIf(clientsFirst)})...); err != nil {
		sysClose(fd)
		return nil, err
	}
	c := g.newSock(fd, g.leastLoaded())
	c.listener = &loopListener{tuner: newTuner(ln, c.control), sock: c, addr: ln.Addr(), paused: true, closed: make(chan struct{})}
	if err := g.enrol(c); err != nil {
		return nil, err
	}
	handover.Moved(ln.(syscall.Conn), c.control)
	return c.listener, nil
}

// control is a handover.Control.
func (c *sock) control(f func(fd uintptr)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return net.ErrClosed
	}
	f(uintptr(c.fd))
	return nil
}

func (ln *loopListener) Addr() net.Addr { return ln.addr }

func (ln *loopListener) Serve(accept AcceptFunc) {
	ln.accept = accept
	ln.resume()
}

func (ln *loopListener) Close() error {
	err := ln.sock.Close()
	<-ln.closed
	return err
}

// acceptWaiting takes connections from the backlog.
func (ln *loopListener) acceptWaiting() {
	c := ln.sock
	if !c.readable || ln.paused {
		return
	}
	// Each later arrival is a new event. Where the count is not kept, accept tells.
	waiting := sysBacklog(c.fd)
	for accepted := range max(c.loop.rhythm.accepts, minAccepts) {
		if waiting > 0 && accepted == waiting {
			c.readable = false
		}
		if !c.readable || !ln.mayAccept() {
			return
		}
		switch fd, peer, errno := sysAccept(c.fd); errno {
		case 0:
			ln.admit(fd, peer)
		case unix.EAGAIN:
			c.readable = false
		case unix.ECONNABORTED, unix.EINTR:
		default:
			ln.pause()
		}
	}
	c.post()
}

func (ln *loopListener) mayAccept() bool {
	if !ln.sock.loop.group.budget.admits() {
		ln.pause()
	}
	return !ln.paused
}

func (ln *loopListener) pause() {
	if ln.paused {
		return
	}
	ln.paused = true
	time.AfterFunc(acceptPause, ln.resume)
}

func (ln *loopListener) resume() {
	ln.sock.mu.Lock()
	defer ln.sock.mu.Unlock()
	ln.paused = false
	ln.sock.post()
}

// chooseLoop balances connections. Within a crowd a few more make no difference,
// and keeping them here saves waking another loop for each.
func (ln *loopListener) chooseLoop() *loop {
	const slack = 16
	own := ln.sock.loop
	least := own.group.leastLoaded()
	if own.rhythm.lastSockets >= crowd && own.sockets.Load() <= least.sockets.Load()+slack {
		return own
	}
	return least
}

func (ln *loopListener) admit(fd int, peer netip.AddrPort) {
	g := ln.sock.loop.group
	g.budget.countAccepted()
	c := g.newSock(fd, ln.chooseLoop())
	c.peer, c.accepted, c.opened = peer, true, ln.sock.loop.batchStart
	// Enrolled first, since it can be closed as soon as the AcceptFunc has it.
	_ = g.enrol(c) // cannot fail for an accepted socket
	c.park(ln.accept(c))
}
