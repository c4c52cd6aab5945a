// Package buf pools byte buffers, so that a connection holds memory only while
// it has bytes in hand.
package buf

import (
	"math/bits"
	"sync"
)

const (
	minShift = 10 // 1 KiB
	classes  = 11 // up to 1 MiB; larger buffers are left to the collector
)

// Buf is a pooled buffer. Its holder may reslice B from the start, and nothing else.
type Buf struct {
	B []byte

	class    int
	released bool
}

var pools [classes]sync.Pool

// Get returns an empty buffer with room for at least size bytes.
func Get(size int) *Buf {
	class := bits.Len(uint(max(size, 1)-1) >> minShift)
	if class < classes {
		if b, ok := pools[class].Get().(*Buf); ok {
			b.released = false
			return b
		}
	}
	return &Buf{B: make([]byte, 0, 1<<(minShift+class)), class: class}
}

// Release gives the buffer back. No slice of it may be used afterwards.
func (b *Buf) Release() {
	if b.released {
		panic("buf: released twice")
	}
	b.released = true
	b.B = b.B[:0]
	Poison(b.B[:cap(b.B)])
	if b.class < classes {
		pools[b.class].Put(b)
	}
}

// Append adds p to b, which may be nil, and returns the buffer that holds the
// result. If that is a new one, b has been released.
func Append(b *Buf, p []byte) *Buf {
	if b == nil {
		b = Get(len(p))
	} else if len(p) > cap(b.B)-len(b.B) {
		grown := Get(len(b.B) + len(p))
		grown.B = append(grown.B, b.B...)
		b.Release()
		b = grown
	}
	b.B = append(b.B, p...)
	return b
}

// Poison overwrites memory that is about to be reused, in builds that check
// invariants, so that a late reader sees nonsense instead of plausible bytes.
func Poison(p []byte) {
	if Invariants && len(p) > 0 {
		p[0] = 0xDB
		for n := 1; n < len(p); n *= 2 {
			copy(p[n:], p[:n])
		}
	}
}
