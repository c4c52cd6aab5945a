package static

import (
	"bytes"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"edgego/internal/clock"
	"edgego/internal/disk"
	"edgego/internal/msg"
)

// maxListed is the most names of a root that are remembered.
const maxListed = 4096

// Names tells which files a root has, as an Origin would find them, without reading any.
type Names struct {
	tree    *tree
	top     atomic.Pointer[listing]
	listing sync.Mutex // held by the one request that renews top
}

// listing is the names directly in a root.
type listing struct {
	names map[string]bool // nil if they are not known
	stamp disk.Stamp      // zero if it cannot vouch for them
	due   clock.Time
}

// NewNames returns the names under a root.
func NewNames(root string, cache *Cache) *Names {
	n := &Names{tree: newTree(settings{root: root, namesOnly: true}, cache)}
	n.top.Store(new(listing))
	return n
}

// Find reports whether name is a regular file. If links lead to it, target is its name without them.
func (n *Names) Find(req *msg.Request, name []byte) (target []byte, found bool, err error) {
	if !n.MayHave(req, name) {
		return nil, false, nil
	}
	f, err := n.tree.find(req, name)
	if err != nil {
		return nil, false, n.tree.blame(err)
	} else if f == nil {
		return nil, false, nil
	}
	return f.target, true, nil
}

// MayHave rules out a file or folder by its first segment. That spares the disk
// the many paths that only an application knows.
func (n *Names) MayHave(req *msg.Request, name []byte) bool {
	top := n.top.Load()
	if req.Start >= top.due && n.listing.TryLock() {
		top = n.renew(req, top)
	}
	first, _, _ := bytes.Cut(name, []byte("/"))
	isKnown := top.names != nil && req.Start < top.due
	return len(name) <= maxPath && (!isKnown || len(first) == 0 || top.names[string(first)])
}

func (n *Names) renew(req *msg.Request, last *listing) *listing {
	defer n.listing.Unlock()
	if req.Start.Sub(last.due) > warmFor {
		req.Detach()
	}
	now := time.Now()
	top := &listing{due: clock.At(now).Add(absentFor)}
	if info, err := os.Stat(n.tree.root); err == nil && info.IsDir() && disk.StampOf(info).Unsettled(now) == 0 {
		if top.stamp, top.names = disk.StampOf(info), last.names; top.stamp != last.stamp {
			req.Detach()
			if top.names = list(n.tree.root); top.names == nil {
				top.stamp, top.due = disk.Stamp{}, top.due.Add(trustFor)
			}
		}
	}
	n.top.Store(top)
	return top
}

// list returns nil if the folder is unreadable or too large.
func list(root string) map[string]bool {
	dir, err := os.Open(root)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, err := dir.Readdirnames(maxListed)
	if err != nil || len(names) == maxListed {
		return nil
	}
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
