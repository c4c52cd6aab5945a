// Package disk asks the system what package os does not about files that others
// may be writing: whether one has changed, and whether reading it would wait.
package disk

import (
	"io/fs"
	"time"
)

// Stamp tells the versions of a file apart, once it has settled. The zero Stamp
// stands for no file.
type Stamp struct {
	Identity
	Size     int64
	Modified int64 // Unix nanoseconds; programs can set it
	Changed  int64 // likewise, but they cannot; Modified where the system lacks it
}

// Identity tells files apart, and stays the same when one is written.
type Identity struct{ Device, Number uint64 }

// Tick is more than the step of the clock that systems stamp files with.
const Tick = 20 * time.Millisecond

// coarseTick is the step on file systems that keep no fractions of a second.
const coarseTick = 2 * time.Second

// StampOf returns the stamp of the file that info describes.
func StampOf(info fs.FileInfo) Stamp {
	s := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	s.Identity, s.Changed = details(info)
	return s
}

// Unsettled returns for how long after now a write could still leave the stamp as it is.
func (s Stamp) Unsettled(now time.Time) time.Duration {
	tick := Tick
	if s.Changed%int64(time.Second) == 0 {
		tick = coarseTick
	}
	age := time.Duration(now.UnixNano() - s.Changed)
	if age.Abs() >= tick { // a file server's clock may be ahead
		return 0
	}
	return tick - age
}
