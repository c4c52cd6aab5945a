package pagecache

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cached returns how many bytes of a mapped file are in the page cache.
func cached(t *testing.T, mapped []byte) int {
	pages := make([]byte, len(mapped)/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	return bytes.Count(pages, []byte{1}) * os.Getpagesize()
}

func TestOnlyTheEndOfAFileStaysCached(t *testing.T) {
	const size = keep + 3*step
	dir := t.TempDir()
	var fs unix.Statfs_t
	if check(t, unix.Statfs(dir, &fs)); fs.Type == unix.TMPFS_MAGIC && os.Getenv("CI") != "true" {
		t.Skip("temporary files have no disk here")
	}
	file, err := os.OpenFile(filepath.Join(dir, "log"), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	check(t, err)
	w, lines := Trimmed(file), bytes.Repeat([]byte("one line of log\n"), step/16)
	defer w.Close()
	for range size / step {
		_, err := w.Write(lines)
		check(t, err)
		check(t, file.Sync())
		for w.(*trimmer).trimming.Load() {
			time.Sleep(time.Millisecond)
		}
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	check(t, err)
	defer func() { check(t, unix.Munmap(mapped)) }()
	if old, recent := cached(t, mapped[:size-keep]), cached(t, mapped[size-keep:]); old > step || recent < keep/2 {
		t.Errorf("%d old and %d recent bytes are cached", old, recent)
	}
	if !bytes.Equal(mapped, bytes.Repeat(lines, size/step)) {
		t.Error("the file has other bytes than were written")
	}
}
