//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

//go:embed load.lua
var loadScript []byte

// wrk saturates a server: each connection sends a request when it has the last reply.
type wrk struct {
	dir string
	cpu int
}

// A window is what happened during a stretch of steady load. Connecting, and
// the replies that are cut off at the end, fall outside it.
type window struct {
	requests     int
	elapsed, cpu time.Duration
	memory       int // at its end
	errors       int // in the whole run
}

func newWrk(dir string, cpu int) (*wrk, error) {
	return &wrk{dir, cpu}, errors.Join(
		os.WriteFile(filepath.Join(dir, "load.lua"), loadScript, 0o600),
		os.WriteFile(filepath.Join(dir, "counter"), make([]byte, 8), 0o600))
}

// run loads the server at addr, and measures its processes for d.
func (k *wrk) run(ctx context.Context, addr string, w workload, server family, d time.Duration) (window, error) {
	if err := os.WriteFile(filepath.Join(k.dir, "requests"), []byte(strings.Join(w.requests(), "\x00")), 0o600); err != nil {
		return window{}, err
	}
	before, err := k.sent()
	if err != nil {
		return window{}, err
	}
	seconds := func(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }
	cmd := pinned(exec.Command("wrk", "-t", "1", "-c", strconv.Itoa(w.connections()),
		"-d", seconds(d+2*replyTimeout), "--timeout", seconds(replyTimeout),
		"-s", "load.lua", "http://"+addr, "--", "counter", "requests", uniqueMark), k.cpu)
	var out bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = k.dir, &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return window{}, err
	}

	var win window
	if err = k.rampUp(ctx, before+2*w.connections()); err == nil {
		win, err = k.measure(ctx, server, d)
	}
	// An interrupt makes wrk stop and report.
	if err := errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		return window{}, fmt.Errorf("wrk: %w\n%s", err, &out)
	}
	win.errors, err = strconv.Atoi(field(out.String(), "failed"))
	return win, err
}

// rampUp waits until wrk's counter reaches count, and a little longer.
func (k *wrk) rampUp(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, replyTimeout, errors.New("no replies"))
	defer cancel()
	for sent := 0; sent < count; {
		var err error
		if sent, err = k.sent(); err != nil {
			return err
		}
		if err := sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (k *wrk) measure(ctx context.Context, server family, d time.Duration) (window, error) {
	first, err := k.sent()
	if err != nil {
		return window{}, err
	}
	start, cpu := time.Now(), server.cpuTimes()
	if err := sleep(ctx, d); err != nil {
		return window{}, err
	}
	last, err := k.sent()
	if err != nil {
		return window{}, err
	}
	if last == first {
		return window{}, errors.New("the server stalled")
	}
	return window{
		requests: last - first,
		elapsed:  time.Since(start),
		cpu:      server.cpuTimes().since(cpu),
		memory:   server.memory(),
	}, nil
}

// sent returns the number of requests that all runs have sent.
func (k *wrk) sent() (int, error) {
	counter, err := os.ReadFile(filepath.Join(k.dir, "counter"))
	if err != nil {
		return 0, err
	}
	return int(binary.NativeEndian.Uint64(counter)), nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
