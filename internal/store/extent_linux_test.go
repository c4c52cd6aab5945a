package store

import (
	"bytes"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// lend queues memory on a socket by reference, as the engines do.
func lend(t *testing.T, socket int, memory []byte) {
	t.Helper()
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	vector := []unix.Iovec{{Base: &memory[0]}}
	vector[0].SetLen(len(memory))
	if n, err := unix.Vmsplice(pipe[1], vector, 0); n != len(memory) {
		t.Fatalf("vmsplice took %d bytes: %v", n, err)
	}
	if n, err := unix.Splice(pipe[0], nil, socket, nil, len(memory), 0); int(n) != len(memory) {
		t.Fatalf("splice took %d bytes: %v", n, err)
	}
}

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
	extent := &lent.Body[0]
	lend(t, pair[0], lent.Body)
	s.Remove(lent)
	lent.Release()
	next := hold(t, s, keyOf(2), bodyOf(2, size))
	defer next.Release()
	if &next.Body[0] != extent {
		t.Fatal("the extent was not reused")
	}

	got := make([]byte, size)
	if _, err := io.ReadFull(receiver, got); err != nil || !bytes.Equal(got, bodyOf(1, size)) {
		t.Errorf("the socket yields other bytes than were sent (error: %v)", err)
	}
}
