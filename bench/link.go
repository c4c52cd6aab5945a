//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	linkDelay = 25 * time.Millisecond // each way
	serverIP  = "192.0.2.1"
	clientIP  = "192.0.2.2"
)

// A link joins two new network namespaces, which reach nothing else. It delays
// whole packets, so TCP's own handshake pays too, and needs no netem.
type link struct{ server, client namespace }

// A namespace is a thread in a network namespace of its own. Sockets and
// processes that the thread makes belong there.
type namespace struct {
	jobs chan func()
	tun  *os.File
}

func newLink() (*link, error) {
	l := new(link)
	if err := errors.Join(l.server.open(serverIP), l.client.open(clientIP)); err != nil {
		l.close()
		return nil, fmt.Errorf("making network namespaces, which takes root: %w", err)
	}
	go delay(l.server.tun, l.client.tun)
	go delay(l.client.tun, l.server.tun)
	return l, nil
}

func (l *link) close() {
	for _, n := range []namespace{l.server, l.client} {
		n.tun.Close()
		close(n.jobs)
	}
}

func (n *namespace) open(ip string) error {
	n.jobs = make(chan func())
	go func() {
		runtime.LockOSThread() // For good: the thread ends with the goroutine.
		for job := range n.jobs {
			job()
		}
	}()
	return n.do(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if n.tun, err = openTUN("far"); err != nil {
			return err
		}
		cmd := exec.Command("ip", "-batch", "-")
		cmd.Stdin = strings.NewReader("link set lo up\naddress add " + ip + "/24 dev far\nlink set far up\n")
		cmd.Stderr = os.Stderr
		return cmd.Run()
	})
}

func (n *namespace) do(job func() error) error {
	done := make(chan error)
	n.jobs <- func() { done <- job() }
	return <-done
}

func openTUN(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

// delay passes packets on, each linkDelay late, until from is closed.
func delay(from, to *os.File) {
	type packet struct {
		data []byte
		due  time.Time
	}
	queue := make(chan packet, 4096)
	go func() {
		defer close(queue)
		for buf := make([]byte, 64*kib); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			queue <- packet{bytes.Clone(buf[:n]), time.Now().Add(linkDelay)}
		}
	}()
	for p := range queue {
		// Go's timers wake up to a millisecond late, so the last stretch is polled.
		time.Sleep(time.Until(p.due) - 2*time.Millisecond)
		for time.Now().Before(p.due) {
			time.Sleep(time.Nanosecond)
		}
		_, _ = to.Write(p.data) // A packet may be lost.
	}
}
