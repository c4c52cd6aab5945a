package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// newPackingStore has a mover even on a system without huge pages, which then packs small ones.
func newPackingStore(t *testing.T) *Store {
	s := newStore(t, packFrom)
	if s.mover.closing == nil {
		s.startMover()
	}
	return s
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for due := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(due) {
			t.Fatalf("timed out until %s", what)
		}
	}
}

func isPacked(o *Object) bool { return o.store.extents.region(o.extent).packed }

func touch(o *Object, times int) {
	for range times {
		o.Touch()
	}
}

// holdPacked stores a body and uses it until it has moved to huge pages.
func holdPacked(t *testing.T, s *Store, key Key, body []byte) (o *Object) {
	t.Helper()
	o = hold(t, s, key, body)
	eventually(t, "a popular body is packed", func() bool {
		o.Release()
		o = s.Get(key)
		touch(o, popularUses+1)
		return isPacked(o)
	})
	return o
}

func awaitEmpty(t *testing.T, s *Store) {
	t.Helper()
	eventually(t, "all memory is given back", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return unaccounted(s) == 0 && len(s.extents.inUse) == 0 && s.packer.live == 0
	})
}

func TestMovedBodyKeepsItsReadersAndIdentity(t *testing.T) {
	s, key, body := newPackingStore(t), keyOf(1), bodyOf(1, 400_001)
	early := hold(t, s, key, body)
	var late *Object
	eventually(t, "the body has moved", func() bool {
		if late != nil {
			late.Release()
		}
		late = s.Get(key)
		late.Touch()
		return isPacked(late)
	})
	time.Sleep(2 * readerWait)
	if isPacked(early) || !early.Stored() || !bytes.Equal(early.Body, body) || !bytes.Equal(late.Body, body) {
		t.Fatal("want the same stored object, whole in both places")
	}
	fresh, err := s.Refresh(early, []byte("fresh"), 0)
	if err != nil {
		t.Fatal(err)
	}
	early.Release()
	late.Release()
	eventually(t, "the first copy is freed", func() bool { return s.Stats().Bytes < hugePage+400_000 })
	if !isPacked(fresh) || !bytes.Equal(fresh.Body, body) {
		t.Error("the refreshed object lacks the moved body")
	}
	s.Remove(fresh)
	fresh.Release()
	awaitEmpty(t, s)
}

func TestLargeFillsArePackedAtOnce(t *testing.T) {
	s, body := newPackingStore(t), bodyOf(1, packAtOnce+5000)
	for announced, want := range map[int64]bool{packAtOnce + 5000: true, packAtOnce: false, -1: false} {
		o, err := fill(s, keyOf(1), nil, body, announced)
		if err != nil || isPacked(o) != want || !bytes.Equal(o.Body, body) {
			t.Fatalf("announced as %d bytes: want the body, and packed to be %t (error: %v)", announced, want, err)
		}
		s.Remove(o)
		o.Release()
	}
	awaitEmpty(t, s)
}

func TestSparseHugePagesAreEmptied(t *testing.T) {
	const count, size = 60, 200_000
	s := newPackingStore(t)
	for n := range count {
		holdPacked(t, s, keyOf(n), bodyOf(n, size)).Release()
	}
	for n := range count {
		if n%10 != 0 {
			s.RemoveURL(keyOf(n).URL)
		}
	}
	eventually(t, "the holes are won back", func() bool { return s.Stats().Bytes < 2*hugePage+mib })
	for n := 0; n < count; n += 10 {
		o := s.Get(keyOf(n))
		if o == nil || !bytes.Equal(o.Body, bodyOf(n, size)) {
			t.Fatalf("object %d is lost or changed", n)
		}
		o.Release()
	}
}

func TestReadersNeverSeeAnotherObjectWhileBodiesMove(t *testing.T) {
	const keys = 400
	s, content := newPackingStore(t), bodyOf(0, 2*mib)
	var workers sync.WaitGroup
	var packedHits [3]int64
	for worker := range packedHits {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(2, uint64(worker)))
			for step := range 3000 {
				n := (step/10 + random.IntN(1+random.IntN(keys))/(1+step%2*7)) % keys
				body := content[n:][:33_000<<(n%6)]
				o, err := s.Get(keyOf(n)), error(nil)
				if o == nil {
					o, err = fill(s, keyOf(n), nil, body, int64(len(body)))
				} else if step%30 == 0 {
					old := o
					o, err = s.Refresh(old, nil, 0)
					old.Release()
				}
				if errors.Is(err, ErrOutdated) {
					continue
				} else if err != nil {
					t.Error(err)
					return
				}
				if touch(o, 1+n%2*popularUses); step%10 == 1 {
					time.Sleep(100 * time.Microsecond) // lets the mover in under this reader
				} else if step%50 == 2 {
					s.RemoveURL(o.URL)
				}
				if stats := s.Stats(); !bytes.Equal(o.Body, body) || stats.Bytes > stats.Limit {
					t.Errorf("object %d has the wrong bytes, or %+v is over the limit", n, stats)
				}
				if isPacked(o) {
					packedHits[worker]++
				}
				o.Release()
			}
		})
	}
	workers.Wait()
	if stats := s.Stats(); stats.Evictions == 0 || packedHits[0] == 0 {
		t.Errorf("got %d evictions and %d packed hits, want some of both", stats.Evictions, packedHits[0])
	}
	for n := range keys {
		s.RemoveURL(keyOf(n).URL)
	}
	awaitEmpty(t, s)
}
