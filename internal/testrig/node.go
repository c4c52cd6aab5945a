package testrig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
)

// FreeNodeAddr returns a loopback address for cluster.listen, with two free ports after
// it. They lie below those that the system hands out, so they stay free through a restart.
func FreeNodeAddr() (string, error) {
	const lowest, blocks = 10_000, 5000
	isTaken := func(addr string) bool {
		ln, err := net.Listen("tcp", addr)
		return err != nil || ln.Close() != nil || !isFreeForUDP(addr)
	}
	for range 100 {
		var addrs []string
		for port, i := lowest+3*rand.IntN(blocks), 0; i < 3; i++ {
			addrs = append(addrs, fmt.Sprint("127.0.0.1:", port+i))
		}
		if _, taken := handedOut.LoadOrStore(addrs[0], true); !taken && !slices.ContainsFunc(addrs, isTaken) {
			return addrs[0], nil
		}
	}
	return "", errors.New("no three ports in a row are free")
}
