package static

import (
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

const (
	// trustFor is how long a file is served without a look at the disk.
	trustFor = 900 * time.Millisecond
	// warmFor is how long after that the kernel is sure to have its details in
	// memory, so that the next look need not leave the event loop.
	warmFor = 5 * time.Second
	// maxVisits bounds the threads and descriptors that a slow root can tie up.
	maxVisits = 32
)

// settings is all that, beside the disk, decides what a name is loaded as.
// Routes with equal settings share their files, also across reloads.
type settings struct {
	root, cacheControl      string
	precompressed, compress bool
}

// tree is the files under a root.
type tree struct {
	settings
	cache  *Cache
	scope  uint64 // the hash of settings
	visits chan struct{}
}

func newTree(route *config.Route, cache *Cache) *tree {
	s := settings{route.Static.Root, route.Static.CacheControl, route.Static.Precompressed, route.Compress}
	return &tree{s, cache, maphash.Comparable(cache.seed, s), make(chan struct{}, maxVisits)}
}

// find returns the present version of a regular file, or nil if there is none.
func (t *tree) find(req *msg.Request, name []byte) (*file, error) {
	key := maphash.Bytes(t.cache.seed, name) ^ t.scope
	if f := t.known(key, name); f != nil {
		if overdue := req.Start.Sub(clock.Time(f.due.Load())); overdue < 0 || overdue < warmFor && t.confirmAtOnce(f) {
			return f, nil
		}
	}
	slot, mark := t.cache.absence(key, req.Start)
	if slot.Load() == mark {
		return nil, nil
	}
	f, err := t.refresh(req, key, name)
	if errors.Is(err, errAbsent) {
		slot.Store(mark)
		return nil, nil
	}
	return f, err
}

func (t *tree) known(key uint64, name []byte) *file {
	if f := t.cache.get(key); f != nil && f.scope == t.scope && f.name == string(name) {
		return f
	}
	return nil
}

// confirmAtOnce is confirm on the event loop. Should the disk hang after all,
// only one request for the file holds a loop until the watchdog frees it.
func (t *tree) confirmAtOnce(f *file) bool {
	if !f.confirming.CompareAndSwap(false, true) {
		return false
	}
	defer f.confirming.Store(false)
	dir, err := openFolder(t.root)
	if err != nil {
		return false
	}
	defer dir.Close()
	return t.confirm(dir, f)
}

// confirm reports whether f is still what the disk has, and if so trusts it anew.
func (t *tree) confirm(dir folder, f *file) bool {
	now := clock.Now()
	if stamps, err := t.survey(dir, f.name); err != nil || stamps != f.stamps {
		return false
	}
	f.due.Store(int64(now.Add(trustFor)))
	t.cache.touch(f)
	return true
}

// refresh goes to the disk, once for all who ask at the same time.
func (t *tree) refresh(req *msg.Request, key uint64, name []byte) (*file, error) {
	req.Detach()
	result, err, _ := t.cache.loads.Do(fmt.Sprintf("%x/%s", t.scope, name), func() (any, error) {
		dir, err := t.enter()
		if err != nil {
			return nil, err
		}
		defer t.leave(dir)
		if known := t.known(key, name); known != nil {
			if t.confirm(dir, known) {
				return known, nil
			}
			t.cache.forget(known)
		}
		f, err := t.load(dir, key, string(name))
		if err == nil && f.settled {
			t.cache.files.Set(key, f)
		}
		return f, err
	})
	f, _ := result.(*file)
	return f, err
}

// enter opens the root for a detached request, which must leave it again.
func (t *tree) enter() (folder, error) {
	t.visits <- struct{}{}
	dir, err := openFolder(t.root)
	if err != nil {
		<-t.visits
	}
	return dir, err
}

func (t *tree) leave(dir folder) {
	_ = dir.Close()
	<-t.visits
}
