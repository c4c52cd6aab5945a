//go:build !race

package store

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// zipf draws ranks from 0 to n-1 with weights of 1/(rank+1)^skew.
func zipf(random *rand.Rand, n int, skew float64) func() int {
	sums, total := make([]float64, n), 0.0
	for rank := range sums {
		total += math.Pow(float64(rank+1), -skew)
		sums[rank] = total
	}
	return func() int {
		rank, _ := slices.BinarySearch(sums, random.Float64()*total)
		return rank
	}
}

// A trace returns the key of each step, for a cache of so many objects.
type trace struct {
	name string
	make func(random *rand.Rand, room int) func(step int) int
}

func zipfTrace(name string, times int, skew float64) trace {
	return trace{name, func(random *rand.Rand, room int) func(int) int {
		draw := zipf(random, times*room, skew)
		return func(int) int { return draw() }
	}}
}

// shiftingTrace has the ranks move on by some keys at each interval, both in multiples of the room.
func shiftingTrace(name string, interval, by float64) trace {
	return trace{name, func(random *rand.Rand, room int) func(int) int {
		draw := zipf(random, 20*room, 0.9)
		return func(step int) int {
			return int(math.Floor(float64(step)/(interval*float64(room)))*by*float64(room)) - draw()
		}
	}}
}

var traces = []trace{
	zipfTrace("Zipf 0.7", 10, 0.7), zipfTrace("Zipf 0.9", 100, 0.9), zipfTrace("Zipf 1.1", 20, 1.1),
	{"scan", func(random *rand.Rand, room int) func(int) int {
		draw := zipf(random, 10*room, 0.9)
		return func(step int) int {
			if step/room%6 < 2 { // twice the room of keys that never return
				return -step
			}
			return draw()
		}
	}},
	{"loop", func(_ *rand.Rand, room int) func(int) int { return func(step int) int { return step % (room * 3 / 2) } }},
	{"loop that fits", func(_ *rand.Rand, room int) func(int) int {
		return func(step int) int { return step % (room * 19 / 20) }
	}},
	shiftingTrace("sudden shifts", 20, 20), shiftingTrace("frequent shifts", 4, 20), shiftingTrace("steady drift", 0.05, 0.01),
}

// lruK evicts the key whose k-th latest use is the oldest, for k of 1 or 2. It
// remembers every key for ever, which no real cache can afford.
type lruK struct {
	k, room, now int
	keys         map[int]*uses
	held         []*uses
}

type uses struct {
	latest [2]int
	index  int // in held, or -1
}

func (c *lruK) Len() int { return len(c.held) }

func (c *lruK) Less(i, j int) bool {
	a, b := c.held[i].latest, c.held[j].latest
	return a[c.k-1] < b[c.k-1] || a[c.k-1] == b[c.k-1] && a[0] < b[0]
}

func (c *lruK) Swap(i, j int) {
	c.held[i], c.held[j] = c.held[j], c.held[i]
	c.held[i].index, c.held[j].index = i, j
}

func (c *lruK) Push(u any) { u.(*uses).index, c.held = len(c.held), append(c.held, u.(*uses)) }

func (c *lruK) Pop() any { return pop(&c.held) }

func (c *lruK) use(key int) (hit bool) {
	if c.keys[key] == nil {
		c.keys[key] = &uses{index: -1}
	}
	u := c.keys[key]
	c.now++
	if u.latest = [2]int{c.now, u.latest[0]}; u.index >= 0 {
		heap.Fix(c, u.index)
		return true
	} else if len(c.held) == c.room {
		heap.Pop(c).(*uses).index = -1
	}
	heap.Push(c, u)
	return false
}

// TestHitRatios compares the real store with LRU and LRU-2 of as many objects.
func TestHitRatios(t *testing.T) {
	const limit, lengthInRooms = 2 * mib, 100
	const noise = 0.1 // in points: the store's hashes are random
	body := make([]byte, 900)
	visit := func(s *Store, key int) bool {
		name := keyOf(1e8 + key)
		hit := use(s, name)
		if !hit {
			hold(t, s, name, body).Release()
		}
		return hit
	}
	full := newStore(t, limit)
	for key := 0; full.Stats().Evictions == 0; key++ {
		visit(full, key)
	}
	room := int(full.Stats().Objects)
	for _, tr := range traces {
		s, next := newStore(t, limit), tr.make(rand.New(rand.NewPCG(1, 2)), room)
		caches := []func(int) bool{
			func(key int) bool { return visit(s, key) },
			(&lruK{k: 1, room: room, keys: map[int]*uses{}}).use, (&lruK{k: 2, room: room, keys: map[int]*uses{}}).use,
		}
		var percent [3]float64
		for step := range lengthInRooms * room {
			key := next(step)
			for i, use := range caches {
				if use(key) {
					percent[i] += 100 / float64(lengthInRooms*room)
				}
			}
		}
		t.Logf("%-16s ours %.2f%%, LRU %.2f%%, LRU-2 %.2f%%", tr.name, percent[0], percent[1], percent[2])
		if percent[0] < max(percent[1], percent[2])-noise {
			t.Errorf("%s: ours is behind", tr.name)
		}
	}
}
