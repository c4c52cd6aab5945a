//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "bench: runs only on Linux, whose CPU affinity, process clocks and epoll it needs")
	os.Exit(1)
}
