package testrig

import (
	"net"
	"testing"
)

func TestFreeAddrAvoidsUDPSockets(t *testing.T) {
	const count = 400
	taken := map[string]bool{}
	for range count {
		socket, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = socket.Close() })
		taken[socket.LocalAddr().String()] = true
	}
	for range count {
		if addr, err := FreeAddr(); err != nil || taken[addr] {
			t.Fatalf("got %q, want an address without a UDP socket: %v", addr, err)
		}
	}
}
