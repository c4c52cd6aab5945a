//go:build linux

package main

import (
	"crypto/tls"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// secure answers every TLS record with the same small reply, through crypto/tls.
// Handshakes are not what it measures, so they hold up the loop.
type secure struct {
	*loop
	config *tls.Config
	reply  []byte
	conns  [maxFiles]*tls.Conn
}

func (s *secure) accepted(fd int) {
	raw := &socket{fd: fd, waits: true}
	s.conns[fd] = tls.Server(raw, s.config)
	if s.conns[fd].Handshake() != nil {
		release(fd)
		return
	}
	raw.waits = false
	s.watch(fd)
	s.ready(fd, unix.EPOLLIN) // A request may have come with the handshake's end.
}

func (s *secure) ready(fd int, events uint32) {
	_, err := s.conns[fd].Read(s.buf[:])
	if err == nil {
		_, err = s.conns[fd].Write(s.reply)
	}
	if events&hungUp != 0 || err != nil && err != unix.EAGAIN { //nolint:errorlint // crypto/tls passes it on as it is.
		release(fd)
	}
}

// A socket is as much of a net.Conn as crypto/tls uses here. EAGAIN counts as
// temporary there, so a connection survives it.
type socket struct {
	net.Conn
	fd    int
	waits bool // for input, instead of returning EAGAIN
}

func (s *socket) Read(p []byte) (int, error) {
	if s.waits {
		for fds := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}; fds[0].Revents == 0; {
			_, _ = unix.Poll(fds, -1) // A signal may interrupt it.
		}
	}
	switch n, errno := recv(s.fd, p); {
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

func (s *socket) Write(p []byte) (int, error) {
	if n, _ := send(s.fd, p, 0); n < len(p) {
		return n, io.ErrShortWrite
	}
	return len(p), nil
}
