package store

import (
	"bytes"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLentPagesOutliveTheirExtent(t *testing.T) {
	const size = 40_000 // not whole pages, and within a socket's buffer
	s := newStore(t, mib)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pair[0])
	receiver := os.NewFile(uintptr(pair[1]), "receiver")
	defer receiver.Close()

	lent := hold(t, s, keyOf(1), bodyOf(1, size))
	extent, offset := lent.Offset, lent.Offset
	if n, err := unix.Sendfile(pair[0], int(lent.File.Fd()), &offset, size); n != size {
		t.Fatalf("sendfile took %d bytes: %v", n, err)
	}
	s.Remove(lent)
	lent.Release()
	next := hold(t, s, keyOf(2), bodyOf(2, size))
	defer next.Release()
	if next.Offset != extent {
		t.Fatalf("the extent at %d was not reused: got %d", extent, next.Offset)
	}

	got := make([]byte, size)
	if _, err := io.ReadFull(receiver, got); err != nil || !bytes.Equal(got, bodyOf(1, size)) {
		t.Errorf("the socket yields other bytes than were sent (error: %v)", err)
	}
}
