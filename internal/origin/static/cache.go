package static

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"edgego/internal/clock"
	"edgego/internal/encoding"
	"edgego/internal/msg"
)

// absentFor is the longest that a missing name is taken to be missing still.
const absentFor = 100 * time.Millisecond

// Cache is what all static routes share. It outlives reloads.
type Cache struct {
	// report logs a failure that an error page hides.
	report func(*msg.Request, *msg.Error)
	// weighs is told the size of the files whenever that changes. It may wait.
	weighs func(size int64)

	seed        maphash.Seed
	files       *otter.Cache[uint64, *file]
	descriptors descriptors
	// absent remembers missing names in a fixed space: index lists and fallbacks
	// ask for the same ones all the time. A slot holds a key mixed with the time.
	absent [4096]atomic.Uint64
	// folders has the latest sightings, likewise by key.
	folders [4096]atomic.Pointer[sighting]

	loads, encodings singleflight.Group
}

// NewCache returns a cache that holds up to size bytes and so many open files.
func NewCache(size int64, openFiles int, weighs func(size int64), report func(*msg.Request, *msg.Error)) *Cache {
	return &Cache{
		report: report,
		weighs: weighs,
		seed:   maphash.MakeSeed(),
		files: otter.Must(&otter.Options[uint64, *file]{
			MaximumWeight: uint64(size),
			Weigher:       func(_ uint64, f *file) uint32 { return f.weight() },
		}),
		descriptors: newDescriptors(openFiles),
	}
}

// Close closes the open files, each once it has been sent.
func (c *Cache) Close() { c.descriptors.close() }

// get takes no lock and writes nothing. The eviction policy hears of a file's
// use only through touch: telling it of every hit would cost more than the hit.
func (c *Cache) get(key uint64) *file {
	entry, _ := c.files.GetEntryQuietly(key)
	return entry.Value
}

func (c *Cache) touch(f *file) { c.files.GetIfPresent(f.key) }

// maxForm leaves room for all the forms of a file. One that the cache could not
// keep would be made again for every request.
func (c *Cache) maxForm() int { return int(c.files.GetMaximum() / uint64(encoding.Codings)) }

func (c *Cache) keep(f *file) {
	c.files.Set(f.key, f)
	c.account()
}

func (c *Cache) account() {
	c.files.CleanUp()
	c.weighs(int64(c.files.WeightedSize()))
}

// reweigh accounts for a form that f has gained.
func (c *Cache) reweigh(f *file) { c.change(f, otter.WriteOp) }

func (c *Cache) forget(f *file) { c.change(f, otter.InvalidateOp) }

// change leaves a later version of the file alone.
func (c *Cache) change(f *file, op otter.ComputeOp) {
	c.files.ComputeIfPresent(f.key, func(current *file) (*file, otter.ComputeOp) {
		if current != f {
			return current, otter.CancelOp
		}
		return f, op
	})
	c.account()
}

func (c *Cache) absence(key uint64, now clock.Time) (slot *atomic.Uint64, mark uint64) {
	return &c.absent[key%uint64(len(c.absent))], key ^ uint64(now)/uint64(absentFor)
}
