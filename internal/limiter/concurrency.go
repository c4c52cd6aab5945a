package limiter

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"
)

// Concurrency counts the requests under way for each key. It holds nothing for a key without any.
type Concurrency struct {
	link
	elsewhere atomic.Pointer[map[Key]int] // the other nodes' counts; nil if they are not known
	shards    [shards]holdShard
}

type holdShard struct {
	mu    sync.Mutex
	holds map[Key]*Hold
	_     [48]byte // fills the cache line
}

// Hold is the requests under way with one key.
type Hold struct {
	shard *holdShard
	key   Key
	count int
}

var spareHolds = sync.Pool{New: func() any { return new(Hold) }}

// NewConcurrency returns counts that are all zero.
func NewConcurrency(s Sharing) *Concurrency {
	c := &Concurrency{link: newLink(s, "concurrency")}
	if s.Redis != nil {
		go c.share()
	}
	return c
}

// Enter counts a request until the caller calls Leave, or returns nil if the key has the most already.
func (c *Concurrency) Enter(key Key, most int) *Hold {
	if others := c.elsewhere.Load(); others != nil {
		most -= (*others)[key]
	}
	s := &c.shards[key%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.holds[key]
	if most <= 0 || h != nil && h.count >= most {
		return nil
	} else if h == nil {
		if s.holds == nil {
			s.holds = map[Key]*Hold{}
		}
		h = spareHolds.Get().(*Hold)
		h.shard, h.key, s.holds[key] = s, key, h
	}
	h.count++
	return h
}

// Count returns how many requests the key has.
func (c *Concurrency) Count(key Key) (n int) {
	if others := c.elsewhere.Load(); others != nil {
		n = (*others)[key]
	}
	s := &c.shards[key%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.holds[key]; h != nil {
		n += h.count
	}
	return n
}

// Leave ends one request.
func (h *Hold) Leave() {
	s := h.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.count--; h.count == 0 {
		delete(s.holds, h.key)
		h.shard = nil
		spareHolds.Put(h)
	}
}

// swapCounts keeps the counts ARGV[2] of the node ARGV[1], and returns those of the
// others. Each stands behind the second in which it lapses, so a dead node's are freed.
var swapCounts = rueidis.NewLuaScript(`
local now, lease = tonumber(redis.call('TIME')[1]), 3
if ARGV[2] == '' then
	redis.call('HDEL', KEYS[1], ARGV[1])
else
	redis.call('HSET', KEYS[1], ARGV[1], string.format('%012d', now + lease) .. ARGV[2])
	redis.call('EXPIRE', KEYS[1], lease)
end
local nodes, others = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #nodes, 2 do
	if tonumber(nodes[i + 1]:sub(1, 12)) < now then
		redis.call('HDEL', KEYS[1], nodes[i])
	elseif nodes[i] ~= ARGV[1] then
		others[#others + 1] = nodes[i + 1]:sub(13)
	end
end
return others`)

// countSize is that of a key and its count in Redis.
const countSize = 8 + 4

func (c *Concurrency) share() {
	defer c.elsewhere.Store(nil)
	for node, more := rand.Text(), true; more; more = c.pause() {
		nodes, _ := c.exchange(swapCounts, []string{c.name}, []string{node, string(c.pack())})
		others := map[Key]int{}
		for i := range nodes {
			for p, _ := nodes[i].AsBytes(); len(p) >= countSize; p = p[countSize:] {
				others[Key(binary.BigEndian.Uint64(p))] += int(binary.BigEndian.Uint32(p[8:]))
			}
		}
		c.elsewhere.Store(&others)
	}
}

func (c *Concurrency) pack() (p []byte) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for key, h := range s.holds {
			p = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(p, uint64(key)), uint32(h.count))
		}
		s.mu.Unlock()
	}
	return p
}
