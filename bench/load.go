//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// A load saturates one server. It keeps its connections while it is paused,
// so that servers can take turns far shorter than a load takes to start.
type load interface {
	pause() error
	resume() error
	count() (int, error) // of requests; only its growth means anything
	stop() (failed int, err error)
}

// A loadProcess is a program that makes load, paused by signal.
type loadProcess struct {
	*exec.Cmd
	output bytes.Buffer
}

func (s *server) startLoadProcess(name string, args ...string) (*loadProcess, error) {
	p := &loadProcess{Cmd: pinned(exec.Command(name, args...), s.rig.cpus[1])}
	p.Dir, p.Stdout, p.Stderr = s.dir, &p.output, &p.output
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return p, p.Start()
}

func (p *loadProcess) pause() error { return p.Process.Signal(syscall.SIGSTOP) }

func (p *loadProcess) resume() error { return p.Process.Signal(syscall.SIGCONT) }

// rampUp waits until l has made n more requests, and a little longer.
func rampUp(ctx context.Context, l load, n int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, replyTimeout, errors.New("no replies"))
	defer cancel()
	first, err := l.count()
	for now := first; err == nil && now < first+n; {
		if now, err = l.count(); err == nil {
			err = sleep(ctx, 25*time.Millisecond)
		}
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
