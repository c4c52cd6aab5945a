// Package purge makes a purge take constant time, however much it covers.
//
// A purge enters a mark and its sequence number in a ledger. An object carries
// the number up to which it is known to be clear, at first that at which its
// fetch began, and is compared with the later marks when it is next used. So a
// purge also beats every fetch and revalidation under way.
package purge

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"edgego/internal/msg"
)

// Sequence orders purges and fetches.
type Sequence uint64

// Capacity is the most marks that a ledger should hold. Its owner retires them in time.
const Capacity = 1 << 16

// Stamp says when a purge took place.
type Stamp struct {
	Sequence Sequence
	Second   int64 // Unix time
}

// Ledger holds purges until every object has been compared with them. The zero Ledger is empty.
type Ledger struct {
	mu sync.RWMutex
	// floor covers whatever is not clear up to it. That is a purge of everything,
	// and what keeps retired marks from mattering.
	floor   Sequence
	marks   map[uint64]Stamp
	latest  [kinds]Sequence // with which most objects need no lookup for most kinds
	softest Sequence        // of the latest soft purge
	lengths []prefixLength  // in rising order
}

type prefixLength struct {
	length int
	latest Sequence
}

// Add enters marks.
func (l *Ledger) Add(stamp Stamp, marks ...Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.marks == nil {
		l.marks = map[uint64]Stamp{}
	}
	for _, m := range marks {
		if m.CoversAll() {
			l.retire(stamp.Sequence)
			continue
		}
		l.marks[m.ID()], l.latest[m.Kind] = stamp, max(l.latest[m.Kind], stamp.Sequence)
		if m.Soft {
			l.softest = max(l.softest, stamp.Sequence)
		}
		if m.Kind == Prefix {
			i, found := slices.BinarySearchFunc(l.lengths, int(m.Length), func(p prefixLength, n int) int { return p.length - n })
			if !found {
				l.lengths = slices.Insert(l.lengths, i, prefixLength{length: int(m.Length)})
			}
			l.lengths[i].latest = max(l.lengths[i].latest, stamp.Sequence)
		}
	}
}

// CoversAll reports whether the purge leaves nothing.
func (m Mark) CoversAll() bool { return m.Kind == All && !m.Soft }

// Retire forgets the marks up to a sequence. Objects that are not yet clear up to it are lost.
func (l *Ledger) Retire(upTo Sequence) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retire(upTo)
}

func (l *Ledger) retire(upTo Sequence) {
	l.floor = max(l.floor, upTo)
	maps.DeleteFunc(l.marks, func(_ uint64, s Stamp) bool { return s.Sequence <= upTo })
	l.lengths = slices.DeleteFunc(l.lengths, func(p prefixLength) bool { return p.latest <= upTo })
}

// Len returns the number of marks.
func (l *Ledger) Len() int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.marks)
}

// Verdict is what purges have done to an object. The zero Verdict is nothing.
type Verdict struct {
	Gone    bool
	StaleAt int64 // in Unix seconds, if a soft purge covers it
}

// Clear reports whether no purge covers the object.
func (v Verdict) Clear() bool { return v == Verdict{} }

// Judge compares an object with the purges after the sequence up to which it is clear.
func (l *Ledger) Judge(key []byte, tags Tags, clear Sequence) Verdict {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if clear < l.floor {
		return Verdict{Gone: true}
	}
	t, url := trial{ledger: l, clear: clear}, URLOf(key)
	if l.latest[All] > clear {
		t.try(MarkOf(All, nil))
	}
	if l.latest[URL] > clear {
		t.try(MarkOf(URL, url))
	}
	for i := 0; l.latest[Prefix] > clear && i < len(l.lengths) && l.lengths[i].length <= len(url); i++ {
		if p := l.lengths[i]; p.latest > clear {
			t.try(MarkOf(Prefix, url[:p.length]))
		}
	}
	if max(l.latest[Host], l.latest[Tag], l.latest[SiteTag]) <= clear {
		return t.Verdict
	}
	authority, _, _ := bytes.Cut(url, []byte("/"))
	t.try(MarkOf(Host, msg.Hostname(authority)))
	for rest := tags; len(rest) >= tagSize; rest = rest[tagSize:] {
		site, tag := binary.LittleEndian.Uint64(tags), binary.LittleEndian.Uint64(rest)
		t.try(Mark{Hash: tag, Kind: Tag})
		t.try(Mark{Hash: join(site, tag), Kind: SiteTag})
	}
	return t.Verdict
}

type trial struct {
	Verdict
	ledger *Ledger
	clear  Sequence
}

// try looks for a hard and a soft purge of a mark.
func (t *trial) try(m Mark) {
	l := t.ledger
	if t.Gone || l.latest[m.Kind] <= t.clear {
		return
	} else if l.marks[m.ID()].Sequence > t.clear {
		t.Verdict = Verdict{Gone: true}
	} else if m.Soft = true; l.softest > t.clear {
		if s := l.marks[m.ID()]; s.Sequence > t.clear && (t.StaleAt == 0 || s.Second < t.StaleAt) {
			t.StaleAt = s.Second
		}
	}
}
