package netio

import (
	"runtime"
	"sync/atomic"
	"testing"
)

func TestParkedConnectionsHoldNoGoroutine(t *testing.T) {
	for _, name := range []string{"epoll", "uring"} {
		t.Run(name, func(t *testing.T) {
			var parked atomic.Int64
			address := echoServer(t, openEngine(t, name, 1), &parked)
			before := runtime.NumGoroutine()
			for range 300 {
				check(t, roundTrip(dial(t, address), []byte("x")))
			}
			eventually(t, "all are parked without a goroutine", func() bool {
				return parked.Load() >= 300 && runtime.NumGoroutine() < before+20
			})
		})
	}
}
