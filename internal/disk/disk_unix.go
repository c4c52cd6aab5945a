//go:build unix

package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// ReadFlags open a file without waiting, even if a FIFO or a terminal has just taken its place.
const ReadFlags = os.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY

// OpenLimit returns how many files the process may have open.
func OpenLimit() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<23))
}

// Absent reports whether an error means that a name leads to nothing.
func Absent(errno unix.Errno) bool {
	return errno == unix.ENOENT || errno == unix.ENOTDIR || errno == unix.ELOOP ||
		errno == unix.ENAMETOOLONG || errno == unix.EILSEQ || errno == unix.EINVAL
}
