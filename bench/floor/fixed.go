//go:build linux

package main

import "golang.org/x/sys/unix"

// fixed answers every read with the same bytes.
type fixed struct {
	*loop
	reply      []byte
	files      []int // copies of reply for sendfile, or none
	head       int   // bytes of reply that are sent by themselves
	cork, once bool
	unsent     [maxFiles]int // bytes of the reply that each connection is still owed
}

// copies returns files that each hold reply. With only one, the sending and
// the receiving core would fight over the reference counts of its pages.
func copies(reply []byte) []int {
	files := make([]int, 64)
	for i := range files {
		files[i] = must(unix.Open(".", unix.O_TMPFILE|unix.O_RDWR|unix.O_NOATIME, 0o600))
		must(unix.Write(files[i], reply))
	}
	return files
}

// accepted answers at once, since the listener defers until a request is in.
// A connection that ends there never costs an epoll_ctl.
func (f *fixed) accepted(fd int) {
	f.unsent[fd] = 0
	if f.serve(fd) {
		f.watch(fd)
	} else {
		release(fd)
	}
}

func (f *fixed) ready(fd int, events uint32) {
	if events&hungUp != 0 || !f.serve(fd) {
		release(fd)
	}
}

// serve starts or continues a reply, and reports whether fd stays open.
func (f *fixed) serve(fd int) bool {
	if f.unsent[fd] == 0 {
		if n, errno := recv(fd, f.buf[:]); n == 0 {
			return errno == unix.EAGAIN
		}
		f.unsent[fd] = len(f.reply)
		f.setCork(fd, 1)
	}
	for f.unsent[fd] > 0 {
		n, errno := f.write(fd, len(f.reply)-f.unsent[fd])
		if errno != 0 {
			return errno == unix.EAGAIN
		}
		f.unsent[fd] -= n
	}
	f.setCork(fd, 0)
	return !f.once
}

func (f *fixed) setCork(fd, on int) {
	if f.cork {
		check(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, on))
	}
}

func (f *fixed) write(fd, offset int) (int, unix.Errno) {
	switch {
	case offset < f.head:
		return send(fd, f.reply[offset:f.head], 0)
	case f.files != nil:
		return sendfile(fd, f.files[fd%len(f.files)], int64(offset), len(f.reply)-offset)
	case f.once:
		return send(fd, f.reply[offset:], unix.MSG_MORE) // The FIN shares the reply's segment.
	default:
		return send(fd, f.reply[offset:], 0)
	}
}
