package netio

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	inputEvents  = unix.EPOLLIN | unix.EPOLLRDHUP
	brokenEvents = unix.EPOLLERR | unix.EPOLLHUP
)

// epoll is the poller that reports readiness by edges, and leaves reads and
// sends to plain system calls.
type epoll struct {
	loop      *loop
	set       int
	collected []unix.EpollEvent
	received  [inboxLimit]byte
}

func newEpoll(l *loop) (poller, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &epoll{loop: l, set: set, collected: make([]unix.EpollEvent, 0, 256)}
	for _, fd := range [...]int{l.gate.bell, l.gate.alarm} {
		if err := p.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN, 0); err != nil {
			p.close()
			return nil, err
		}
	}
	return p, nil
}

func (p *epoll) control(op, fd int, events uint32, id sockID) error {
	return os.NewSyscallError("epoll_ctl", epollControl(p.set, op, fd, events|unix.EPOLLET, id))
}

func (p *epoll) fd() int { return p.set }

// watch puts off registering an accepted socket. Its request has often arrived
// already, and may be its last.
func (p *epoll) watch(c *sock) error {
	if c.handler == nil {
		return p.register(c)
	}
	c.readable = true
	c.post()
	return nil
}

func (p *epoll) register(c *sock) error {
	op, events := unix.EPOLL_CTL_ADD, uint32(inputEvents)
	if c.registered {
		op = unix.EPOLL_CTL_MOD
	}
	if c.blocked {
		events |= unix.EPOLLOUT
	}
	c.registered, c.watchesOutput = true, c.blocked
	return p.control(op, c.fd, events, c.id)
}

// receive fills an empty inbox, and reports whether it did.
func (p *epoll) receive(c *sock) bool {
	if !c.readable || c.isBulk() || c.inbox.buf != nil || c.listener != nil || c.closing {
		return false
	}
	n := c.receive(p.received[:])
	if n > 0 {
		c.deliver(p.received[:n])
	}
	return n > 0
}

func (p *epoll) update(c *sock) {
	if c.listener != nil && !c.closing {
		c.listener.acceptWaiting()
	}
	if p.receive(c) && !c.registered && c.window == 0 {
		c.post() // decide once its handler has had a turn
		return
	}
	if c.flushing {
		c.send(nil)
	}
	if !c.finished() && (!c.registered || c.blocked && !c.watchesOutput) {
		if err := p.register(c); err != nil {
			c.abort(err)
		}
	}
	if c.finished() {
		sysClose(c.forget())
		if c.listener != nil {
			close(c.listener.closed)
		}
	}
}

func (p *epoll) submit() {}

func (p *epoll) collect(wait bool) {
	events := p.collected[:cap(p.collected)]
	n, errno := sysEpollWait(p.set, events, wait)
	if errno == unix.EINTR {
		n = 0
	} else if errno != 0 {
		must("epoll_wait", errno)
	}
	p.collected = events[:n]
}

func (p *epoll) dispatch() {
	for _, e := range p.collected {
		c := p.loop.group.find(sockID(uint32(e.Fd)) | sockID(uint32(e.Pad))<<32)
		if c == nil {
			continue
		}
		c.mu.Lock()
		c.becameReady(e.Events)
		c.settle()
		c.mu.Unlock()
	}
}

func (p *epoll) close() { _ = unix.Close(p.set) }

// becameReady applies a readiness mask, from epoll or from a poll in io_uring.
func (c *sock) becameReady(events uint32) {
	if events&(inputEvents|brokenEvents) != 0 && !c.ring.receiving {
		c.readable = true
	}
	if events&(unix.EPOLLOUT|brokenEvents) != 0 {
		c.blocked = false
	}
	if events&(unix.EPOLLRDHUP|brokenEvents) != 0 {
		c.peerLeft()
	}
}
