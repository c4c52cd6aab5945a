package disk

import (
	"io/fs"
	"syscall"
)

func details(info fs.FileInfo) (Identity, int64) {
	st := info.Sys().(*syscall.Stat_t)
	return Identity{uint64(st.Dev), st.Ino}, st.Ctimespec.Nano()
}
