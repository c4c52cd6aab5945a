package admin

import (
	"context"
	"net/http"
)

// Cache is the running server's cache, as the API sees it. An error of its
// methods that is a *Problem is reported as it is.
type Cache interface {
	// Purge returns once no request can get what it names.
	Purge(context.Context, Purge) (Purged, error)
}

// Purge is the body of POST /v1/purge.
type Purge struct {
	URLs     []string `json:"urls,omitempty"`
	Prefixes []string `json:"prefixes,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	All      bool     `json:"all,omitempty"`
	Soft     bool     `json:"soft,omitempty"`  // leave the objects stale instead of removing them
	Local    bool     `json:"local,omitempty"` // on this node alone
}

// Purged is the answer to a Purge: what it covered, as the server read it.
type Purged struct {
	Purge
	// Unserved lists the hosts among those that no site serves, which may be misspelt.
	Unserved []string `json:"unserved,omitempty"`
}

// Purge has the server invalidate what p names.
func (c *Client) Purge(ctx context.Context, p Purge) (Purged, error) {
	return call[Purged](ctx, c, http.MethodPost, "/v1/purge", p)
}
