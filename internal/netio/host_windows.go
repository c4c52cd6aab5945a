package netio

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// descriptorLimit is nominal: Windows has no such limit on sockets.
func descriptorLimit() int64 { return 1 << 23 }

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// socketIsQuiet reports, without waiting, whether c is open and has no input.
func socketIsQuiet(c net.Conn) (quiet bool) {
	const pollReadNormal = 0x100
	if raw, err := c.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			probe := struct {
				fd              uintptr
				events, results int16
			}{fd: fd, events: pollReadNormal}
			ready, _, _ := wsaPoll.Call(uintptr(unsafe.Pointer(&probe)), 1, 0)
			quiet = int32(ready) == 0
		})
	}
	return quiet
}
