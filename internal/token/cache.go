package token

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"edgego/internal/msg"
)

const (
	cacheSlots = 1 << 17
	cacheWays  = 4 // the slots in which one text may be
	cacheBytes = 64 << 20
)

// Pass is what verified credentials say. It never changes.
type Pass struct {
	// Fields are for the origin.
	Fields []msg.Field

	shown, ambient Identity
	terms          // of a token

	hash, owner uint64
	text        string
}

func newPass(id Identity, headers map[string]string) *Pass {
	p := &Pass{shown: id, ambient: id}
	p.ambient.Ambient = true
	for name, claim := range headers {
		if value := id.Claim(claim); value != nil {
			p.Fields = append(p.Fields, msg.NewField(name, string(value)))
		}
	}
	return p
}

// Identity returns whom the credentials name.
func (p *Pass) Identity(ambient bool) *Identity {
	if ambient {
		return &p.ambient
	}
	return &p.shown
}

// size estimates the memory that p holds.
func (p *Pass) size() int {
	if p == nil {
		return 0
	}
	size := 320 + len(p.text)
	for _, c := range p.shown.Claims {
		size += 96 + len(c.Name) + 2*len(c.Text) + 16*cap(c.Items)
	}
	for _, f := range p.Fields {
		size += 64 + len(f.Name) + len(f.Value)
	}
	return size
}

// Cache remembers verified credentials for all guards, in bounded memory. A hit
// takes no lock, writes nothing and allocates nothing; so what must go is chosen at random.
type Cache struct {
	seed   maphash.Seed
	slots  []atomic.Pointer[Pass]
	owners atomic.Uint64

	mu   sync.Mutex // held to change slots
	room int
	hand int // the next slot to empty for room
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{seed: maphash.MakeSeed(), slots: make([]atomic.Pointer[Pass], cacheSlots), room: cacheBytes}
}

// A shelf is one guard's view of the cache, in which it finds only what it has put.
type shelf struct {
	*Cache
	owner uint64
}

func (c *Cache) newShelf() shelf { return shelf{c, c.owners.Add(1)} }

func (s shelf) locate(text []byte) (hash uint64, set []atomic.Pointer[Pass]) {
	hash = maphash.Bytes(s.seed, text) + s.owner
	return hash, s.slots[hash%(cacheSlots/cacheWays)*cacheWays:][:cacheWays]
}

func (s shelf) find(text []byte) *Pass {
	hash, set := s.locate(text)
	for i := range set {
		// The hash is secret, and so is how much of another text matches.
		if p := set[i].Load(); p != nil && p.hash == hash && p.owner == s.owner && p.text == string(text) {
			return p
		}
	}
	return nil
}

// put adds p, which nobody else has seen yet.
func (s shelf) put(text []byte, p *Pass) {
	hash, set := s.locate(text)
	p.hash, p.owner, p.text = hash, s.owner, string(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	way := rand.N(cacheWays)
	for i := range set {
		// Slots are taken in order and emptied by whole sets, so no match lies behind an empty one.
		if old := set[i].Load(); old == nil || old.hash == hash {
			way = i
			break
		}
	}
	for s.room += set[way].Swap(p).size() - p.size(); s.room < 0; {
		for range cacheWays {
			s.room += s.slots[s.hand].Swap(nil).size()
			s.hand = (s.hand + 1) % cacheSlots
		}
	}
}
