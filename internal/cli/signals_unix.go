//go:build unix

package cli

import (
	"os"
	"syscall"
)

var reopenSignals = []os.Signal{syscall.SIGUSR1}
