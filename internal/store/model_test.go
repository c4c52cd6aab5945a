package store

import (
	"bytes"
	"errors"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"edgego/internal/msg"
)

type modelKey struct{ url, scope, variant int }

func (k modelKey) key() Key {
	return Key{URL: keyOf(k.url).URL, Scope: uint64(k.scope), Variant: make([]byte, k.variant)}
}

type version struct{ meta, body []byte }

type holding struct {
	*Object
	version
	key modelKey
}

// model is what a store must hold, but for what it has evicted.
type model struct {
	store  *Store
	latest map[modelKey]version
	held   []holding
	serial int
}

const modelURLs = 6

func drawKey(t *rapid.T) modelKey {
	return modelKey{rapid.IntRange(0, modelURLs-1).Draw(t, "url"), rapid.IntRange(0, 1).Draw(t, "scope"), rapid.IntRange(0, 1).Draw(t, "variant")}
}

func (m *model) fresh(size int) []byte {
	m.serial++
	return bodyOf(m.serial, size)
}

func (m *model) drawHeld(t *rapid.T) int {
	if len(m.held) == 0 {
		t.Skip()
	}
	return rapid.IntRange(0, len(m.held)-1).Draw(t, "held")
}

func (m *model) record(t *rapid.T, k modelKey, v version, o *Object, err error) {
	if err == nil {
		m.latest[k] = v
		o.Release()
	} else if !errors.Is(err, ErrNoRoom) || len(m.held) == 0 {
		t.Fatalf("storing with %d objects held: %v", len(m.held), err)
	}
}

func (m *model) Insert(t *rapid.T) {
	size := rapid.SampledFrom([]int{0, 200, 5000, msg.ZeroCopyFrom - 5000, 60_000, 300_000}).Draw(t, "size") + rapid.IntRange(0, 5000).Draw(t, "more")
	k, v := drawKey(t), version{m.fresh(16), m.fresh(size)}
	o, err := fill(m.store, k.key(), v.meta, v.body, rapid.SampledFrom([]int64{int64(size), -1}).Draw(t, "length"))
	m.record(t, k, v, o, err)
}

func (m *model) Refresh(t *rapid.T) {
	h := m.held[m.drawHeld(t)]
	v, stored := version{m.fresh(300), h.body}, h.Stored()
	if o, err := m.store.Refresh(h.Object, v.meta, 0); stored {
		m.record(t, h.key, v, o, err)
	} else if err == nil {
		t.Fatal("an object that had left the store came back")
	}
}

func (m *model) Purge(t *rapid.T) {
	url := drawKey(t).url
	m.store.RemoveURL(keyOf(url).URL)
	for k := range m.latest {
		if k.url == url {
			delete(m.latest, k)
		}
	}
}

func (m *model) Hold(t *rapid.T) {
	k := drawKey(t)
	if o := m.store.Get(k.key()); o != nil {
		o.Touch()
		m.held = append(m.held, holding{o.Retain(), m.latest[k], k})
		o.Release()
	}
}

func (m *model) Release(t *rapid.T) {
	i := m.drawHeld(t)
	m.held[i].Release()
	m.held = slices.Delete(m.held, i, i+1)
}

func (m *model) Check(t *rapid.T) {
	verify := func(o *Object, want version) {
		if !bytes.Equal(o.Meta, want.meta) || !bytes.Equal(o.Body, want.body) {
			t.Fatalf("%s has the wrong bytes", o.URL)
		}
	}
	for _, h := range m.held {
		verify(h.Object, h.version)
	}
	found := int64(0)
	for k, v := range m.latest {
		if o := m.store.Get(k.key()); o != nil {
			verify(o, v)
			o.Release()
			found++
		}
	}
	stats := m.store.Stats()
	if stats.Bytes > stats.Limit || stats.Objects != found || found+stats.Evictions < int64(len(m.latest)) {
		t.Fatalf("found %d of %d objects, with %+v", found, len(m.latest), stats)
	}
}

func TestModel(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		s, err := New(mib, mib/2)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		m := &model{store: s, latest: map[modelKey]version{}}
		t.Repeat(rapid.StateMachineActions(m))
		for url := range modelURLs {
			s.RemoveURL(keyOf(url).URL)
		}
		for _, h := range m.held {
			h.Release()
		}
		if unaccounted(s) != 0 || s.slabs.idleBytes != 0 || len(s.extents.inUse) != 0 {
			t.Fatalf("an empty store has %d bytes, %d idle ones and %d extents", unaccounted(s), s.slabs.idleBytes, len(s.extents.inUse))
		}
	})
}
