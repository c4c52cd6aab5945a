// Package testrig runs real servers as child processes on loopback, for the
// end-to-end tests and the benchmark.
package testrig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	startTimeout = 30 * time.Second
	stopTimeout  = 5 * time.Second
)

// A Process is a running server.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Serve starts cmd in dir and returns once it accepts connections on addr.
// The caller must call Stop.
func Serve(cmd *exec.Cmd, dir, addr string) (*Process, error) {
	log, err := os.CreateTemp(dir, "output-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The status stays in cmd.ProcessState.
		close(p.exited)
	}()
	if err := p.awaitListener(addr); err != nil {
		p.Stop()
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, p.Output())
	}
	return p, nil
}

func (p *Process) awaitListener(addr string) error {
	deadline := time.After(startTimeout)
	for {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		if err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return fmt.Errorf("ended before listening: %s", p.cmd.ProcessState)
		case <-deadline:
			return fmt.Errorf("not listening after %s: %w", startTimeout, err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns what the process has written to stdout and stderr.
func (p *Process) Output() string {
	out, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// Stop asks the process to end, kills it if it lingers, and waits for it.
func (p *Process) Stop() {
	terminate(p.cmd.Process)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill ends the process at once, and waits for it.
func (p *Process) Kill() {
	kill(p.cmd.Process)
	<-p.exited
}

// Tool returns the path of an installed program. It also looks in /usr/sbin,
// where Debian keeps servers and which only root has in PATH.
func Tool(name string) (string, error) {
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", name)
}
