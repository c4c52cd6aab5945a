package pipeline

import (
	"encoding/json"

	"edgego/internal/freshness"
	"edgego/internal/msg"
	"edgego/internal/stage/compress"
)

// withStorage puts a route's compression and cache before an origin. The name
// tells that origin from all that could answer otherwise, also after a restart.
func (p *Pipeline) withStorage(at place, name string, chain msg.Handler) (msg.Handler, error) {
	r := at.route
	if r.Compress {
		chain = &compress.Origin{Next: chain}
	}
	if c := r.Cache; c != nil {
		// A reload keeps the stored objects exactly if it leaves their source alone.
		source, err := json.Marshal([]any{name, r.StrippedPrefix(), c, r.Compress})
		if err != nil {
			return nil, err
		}
		options := freshness.Options{TTL: c.TTL, Stale: c.Stale, Heuristic: c.Heuristic, Shared: c.Shared}
		stage := p.shared.Cache.Stage(string(source), options, chain)
		stage.Compresses = r.Compress
		if chain, err = p.withKnownKeys(at, stage); err != nil {
			return nil, err
		}
	}
	if r.Compress {
		chain = &compress.Stage{Next: chain, Stores: r.Cache != nil}
	}
	return chain, nil
}
