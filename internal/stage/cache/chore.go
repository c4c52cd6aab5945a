package cache

import (
	"sync"
	"time"
)

// A chore is work in the background that is done soon after it is asked for,
// and takes at most a tenth of the time.
type chore struct {
	work func()

	mu      sync.Mutex
	due     *time.Timer // nil unless it is asked for or under way
	again   bool
	rested  time.Time
	stopped bool
	running sync.WaitGroup
}

func (c *chore) request() {
	const gather = 100 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.again = true; c.due == nil && !c.stopped {
		c.running.Add(1)
		c.due = time.AfterFunc(max(time.Until(c.rested), gather), c.run)
	}
}

func (c *chore) run() {
	defer c.running.Done()
	c.mu.Lock()
	c.again = false
	c.mu.Unlock()
	start := time.Now()
	c.work()
	c.mu.Lock()
	again := c.again
	c.due, c.rested = nil, start.Add(10*time.Since(start))
	if c.mu.Unlock(); again {
		c.request()
	}
}

func (c *chore) isStopped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

// stop returns once the work is not under way, and never will be.
func (c *chore) stop() {
	c.mu.Lock()
	if c.stopped = true; c.due != nil && c.due.Stop() {
		c.running.Done()
	}
	c.mu.Unlock()
	c.running.Wait()
}
