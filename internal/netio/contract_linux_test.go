package netio

import (
	"errors"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edgego/internal/clock"
	"edgego/internal/msg"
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

func TestMappedBytesAreCopiedWhereLendingIsRefused(t *testing.T) {
	e, content := openEngine(t, "epoll", 1), randomBytes(1, 12<<20)
	e.driver.(*loopGroup).pipes.noLending.Store(true)
	address, done := serve(t, e, func(c Conn, _ *Task) error {
		return c.WriteFile(FileRange{Length: int64(len(content)), Mapped: content}, nil)
	})
	expectAll(t, greet(t, address), content)
	check(t, receiveFrom(t, done))
}

// A listener with a full backlog leaves a connect unanswered.
func TestDialEndsAtItsDeadlineOrCancellation(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	check(t, err)
	t.Cleanup(func() { sysClose(fd) })
	check(t, errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(fd, 0)))
	address := sysName(unix.SYS_GETSOCKNAME, fd).String()
	dial(t, address)
	onEachEngine(t, func(t *testing.T, e *Engine) {
		_, err := e.Dial(Dialing{Network: "tcp", Address: address, Due: clock.Now().Add(50 * time.Millisecond)})
		if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
			t.Errorf("past the deadline: %v", err)
		}
		cancel := new(msg.Cancel)
		time.AfterFunc(20*time.Millisecond, cancel.Fire)
		if _, err := e.Dial(Dialing{Network: "tcp", Address: address, Cancel: cancel}); err == nil {
			t.Error("a cancelled dial succeeded")
		}
	})
}
