package pressure

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"edgego/internal/clock"
)

// collector steers Go's garbage collector, which knows nothing of the memory outside its heap.
type collector struct {
	ceiling int64 // from GOMEMLIMIT
	samples []metrics.Sample
	running atomic.Bool
	ended   moment // a collection that was asked for
}

func (c *collector) start() {
	c.ceiling = debug.SetMemoryLimit(-1)
	for _, name := range []string{"memory/classes/total", "memory/classes/heap/released", "memory/classes/heap/objects", "memory/classes/heap/free", "gc/heap/live"} {
		c.samples = append(c.samples, metrics.Sample{Name: "/" + name + ":bytes"})
	}
}

func (c *collector) stop() { debug.SetMemoryLimit(c.ceiling) }

// fit sets Go's memory limit to what is in use and the room for garbage.
func (c *collector) fit(r reading, cutting bool) {
	metrics.Read(c.samples)
	value := func(i int) int64 { return int64(c.samples[i].Value.Uint64()) }
	total, released, objects, free, live := value(0), value(1), value(2), value(3), value(4)
	spare := max(objects-live, 0) + free
	debug.SetMemoryLimit(min(total-released-spare+garbageRoom(r, spare, live, cutting), c.ceiling))
}

// garbageRoom keeps garbage out of the reserve, but leaves it enough that collections do not run without pause.
// Clients that are being cut allocate so fast that this takes more room, which further cuts win back.
// Spare is what the heap holds beyond its live objects.
func garbageRoom(r reading, spare, live int64, cutting bool) int64 {
	slack := r.free + spare
	room := max(slack-r.reserve(), slack/4, live/8, 4<<20)
	if cutting {
		room = max(room, slack*3/5)
	}
	return room
}

// collect starts to give all unused memory back to the system, unless that is under way.
func (c *collector) collect() {
	if !c.running.CompareAndSwap(false, true) {
		return
	}
	go func() {
		time.Sleep(shortestPause) // for what was cut to end
		runtime.GC()              // a pool lets go of its buffers only at the second
		debug.FreeOSMemory()
		c.ended.note()
		c.running.Store(false)
	}()
}

func (c *collector) isRunning() bool { return c.running.Load() }

// moment is when something last happened.
type moment struct{ at atomic.Int64 }

func (m *moment) note() { m.at.Store(int64(clock.Now())) }

func (m *moment) isRecent() bool { return clock.Now().Sub(clock.Time(m.at.Load())) < longestPause }
