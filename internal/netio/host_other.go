//go:build !linux

package netio

import "errors"

var engineKinds = []engineKind{{"std", openStd}}

// Pin needs Linux.
func Pin([]int, *int) error { return errors.New("pinning to CPUs or a NUMA node needs Linux") }
