//go:build unix

package e2e

import (
	"os"
	"syscall"
)

var signals = map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1}
