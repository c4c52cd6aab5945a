//go:build linux

package main

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"
)

const pipeSize = 128 << 10

// relay joins each client to an origin connection of its own.
type relay struct {
	*loop
	origin unix.Sockaddr
	splice bool
	flows  [maxFiles]*flow // by the descriptor that they read
}

// A flow is one direction of a relayed connection.
type flow struct {
	from, to int
	pipe     []int  // nil unless the flow splices
	piped    int    // bytes waiting in pipe
	unsent   []byte // bytes that a copying flow has read and could not send
}

func (f *flow) blocked() bool { return f.piped > 0 || len(f.unsent) > 0 }

func (r *relay) accepted(client int) {
	origin := newSocket()
	if err := unix.Connect(origin, r.origin); !errors.Is(err, unix.EINPROGRESS) {
		check(err)
	}
	replies := &flow{from: origin, to: client}
	if r.splice {
		replies.pipe = make([]int, 2)
		check(unix.Pipe(replies.pipe))
		must(unix.FcntlInt(uintptr(replies.pipe[0]), unix.F_SETPIPE_SZ, pipeSize))
	}
	r.flows[client], r.flows[origin] = &flow{from: client, to: origin}, replies
	r.watch(client)
	r.watch(origin)
}

func (r *relay) ready(fd int, events uint32) {
	out := r.flows[fd]
	if out == nil {
		return // Closed with its other end, earlier in this batch.
	}
	in := r.flows[out.to]
	if events&hungUp != 0 || events&unix.EPOLLIN != 0 && !r.pump(out) || in.blocked() && !r.pump(in) {
		r.end(out)
		r.end(in)
	}
}

func (r *relay) end(f *flow) {
	r.flows[f.from] = nil
	release(f.from)
	for _, fd := range f.pipe {
		release(fd)
	}
}

// pump moves bytes until either side would block, and reports whether the flow is still open.
func (r *relay) pump(f *flow) bool {
	if f.pipe != nil {
		return f.splice() == unix.EAGAIN
	}
	return f.copy(r.buf[:]) == unix.EAGAIN
}

func (f *flow) splice() (errno unix.Errno) {
	for {
		for f.piped > 0 {
			n, errno := splice(f.pipe[0], f.to, f.piped)
			if errno != 0 {
				return errno
			}
			f.piped -= n
		}
		if f.piped, errno = splice(f.from, f.pipe[1], pipeSize); f.piped == 0 {
			return errno
		}
	}
}

func (f *flow) copy(buf []byte) unix.Errno {
	for drained := false; ; {
		for len(f.unsent) > 0 {
			n, errno := send(f.to, f.unsent, 0)
			if errno != 0 {
				f.unsent = bytes.Clone(f.unsent) // buf is shared.
				return errno
			}
			f.unsent = f.unsent[n:]
		}
		if drained {
			return unix.EAGAIN // A short read said so, without another call.
		}
		n, errno := recv(f.from, buf)
		if n == 0 {
			return errno
		}
		f.unsent, drained = buf[:n], n < len(buf)
	}
}
