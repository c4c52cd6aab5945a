//go:build !linux

package testrig

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate leaves the child in this process's group, where an interrupt from
// the terminal reaches it: only Linux can tie its life to ours.
func isolate(*exec.Cmd) {}

func terminate(p *os.Process) {
	if p.Signal(syscall.SIGTERM) != nil { // Windows has no such signal.
		kill(p)
	}
}

func kill(p *os.Process) { _ = p.Kill() }
