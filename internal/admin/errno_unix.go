//go:build unix

package admin

import "syscall"

const errnoAddressInUse = syscall.EADDRINUSE
