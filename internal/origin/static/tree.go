package static

import (
	"errors"
	"fmt"
	"hash/maphash"

	"edgego/internal/clock"
	"edgego/internal/msg"
)

// maxVisits bounds the threads and descriptors that a slow root can tie up.
const maxVisits = 32

// settings is all that, beside the disk, decides what a name is loaded as.
// Routes with equal settings share their files, also across reloads.
type settings struct {
	root, cacheControl      string
	precompressed, compress bool
	namesOnly               bool // files are found, and never read
}

// tree is the files under a root.
type tree struct {
	settings
	cache  *Cache
	scope  uint64 // the hash of settings
	visits chan struct{}
}

func newTree(s settings, cache *Cache) *tree {
	return &tree{s, cache, maphash.Comparable(cache.seed, s), make(chan struct{}, maxVisits)}
}

// find returns the present version of a regular file, or nil if there is none.
func (t *tree) find(req *msg.Request, name []byte) (*file, error) {
	key := maphash.Bytes(t.cache.seed, name) ^ t.scope
	if f := t.known(key, name); f != nil {
		if overdue := req.Start.Sub(clock.Time(f.due.Load())); overdue < 0 || overdue < warmFor && t.confirmAtOnce(f, req.Start) {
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

// refresh goes to the disk, once for all who ask at the same time.
func (t *tree) refresh(req *msg.Request, key uint64, name []byte) (*file, error) {
	req.Detach()
	result, err, _ := t.cache.loads.Do(fmt.Sprintf("%x/%s", t.scope, name), func() (any, error) {
		defer t.visit()()
		if known := t.known(key, name); known != nil {
			if t.confirm(known, req.Start) {
				return known, nil
			}
			t.cache.forget(known)
		}
		f, err := t.load(key, string(name))
		if err == nil && f.settled {
			t.cache.keep(f)
		}
		return f, err
	})
	f, _ := result.(*file)
	return f, err
}

// visit waits for a detached request's turn at the disk, which lasts until leave.
func (t *tree) visit() (leave func()) {
	t.visits <- struct{}{}
	return func() { <-t.visits }
}
