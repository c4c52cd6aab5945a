package broadcast

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"edgego/internal/clock"
	"edgego/internal/redisconn"
)

const (
	announceEvery = 2 * time.Second
	// announcePause lets changes gather.
	announcePause = 50 * time.Millisecond
	// nodeSilence is how long a node's members outlast its last announcement.
	nodeSilence = 10 * time.Second
)

// seat is a channel and a member.
type seat [2]string

// announcement is what a node tells the others of its members.
type announcement struct {
	Log    string `json:"log"` // tells hubs apart in Redis's databases, which share topics
	Node   string `json:"node"`
	Number uint64 `json:"number"`
	Whole  bool   `json:"whole,omitempty"` // Joined is all that it has
	Asks   bool   `json:"asks,omitempty"`  // for a whole one from everybody
	Joined []seat `json:"joined,omitempty"`
	Left   []seat `json:"left,omitempty"`
}

// crowd shares presence between nodes by Redis's pub/sub, so nothing is stored
// that could outlive a node. One that misses an announcement asks for whole ones.
type crowd struct {
	hub         *Hub
	topic, node string
	number      uint64 // of the last announcement
	urgent      chan struct{}

	mu            sync.Mutex    // taken under a shard's
	here, changed map[seat]bool // whether it is taken
	owes, asks    bool          // a whole announcement

	othersMu sync.Mutex // taken before a shard's
	others   map[string]*otherNode
}

type otherNode struct {
	number uint64
	heard  clock.Time
	seats  map[seat]bool
}

func newCrowd(h *Hub, o Options) *crowd {
	return &crowd{
		hub: h, topic: redisName(o, "presence"), node: NewID(), urgent: make(chan struct{}, 1),
		here: map[seat]bool{}, changed: map[seat]bool{}, others: map[string]*otherNode{},
	}
}

// update changes what the next announcement says, and brings it forward.
func (c *crowd) update(change func()) {
	c.mu.Lock()
	change()
	c.mu.Unlock()
	wake(c.urgent)
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c *crowd) note(s seat, taken bool) {
	c.update(func() {
		if c.here[s] = true; !taken {
			delete(c.here, s)
		}
		if c.changed[s] = taken; len(c.changed) > len(c.here) { // as while Redis is away
			c.owes = true
			clear(c.changed)
		}
	})
}

func (c *crowd) follow(ctx context.Context, s *redisconn.Session) {
	ctx, cancel := context.WithCancel(ctx)
	var listening sync.WaitGroup
	defer listening.Wait()
	defer cancel()
	listening.Go(func() {
		defer cancel()
		_ = s.Receive(ctx, s.B().Subscribe().Channel(c.topic).Build(), c.hear) // Follow tries again
	})
	c.update(func() { c.owes, c.asks = true, true })
	for tick := time.Tick(announceEvery); ; time.Sleep(announcePause) {
		select {
		case <-tick:
		case <-c.urgent:
		case <-ctx.Done():
			return
		}
		text, _ := json.Marshal(c.announce()) // of strings and numbers
		if s.Do(ctx, s.B().Publish().Channel(c.topic).Message(string(text)).Build()).Error() != nil {
			return
		}
	}
}

func (c *crowd) announce() announcement {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.number++
	a := announcement{Log: c.hub.log.reached().log, Node: c.node, Number: c.number, Whole: c.owes, Asks: c.asks}
	if a.Whole {
		a.Joined, c.changed = slices.Collect(maps.Keys(c.here)), nil
	}
	for s, taken := range c.changed {
		if taken {
			a.Joined = append(a.Joined, s)
		} else {
			a.Left = append(a.Left, s)
		}
	}
	c.changed, c.owes, c.asks = map[seat]bool{}, false, false
	return a
}

func (c *crowd) hear(m rueidis.PubSubMessage) {
	var a announcement
	if json.Unmarshal([]byte(m.Message), &a) != nil || a.Node == c.node || a.Log != c.hub.log.reached().log {
		return
	} else if a.Asks {
		c.update(func() { c.owes = true })
	}
	c.othersMu.Lock()
	defer c.othersMu.Unlock()
	node := c.others[a.Node]
	if !a.Whole && (node == nil || a.Number != node.number+1) {
		c.update(func() { c.asks = true })
		return
	} else if node == nil {
		node = &otherNode{seats: map[seat]bool{}}
		c.others[a.Node] = node
	}
	if node.number, node.heard = a.Number, clock.Now(); a.Whole {
		gone := maps.Clone(node.seats)
		for _, s := range a.Joined {
			delete(gone, s)
		}
		a.Left = slices.Collect(maps.Keys(gone))
	}
	for _, s := range a.Joined {
		c.set(node, s, true)
	}
	for _, s := range a.Left {
		c.set(node, s, false)
	}
}

func (c *crowd) set(node *otherNode, s seat, taken bool) {
	if node.seats[s] == taken {
		return
	}
	channel := c.hub.lock(s[0])
	defer channel.unlock()
	if taken {
		node.seats[s] = true
		channel.seat(s[1], seats{elsewhere: 1})
	} else {
		delete(node.seats, s)
		channel.seat(s[1], seats{elsewhere: -1})
	}
}

func (c *crowd) dropSilent() {
	c.othersMu.Lock()
	defer c.othersMu.Unlock()
	for name, node := range c.others {
		if node.heard.Add(nodeSilence).Expired() {
			for s := range node.seats {
				c.set(node, s, false)
			}
			delete(c.others, name)
		}
	}
}
