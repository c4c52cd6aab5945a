package netio

import (
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// multishotRoom is the number of spare descriptors below which accepting
	// goes one at a time: a multishot accept may empty the whole backlog.
	multishotRoom = 8192
	// ringVector is the most segments in a send through the ring.
	ringVector = 4
)

// request says which of a socket's operations a completion is for. It rides in
// the top byte of the user data, above the sockID.
type request uint8

const (
	requestOther request = iota
	requestGate
	requestReceive // or accept, on a listener
	requestPollInput
	requestPollOutput
	requestSend
)

func (r request) of(id sockID) uint64 { return uint64(r)<<56 | uint64(id) }

// ringState is what io_uring has in flight for a socket. A multishot receive
// fills the inbox; a socket in bulk use is polled instead.
type ringState struct {
	used       bool // the socket is on the uring engine
	receiving  bool // a receive or accept is armed, so direct reads are barred
	polling    bool // a poll for input is armed
	cancelling bool // one of those two is being cancelled
	sending    bool // the kernel has the front of the queue
}

// uring is the poller on io_uring. Sends carry MSG_DONTWAIT and so finish
// during submission: the kernel never holds a buffer of ours for longer.
type uring struct {
	loop *loop
	ring *ring
	// messages has the arguments of the vectored send in each submission slot.
	messages [ringEntries]struct {
		header unix.Msghdr
		vector [ringVector]unix.Iovec
	}
}

func newUring(l *loop) (poller, error) {
	r, err := newRing()
	if err != nil {
		return nil, err
	}
	if err := probeMultishotReceive(r); err != nil {
		r.close()
		return nil, err
	}
	p := &uring{loop: l, ring: r}
	p.watchGate(l.gate.bell)
	p.watchGate(l.gate.alarm)
	return p, nil
}

// probeMultishotReceive tries the newest feature that the engine needs.
func probeMultishotReceive(r *ring) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0]) //nolint:errcheck // nothing was written
	_ = unix.Close(pair[1])
	r.push(receive(pair[0], 0))
	r.enter(true)
	err = errors.New("multishot receive needs Linux 6.0")
	for e := range r.completions {
		if e.result == 0 {
			err = nil
		}
		if e.flags&cqeBuffer != 0 {
			r.provide(uint16(e.flags >> cqeBufferShift))
		}
	}
	return err
}

func receive(fd int, userData uint64) sqe {
	return sqe{opcode: opRecv, flags: sqeBufferSelect, ioprio: recvMultishot, fd: int32(fd), userData: userData}
}

func (p *uring) poll(fd int, events, flags uint32, userData uint64) {
	p.ring.push(sqe{opcode: opPollAdd, fd: int32(fd), opFlags: events, length: flags, userData: userData})
}

func (p *uring) watchGate(fd int) { p.poll(fd, unix.POLLIN, pollAddMulti, requestGate.of(sockID(fd))) }

func (p *uring) cancel(userData uint64) {
	p.ring.push(sqe{opcode: opAsyncCancel, flags: sqeSkipSuccess, addr: userData})
}

func (p *uring) fd() int { return p.ring.fd }

func (p *uring) watch(c *sock) error {
	c.ring.used = true
	c.post()
	return nil
}

func (p *uring) update(c *sock) {
	if c.listener != nil {
		p.updateListener(c)
		return
	}
	if c.flushing && c.out.size > 0 && c.canSend() {
		p.send(c)
	}
	if c.finished() {
		p.closeSock(c)
		return
	}
	if c.blocked && !c.watchesOutput {
		c.watchesOutput = true
		p.poll(c.fd, unix.POLLOUT, 0, requestPollOutput.of(c.id))
	}
	if c.readErr == nil && !c.closing && p.switchInput(c, !c.isBulk(), c.isBulk()) {
		p.ring.push(receive(c.fd, requestReceive.of(c.id)))
	}
}

func (p *uring) updateListener(c *sock) {
	ln := c.listener
	roomy := p.loop.group.budget.acceptable() > multishotRoom
	active := !c.closing && !ln.paused
	if p.switchInput(c, active && roomy, active && !roomy) {
		p.ring.push(sqe{opcode: opAccept, ioprio: acceptMultishot, fd: int32(c.fd),
			opFlags: unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC, userData: requestReceive.of(c.id)})
	}
	switch {
	case !c.closing:
		ln.acceptWaiting()
	case !c.ring.receiving && !c.ring.polling: // no accepted descriptor can be lost now
		_ = unix.Close(c.forget())
		close(ln.closed)
	}
}

// switchInput moves a socket towards having a multishot receive armed, or a
// poll, or neither, with never both at once. It reports whether the caller
// must now arm the receive.
func (p *uring) switchInput(c *sock, receiving, polling bool) bool {
	switch s := &c.ring; {
	case s.cancelling:
	case s.receiving && !receiving:
		s.cancelling = true
		p.cancel(requestReceive.of(c.id))
	case s.polling && !polling:
		s.cancelling = true
		p.cancel(requestPollInput.of(c.id))
	case polling && !s.polling:
		s.polling = true
		p.poll(c.fd, inputEvents, pollAddMulti, requestPollInput.of(c.id))
	case receiving && !s.receiving:
		s.receiving, c.readable = true, false
		return true
	}
	return false
}

func (p *uring) send(c *sock) {
	pending := c.out.pending()
	if len(pending) > ringVector || pending[len(pending)-1].data == nil {
		c.send(nil)
		return
	}
	m := &p.messages[p.ring.slot()]
	vector, size := c.gather(m.vector[:0])
	if size < c.out.size {
		c.send(nil)
		return
	}
	e := sqe{
		opcode: opSend, fd: int32(c.fd), addr: address(vector[0].Base), length: uint32(size),
		opFlags:  uint32(c.sendFlags(size)) | unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL,
		userData: requestSend.of(c.id),
	}
	if len(vector) > 1 {
		m.header = unix.Msghdr{Iov: &vector[0]}
		m.header.SetIovlen(len(vector))
		e.opcode, e.addr, e.length = opSendmsg, address(&m.header), 1
	}
	c.ring.sending = true
	p.ring.push(e)
}

// closeSock closes through the ring, behind the entries that name the descriptor.
func (p *uring) closeSock(c *sock) {
	if c.watchesOutput {
		p.cancel(requestPollOutput.of(c.id))
	}
	p.switchInput(c, false, false)
	p.ring.push(sqe{opcode: opClose, flags: sqeSkipSuccess, fd: int32(c.forget())})
}

func (p *uring) submit() {
	if p.ring.unsubmitted() > 0 {
		p.ring.enter(false)
	}
	p.dispatch()
	if p.ring.unsubmitted() > 0 {
		p.ring.enter(false)
	}
}

func (p *uring) collect(wait bool) {
	if !p.ring.hasCompletions() {
		p.ring.enter(wait)
	}
}

func (p *uring) dispatch() {
	for e := range p.ring.completions {
		var data []byte
		if e.flags&cqeBuffer != 0 {
			id := uint16(e.flags >> cqeBufferShift)
			data = p.ring.buffer(id)[:max(e.result, 0)]
			p.ring.provide(id)
		}
		kind, id := request(e.userData>>56), sockID(e.userData<<8>>8)
		if kind == requestGate && e.flags&cqeMore == 0 {
			p.watchGate(id.fd())
		}
		if c := p.loop.group.find(id); c != nil {
			c.mu.Lock()
			c.complete(kind, e, data)
			c.settle()
			c.mu.Unlock()
		}
	}
	p.ring.publishBuffers()
}

// complete applies a completion to its socket.
func (c *sock) complete(kind request, e cqe, data []byte) {
	n, errno, last := max(int(e.result), 0), unix.Errno(max(-e.result, 0)), e.flags&cqeMore == 0
	switch s := &c.ring; kind {
	case requestSend:
		s.sending = false
		if c.writeErr != nil {
			c.out.drop()
		} else {
			c.sent(n, errno)
		}
	case requestPollOutput:
		c.watchesOutput, c.blocked = false, false
	case requestPollInput:
		c.becameReady(uint32(n))
		if last {
			s.polling, s.cancelling = false, false
		}
	case requestReceive:
		if last {
			s.receiving, s.cancelling = false, false
		}
		c.completeReceive(n, errno, data)
	}
}

func (c *sock) completeReceive(n int, errno unix.Errno, data []byte) {
	switch {
	case errno == unix.ECANCELED, errno == unix.ENOBUFS: // update arms what is wanted now
	case c.listener != nil && errno == 0:
		c.listener.admit(n, netip.AddrPort{})
	case c.listener != nil:
		c.listener.pause()
	case len(data) == 0:
		if c.received(n, errno); c.readErr != nil {
			c.peerLeft()
		}
	case !c.closing:
		c.deliver(data)
	}
}

func (p *uring) close() { p.ring.close() }
