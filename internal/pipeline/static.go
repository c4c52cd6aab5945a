package pipeline

import (
	"edgego/internal/config"
	"edgego/internal/disk"
	"edgego/internal/msg"
	"edgego/internal/origin/static"
)

// NewFiles returns the cache of the static routes. It grows with cache.memory,
// which follows the machine's, but only so far: it lies on the Go heap.
func NewFiles(cfg *config.Config, report func(*msg.Request, *msg.Error)) *static.Cache {
	const least, most, mostOpen = 16 << 20, 256 << 20, 4096
	size := min(max(int64(cfg.Cache.Memory)/4, least), most)
	return static.NewCache(size, min(max(disk.OpenLimit()/16, 1), mostOpen), report)
}

// buildStatic returns a static route's chain. It has no compress stage: a file
// is compressed once or not at all.
func (p *Pipeline) buildStatic(r *config.Route) msg.Handler {
	return static.New(r, p.shared.Files)
}
