// Package hub is the origin that publishes over HTTP, and serves subscribers by
// WebSocket and server-sent events.
package hub

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"edgego/internal/broadcast"
	"edgego/internal/msg"
	"edgego/internal/wire/websocket"
)

// Our own close codes are this plus the status of HTTP that comes closest.
const ownCodes = 4000

// The reasons for which the hub ends a connection.
var (
	goingAway = &websocket.Closure{Code: websocket.GoingAway, Reason: "going away"}
	expired   = &websocket.Closure{Code: ownCodes + http.StatusUnauthorized, Reason: "expired"}
	silent    = &websocket.Closure{Code: ownCodes + http.StatusRequestTimeout, Reason: "silent"}
	gap       = &websocket.Closure{Code: ownCodes + http.StatusGone, Reason: "gap"}
	slow      = &websocket.Closure{Code: ownCodes + msg.StatusClientGone, Reason: "slow"}
	// gone is never sent.
	gone = new(websocket.Closure)
)

var errDraining = msg.Refuse(http.StatusServiceUnavailable, "the hub is going away").With("Retry-After", "1")

// Hub is some channels and their clients. It outlives reloads, and its routes.
type Hub struct {
	*broadcast.Hub
	Name string

	mu       sync.Mutex // taken under a client's
	clients  map[client]struct{}
	draining bool
	slow     atomic.Int64
}

// client is a connection or a stream.
type client interface {
	broadcast.Reader
	stop(why *websocket.Closure)
}

// Open starts a hub.
func Open(o broadcast.Options) *Hub {
	return &Hub{Hub: broadcast.Open(o), Name: o.Name, clients: map[client]struct{}{}}
}

func (h *Hub) admit(c client) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.draining {
		return errDraining
	}
	h.clients[c] = struct{}{}
	return nil
}

func (h *Hub) dismiss(c client, why *websocket.Closure) {
	if why == slow {
		h.slow.Add(1)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.clients, c)
}

// Drain tells every client to come back elsewhere or later, and takes no new ones.
func (h *Hub) Drain() {
	h.mu.Lock()
	h.draining = true
	clients := slices.Collect(maps.Keys(h.clients))
	h.mu.Unlock()
	for _, c := range clients {
		c.stop(goingAway)
	}
}

// Close drains and stops the hub.
func (h *Hub) Close() {
	h.Drain()
	h.Hub.Close()
}

// Stats is what a hub holds and has done, on this node.
type Stats struct {
	broadcast.Stats
	Clients, SlowClients int64
}

// Stats returns the present figures.
func (h *Hub) Stats() Stats {
	stats := h.Hub.Stats()
	h.mu.Lock()
	defer h.mu.Unlock()
	return Stats{stats, int64(len(h.clients)), h.slow.Load()}
}
