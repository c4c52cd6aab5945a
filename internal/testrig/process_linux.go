package testrig

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the child a process group, so that kill reaches its workers,
// and ends it if this process dies without calling Stop.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// Signals fail only when the process has already gone.

func terminate(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }

func kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
