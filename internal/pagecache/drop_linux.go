package pagecache

import (
	"os"

	"golang.org/x/sys/unix"
)

// drop frees the clean pages of a range, and starts writing the dirty ones.
func drop(file *os.File, start, end int64) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), start, end-start, unix.FADV_DONTNEED) })
	}
}
