//go:build unix

package netio

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

func descriptorLimit() int64 {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int64(min(limit.Cur, 1<<23))
}

// socketIsQuiet reports, without waiting, whether c is open and has no input.
func socketIsQuiet(c net.Conn) (quiet bool) {
	if raw, err := c.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			var probe [1]byte
			_, _, err := unix.Recvfrom(int(fd), probe[:], unix.MSG_PEEK)
			quiet = errors.Is(err, unix.EAGAIN)
		})
	}
	return quiet
}
