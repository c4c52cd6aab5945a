//go:build !linux

package pagecache

import "os"

func drop(*os.File, int64, int64) {}
