package cache

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edgego/internal/diskcache"
	"edgego/internal/diskcache/crashtest"
	"edgego/internal/msg"
	"edgego/internal/purge"
)

const (
	roomy      = 64 << 20
	compressed = "Accept-Encoding: gzip"
	headOnly   = "If-None-Match: *"
)

// fill fetches the first n things, and has them written.
func (w *world) fill(n int, fields ...string) {
	for i := range n {
		w.get(thingOf(i), fields...)
		w.settle()
	}
}

// fetchesFor returns how many of the first n things come from the origin.
func (w *world) fetchesFor(n int, fields ...string) int {
	before := w.fetches
	w.fill(n, fields...)
	return w.fetches - before
}

func (w *world) wantFetches(n, want int, fields ...string) {
	w.Helper()
	if got := w.fetchesFor(n, fields...); got != want {
		w.Fatalf("%d of %d things were fetched, want %d", got, n, want)
	}
}

func (w *world) await(what string, done func() bool) {
	w.Helper()
	for end := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			w.Fatal("waited in vain for " + what)
		}
	}
}

func TestDiskOutlivesEvictionsRestartsAndKills(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(60, compressed)
	stored := w.tier.Stats()
	for _, restart := range []func(){func() {}, func() { w.crash(0) }, w.restart} {
		restart()
		w.wantFetches(60, 0)
		w.wantFetches(60, 0, compressed)
		w.wantFetches(60, 0, "Range: bytes=1-2")
		if now := w.tier.Stats(); now.Bytes != stored.Bytes || now.Objects != stored.Objects || now.Failures != 0 {
			t.Errorf("hits changed the tier from %+v to %+v", stored, now)
		}
	}
}

func TestRepeatedHitsPromote(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(10)
	w.restart()
	for n := range 10 {
		for hit, fromDisk := range []bool{true, true, thingOf(n).size > 2*msg.ZeroCopyFrom, false} {
			if got := w.get(thingOf(n)); got.Outcome != msg.CacheHit || got.Disk != fromDisk {
				t.Errorf("hit %d on thing %d: got %+v", hit, n, got)
			}
		}
	}
}

func TestDiskKeepsItsLimitAndWhatIsInUse(t *testing.T) {
	const limit = 8 << 20
	w, inMemory, onDisk := newWorld(t, 1, limit), thingOf(2), thingOf(10)
	for n := range 360 {
		w.get(thingOf(12 + n))
		if w.get(inMemory); n%4 == 0 {
			w.stage.store.RemoveURL([]byte(onDisk.url()))
			w.get(onDisk)
		}
		if w.settle(); n%4 == 0 {
			w.stage.catchUp()
		}
	}
	w.restart()
	var total int64
	for _, size := range w.folder.Sizes() {
		total += size
	}
	if total > limit || total < limit*3/4 {
		t.Errorf("the files have %d bytes, want a little under %d", total, limit)
	}
	if w.fetches != 362 || !w.get(inMemory).Disk || !w.get(onDisk).Disk || w.get(thingOf(12)).Disk {
		t.Errorf("after %d fetches, want the things in use on the disk, and the oldest of the others gone", w.fetches)
	}
}

func TestRevalidationWritesOnlyAHead(t *testing.T) {
	w, large := newWorld(t, 1, roomy), thingOf(10)
	w.get(large)
	for revalidated := false; !revalidated; {
		w.settle()
		before := w.tier.Stats().Bytes
		w.mustPurge(Purge{All: true, Soft: true})
		w.crash(0)
		revalidated = w.get(large).Outcome == msg.CacheRevalidated
		if w.settle(); revalidated && w.tier.Stats().Bytes-before > 1000 {
			t.Errorf("it took %d bytes", w.tier.Stats().Bytes-before)
		}
	}
	w.crash(0)
	if got := w.get(large); got.Outcome != msg.CacheHit {
		t.Errorf("got %+v", got)
	}
}

func TestDamageIsAMiss(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(24)
	for range 30 {
		w.stop()
		sizes := w.folder.Sizes()
		delete(sizes, "journal")
		name := slices.Sorted(maps.Keys(sizes))[w.random.IntN(len(sizes))]
		w.folder.Flip(name, w.random.Int64N(min(sizes[name], 1<<w.random.IntN(22))))
		w.start()
		w.fill(24)
	}
	if w.fetches == 24 {
		t.Error("no damage was noticed")
	}
}

func TestDamagedJournalVoidsTheDisk(t *testing.T) {
	w := newWorld(t, 1, roomy)
	for _, offset := range []int64{3, w.folder.Sizes()["journal"] - 30} {
		w.fill(12)
		w.mustPurge(Purge{Hosts: []string{"host0"}})
		w.stop()
		w.folder.Flip("journal", offset)
		w.start()
		w.wantFetches(12, 12)
	}
}

func TestPurgeLastsOnABadDisk(t *testing.T) {
	for fault, fetches := range map[crashtest.Fault]int{crashtest.Full: 2, crashtest.Overfull: 12} {
		w := newWorld(t, 1, roomy)
		w.fill(12)
		w.restart()
		w.folder.Set(fault)
		w.mustPurge(Purge{URLs: []string{thingOf(0).url()}})
		w.crash(0)
		w.wantFetches(12, fetches)
	}
}

func TestBrokenDiskLeavesMemoryWorkingAndRecovers(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(4)
	w.folder.Set(crashtest.Broken)
	if err := w.purge(Purge{Tags: []string{w.versions[0].tag}}); err == nil || !strings.Contains(err.Error(), "until a restart") {
		t.Errorf("got %v, want to hear that the purge may not last", err)
	}
	w.fill(8)
	if w.wantFetches(8, 0); w.tier.Stats().Working || w.tier.Stats().Failures == 0 {
		t.Errorf("got %+v", w.tier.Stats())
	}
	w.folder.Set(crashtest.Healthy)
	w.await("the disk to be used again", func() bool {
		w.stage.saver.behind.Store(true)
		w.stage.catchUp()
		return w.tier.Stats().Working && w.tier.Stats().Objects == 8
	})
	w.crash(0)
	w.wantFetches(8, 0)
}

func TestWritesToOtherURLsNeedNoDisk(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(2)
	w.post(thingOf(0))
	w.folder.Set(crashtest.Broken)
	w.post(thingOf(0))
	if w.post(thingOf(9)); w.tier.Stats().Failures != 0 {
		t.Error("the disk was used")
	}
}

func TestAFloodOfPurgesCostsNoOtherRecord(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(12)
	w.mustPurge(Purge{Prefixes: []string{"host0/0/"}})
	w.mustPurge(floodOf(purge.Capacity + 5000))
	w.crash(0)
	w.wantFetches(12, 2)
}

func TestPurgeOfEverythingFreesTheDisk(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(24)
	w.mustPurge(Purge{All: true})
	w.await("the files to go", func() bool { return len(w.folder.Sizes()) == 1 })
}

func TestForsakenDiskIsNotTrusted(t *testing.T) {
	w := newWorld(t, 1, roomy)
	w.fill(4)
	for owner, fetches := range []int{4, 0} {
		w.stop()
		if err := diskcache.Forsake(w.folder, uint64(owner)); err != nil {
			t.Fatal(err)
		}
		w.start()
		w.wantFetches(4, fetches)
	}
}

func (w *world) drawPurge(things int) Purge {
	th, tag := thingOf(w.random.IntN(things)), fmt.Sprint("tag", w.random.IntN(6))
	p := [...]Purge{
		{URLs: []string{th.url()}}, {URLs: []string{th.url()}}, {URLs: []string{th.url()}}, {Prefixes: []string{th.url()[:8]}}, {Tags: []string{tag}},
		{Tags: []string{tag}, Site: [...]string{"our site", "another site"}[w.random.IntN(2)]}, {Hosts: []string{th.host}, All: w.random.IntN(4) == 0},
	}[w.random.IntN(7)]
	p.Soft = w.random.IntN(3) == 0
	return p
}

var modelSeeds = flag.Uint64("seeds", 3, "how many histories TestModel tries")

// TestModel finds no wrong byte and no purged object, whatever befalls the cache.
func TestModel(t *testing.T) {
	const things = 60
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, fromDisk := newWorld(t, seed, int64(4+seed%4*2)<<20), 0
			for range 1500 {
				th := thingOf(min(w.random.IntN(things), w.random.IntN(things)))
				switch step := w.random.IntN(200); {
				case step < 2:
					w.crash([...]float64{0, 0, 0.002, 0.1, 0.5, 1}[w.random.IntN(6)])
				case step < 3:
					w.restart()
				case step < 4:
					w.folder.Leave(w.random.Int64N(1 << w.random.IntN(21)))
				case step < 6:
					w.folder.Set([...]crashtest.Fault{crashtest.Full, crashtest.Overfull, crashtest.Unreadable, 7: crashtest.Healthy}[w.random.IntN(8)])
				case step < 10:
					w.mustPurge(w.drawPurge(things))
				case step < 13:
					w.post(th)
				case step < 14:
					w.stage.sweepMemory()
					w.tier.Sweep(w.stage.now())
				case step < 18:
					w.duringFetch = func() { w.mustPurge(w.drawPurge(things)) }
					w.get(th)
					w.duringFetch = nil
				case step < 30:
					w.stage.store.RemoveURL([]byte(th.url()))
				case step < 45:
					w.settle()
				case step < 47: // power fails at once after a purge, with all else on the disk
					w.get(th)
					w.settle()
					w.folder.Settle("journal")
					if step%2 == 0 {
						w.post(th)
					} else {
						w.mustPurge(Purge{Prefixes: []string{th.url()}})
					}
					w.crash(1)
					w.get(th)
				default:
					if w.get(th, [...]string{"Accept: */*", compressed, "Range: bytes=1-2", headOnly}[w.random.IntN(4)]).Disk {
						fromDisk++
					}
				}
			}
			if fromDisk < 30 {
				t.Errorf("only %d responses came from the disk", fromDisk)
			}
		})
	}
}

func TestANearlyFullDiskKeepsAllThatItHolds(t *testing.T) {
	const limit = 16 << 20
	w, things := newWorld(t, 1, limit), 0
	for ; w.tier.Stats().Bytes < limit*93/100; things++ {
		w.get(thingOf(things))
		w.settle()
	}
	w.wantFetches(things, 0)
	w.wantFetches(things, 0)
}

func TestFillsWaitForTheSaverOnlyWhileItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &saver{mostHeld: 100}
		wait := func() time.Duration {
			start := time.Now()
			s.awaitRoom()
			return time.Since(start)
		}
		s.queued.Store(60)
		time.AfterFunc(4500*time.Microsecond, func() { s.queued.Store(40) })
		moving := wait()
		s.queued.Store(60)
		if stuck, again := wait(), wait(); moving != 5*time.Millisecond || stuck != 101*time.Millisecond || again != 0 {
			t.Errorf("waited %s, %s and %s", moving, stuck, again)
		}
	})
}
