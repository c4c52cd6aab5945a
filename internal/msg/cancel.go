package msg

import (
	"sync"
	"sync/atomic"
)

// Aborter is something that a request waits for. Abort must not block.
type Aborter interface{ Abort() }

// AbortFunc adapts a function to Aborter.
type AbortFunc func()

// Abort calls f.
func (f AbortFunc) Abort() { f() }

// Cancel tells whatever a request waits for that its client is gone. A nil
// Cancel never fires.
type Cancel struct {
	mu      sync.Mutex
	fired   atomic.Bool // set under mu
	waiting Aborter
}

// Fire aborts the current wait and all later ones.
func (c *Cancel) Fire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fired.Store(true); c.waiting != nil {
		c.waiting.Abort()
	}
}

// Watch has a aborted if the Cancel fires, or has fired, before Unwatch. A
// request waits for one thing at a time.
func (c *Cancel) Watch(a Aborter) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting = a; c.fired.Load() && a != nil {
		a.Abort()
	}
}

// Unwatch ends a Watch. No Abort is under way once it returns.
func (c *Cancel) Unwatch() { c.Watch(nil) }

// Fired reports whether the client is gone.
func (c *Cancel) Fired() bool { return c != nil && c.fired.Load() }
