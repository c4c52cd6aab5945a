// Package crashtest has a folder for the disk tier that tests can fill up, break and crash.
package crashtest

import (
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"edgego/internal/diskcache"
)

// Fault is what is wrong with the disk.
type Fault uint8

// The faults.
const (
	Healthy    Fault = iota
	Full             // no file can be made or grow
	Overfull         // nor be changed in place, as on a file system that copies on write
	Unreadable       // reads fail
	Broken           // everything fails
	Slow             // reads take long
)

const sectorSize = 512

// Folder is a diskcache.Folder that knows what has been synced.
type Folder struct {
	t   testing.TB
	dir string
	// SlowReads counts those that have begun on a Slow disk.
	SlowReads atomic.Int64

	mu            sync.Mutex
	fault         Fault
	capacity      int64
	files         []*os.File
	names, synced map[string]*inode
}

// inode is a file. What it has now is in a real one, for the kernel to send from.
type inode struct {
	*os.File
	folder *Folder
	size   int64
	synced []byte
}

// New returns an empty folder, which must be discarded.
func New(t testing.TB) *Folder {
	dir, err := os.MkdirTemp("", "crashtest")
	if err != nil {
		t.Fatal(err)
	}
	return &Folder{t: t, dir: dir, capacity: math.MaxInt64, names: map[string]*inode{}, synced: map[string]*inode{}}
}

// Discard removes the real files, once no tier uses them.
func (f *Folder) Discard() {
	for _, file := range f.files {
		f.check(file.Close())
	}
	f.check(os.RemoveAll(f.dir))
}

// Set changes the state of the disk.
func (f *Folder) Set(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault, f.capacity = fault, math.MaxInt64
}

// Leave makes it a healthy disk with so many free bytes.
func (f *Folder) Leave(free int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault, f.capacity = Healthy, f.used()+free
}

func (f *Folder) used() (size int64) {
	for _, n := range f.names {
		size += n.size
	}
	return size
}

// Crash returns the folder as it is found after a restart. Of each change that
// was not synced, whether of a name, a size or a sector, the chance is loss that it is undone.
func (f *Folder) Crash(random *rand.Rand, loss float64) *Folder {
	f.mu.Lock()
	defer f.mu.Unlock()
	next, all := New(f.t), maps.Clone(f.synced)
	maps.Copy(all, f.names)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		n := f.names[name]
		if random.Float64() < loss {
			n = f.synced[name]
		}
		if n == nil {
			continue
		}
		data := n.content()
		for at := 0; at < len(data) && loss > 0; at += sectorSize {
			if sector := data[at:min(at+sectorSize, len(data))]; random.Float64() < loss {
				clear(sector)
				copy(sector, n.synced[min(at, len(n.synced)):])
			}
		}
		if random.Float64() < loss {
			data = data[:len(n.synced)+random.IntN(len(data)-len(n.synced)+1)]
		}
		copied := next.create(name, data)
		if next.synced[name], copied.synced = copied, data; loss == 0 { // only the process has died
			next.synced[name], copied.synced = nil, n.synced
			if f.synced[name] == n {
				next.synced[name] = copied
			}
		}
	}
	for name, n := range f.synced {
		if loss == 0 && f.names[name] != n && n != nil {
			next.synced[name] = next.newInode(n.synced)
			next.synced[name].synced = n.synced
		}
	}
	return next
}

// Settle syncs the names, and all files but one, as the kernel may at any time.
func (f *Folder) Settle(except string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.synced = maps.Clone(f.names)
	for name, n := range f.names {
		if name != except {
			n.synced = n.content()
		}
	}
}

// Flip inverts a bit of a file.
func (f *Folder) Flip(name string, offset int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, p := f.names[name], []byte{0}
	_, err := n.File.ReadAt(p, offset)
	f.check(err)
	p[0] ^= 1
	_, err = n.File.WriteAt(p, offset)
	f.check(err)
}

// Sizes returns those of the files.
func (f *Folder) Sizes() map[string]int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	sizes := map[string]int64{}
	for name, n := range f.names {
		sizes[name] = n.size
	}
	return sizes
}

func (f *Folder) check(err error) {
	if err != nil {
		f.t.Error(err)
	}
}

func (f *Folder) newInode(data []byte) *inode {
	file, err := os.CreateTemp(f.dir, "")
	f.check(err)
	f.files = append(f.files, file)
	_, err = file.Write(data)
	f.check(err)
	return &inode{File: file, folder: f, size: int64(len(data))}
}

func (f *Folder) create(name string, data []byte) *inode {
	f.names[name] = f.newInode(data)
	return f.names[name]
}

// do runs an operation, unless the disk is broken or has one of the faults.
func (f *Folder) do(operation func() error, failsUnder ...Fault) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault == Broken || slices.Contains(failsUnder, f.fault) {
		return syscall.EIO
	}
	return operation()
}

func (f *Folder) isFull() bool { return f.fault == Full || f.fault == Overfull }

// Open implements diskcache.Folder, as do the following.
func (f *Folder) Open(name string, create bool) (file diskcache.File, err error) {
	err = f.do(func() error {
		switch {
		case f.names[name] != nil:
			file = f.names[name]
		case !create:
			return fs.ErrNotExist
		case f.isFull():
			return syscall.ENOSPC
		default:
			file = f.create(name, nil)
		}
		return nil
	})
	return file, err
}

func (f *Folder) Remove(name string) error {
	return f.do(func() error {
		delete(f.names, name)
		return nil
	})
}

func (f *Folder) List() (names []string, err error) {
	err = f.do(func() error {
		names = slices.Collect(maps.Keys(f.names))
		return nil
	})
	return names, err
}

func (f *Folder) Sync() error {
	return f.do(func() error {
		f.synced = maps.Clone(f.names)
		return nil
	})
}

func (f *Folder) Close() error { return nil }

func (n *inode) content() []byte {
	data := make([]byte, n.size)
	_, err := n.File.ReadAt(data, 0)
	n.folder.check(err)
	return data
}

func (n *inode) ReadAt(p []byte, offset int64) (read int, err error) {
	var slow bool
	err = n.folder.do(func() error {
		slow = n.folder.fault == Slow
		read, err = n.File.ReadAt(p, offset)
		return err
	}, Unreadable)
	if slow {
		n.folder.SlowReads.Add(1)
		time.Sleep(100 * time.Millisecond)
	}
	return read, err
}

// WriteAt writes what fits before it fails.
func (n *inode) WriteAt(p []byte, offset int64) (written int, err error) {
	err = n.folder.do(func() error {
		fits := int64(len(p))
		if n.folder.fault == Overfull {
			fits = 0
		} else if n.folder.isFull() {
			fits = min(max(n.size-offset, 0), fits)
		} else {
			fits = min(max(n.size-offset+min(n.folder.capacity-n.folder.used(), offset+fits), 0), fits)
		}
		if written, err = n.File.WriteAt(p[:fits], offset); fits > 0 {
			n.size = max(n.size, offset+fits)
		}
		if err == nil && written < len(p) {
			return syscall.ENOSPC
		}
		return err
	})
	return written, err
}

func (n *inode) Size() (size int64, err error) {
	err = n.folder.do(func() error {
		size = n.size
		return nil
	})
	return size, err
}

func (n *inode) Sync() error {
	return n.folder.do(func() error {
		n.synced = n.content()
		return nil
	})
}

func (n *inode) OS() *os.File { return n.File }

// Close leaves the real file open, for the next Open and for Crash.
func (n *inode) Close() error { return nil }
