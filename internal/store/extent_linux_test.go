package store

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lend queues memory on a TCP socket by reference, as the engines do. Most of it
// stays unsent until the returned peer reads.
func lend(t *testing.T, memory []byte) (peer net.Conn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	raw, err := listener.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) { check(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 8<<10)) }))
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	check(t, err)
	t.Cleanup(func() { _ = unix.Close(socket) })
	var pipe [2]int
	check(t, errors.Join(
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_SNDBUF, 128<<10),
		unix.Connect(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: listener.Addr().(*net.TCPAddr).Port}),
		unix.Pipe(pipe[:])))
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	peer, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { _ = peer.Close() })

	vector := []unix.Iovec{{Base: &memory[0]}}
	vector[0].SetLen(len(memory))
	if n, err := unix.Vmsplice(pipe[1], vector, 0); n != len(memory) {
		t.Fatalf("vmsplice took %d bytes: %v", n, err)
	}
	if n, err := unix.Splice(pipe[0], nil, socket, nil, len(memory), 0); int(n) != len(memory) {
		t.Fatalf("splice took %d bytes: %v", n, err)
	}
	if unsent, err := unix.IoctlGetInt(socket, unix.SIOCOUTQNSD); unsent < len(memory)/2 {
		t.Fatalf("only %d bytes are unsent: %v", unsent, err)
	}
	return peer
}

func TestLentPagesOutliveTheirExtent(t *testing.T) {
	const size = 60_000 // not whole pages, and within a pipe
	for name, c := range map[string]struct {
		hold      func(*testing.T, *Store, Key, []byte) *Object
		laterSize int
	}{
		"plain":  {func(t *testing.T, s *Store, key Key, body []byte) *Object { return hold(t, s, key, body) }, size},
		"packed": {holdPacked, packAtOnce - 10_000},
	} {
		t.Run(name, func(t *testing.T) {
			s := newPackingStore(t)
			lent := c.hold(t, s, keyOf(1), bodyOf(1, size))
			peer, address := lend(t, lent.Body), &lent.Body[0]
			s.Remove(lent)
			lent.Release()

			later := bodyOf(2, c.laterSize)
			eventually(t, "another body has the address", func() bool {
				o := c.hold(t, s, keyOf(2), later)
				defer o.Release()
				s.Remove(o)
				return &o.Body[0] == address
			})
			got := make([]byte, size)
			if _, err := io.ReadFull(peer, got); err != nil || !bytes.Equal(got, bodyOf(1, size)) {
				t.Errorf("the socket yields other bytes than were sent (error: %v)", err)
			}
			awaitEmpty(t, s)
		})
	}
}
