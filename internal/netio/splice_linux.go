package netio

import "golang.org/x/sys/unix"

const pipeSize = 256 << 10

// pipe carries spliced pages from one socket to another.
type pipe struct {
	group   *loopGroup
	out, in int
	held    int // bytes inside
}

// takePipe returns an empty pipe, or nil if descriptors are short.
func (g *loopGroup) takePipe() *pipe {
	select {
	case p := <-g.pipes:
		return p
	default:
	}
	if g.budget.spare() < g.budget.maxOpen/4 || !g.budget.take(2) {
		return nil
	}
	var fds [2]int
	if unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		g.budget.give(2)
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(fds[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe works too
	return &pipe{group: g, out: fds[0], in: fds[1]}
}

// Release keeps the pipe for reuse only if it is empty.
func (p *pipe) Release() {
	if p.held == 0 {
		select {
		case p.group.pipes <- p:
			return
		default:
		}
	}
	p.close()
}

func (p *pipe) close() {
	_ = unix.Close(p.out)
	_ = unix.Close(p.in)
	p.group.budget.give(2)
}

func (c *sock) Splice(src Conn, limit int64) (int64, error) {
	if from, ok := src.(*sock); ok {
		p, err := from.fillPipe(limit)
		if err != nil {
			return 0, err
		}
		if p != nil {
			n := int64(p.held)
			return n, c.enqueue(segment{offset: -1, length: n, owner: p})
		}
	}
	return copyOnce(c, src, limit)
}

// fillPipe waits for input and moves it into a pipe. It returns no pipe if the
// input must be copied instead.
func (c *sock) fillPipe(limit int64) (*pipe, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteRead(false)
	for {
		if err := c.awaitInput(); err != nil || c.inbox.buf != nil {
			return nil, err
		}
		p := c.loop.group.takePipe()
		if p == nil {
			return nil, nil
		}
		if p.held = c.received(sysSplice(c.fd, p.in, min(limit, pipeSize))); p.held > 0 {
			return p, nil
		}
		p.Release()
	}
}
