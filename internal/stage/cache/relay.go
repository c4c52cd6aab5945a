package cache

import (
	"net/http"
	"time"

	"edgego/internal/msg"
)

// laggardLimit is how long one reader of a relayed body may keep the others waiting.
const laggardLimit = 10 * time.Second

var errLaggard = msg.Refuse(http.StatusRequestTimeout, "the client fell behind the others that share a response too large to store")

// relay hands a piece to every reader. One that holds up the others is cut off.
func (f *fill) relay(piece []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.relaying {
		f.stage.uncacheable.set(f.id, uncacheableFor)
	}
	f.piece, f.pieceAt, f.relaying, f.behind = piece, f.size(), true, 0
	f.abandonIfUnwanted()
	for _, r := range f.readers {
		if r.behind = r.position < f.size(); r.behind {
			f.behind++
		}
	}
	f.changed.Broadcast()
	for f.behind > 0 {
		if f.hasLaggards() {
			f.awaitLaggards()
		} else {
			f.changed.Wait()
		}
	}
}

// hasLaggards reports whether some readers wait for others. f.mu is held.
func (f *fill) hasLaggards() bool { return f.behind > 0 && f.behind < len(f.readers) }

// awaitLaggards returns once no reader waits for another. f.mu is held.
func (f *fill) awaitLaggards() {
	overdue := false
	limit := time.AfterFunc(laggardLimit, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		overdue = true
		f.changed.Broadcast()
	})
	defer limit.Stop()
	for f.hasLaggards() && !overdue {
		f.changed.Wait()
	}
	for i := len(f.readers) - 1; i >= 0 && f.hasLaggards(); i-- {
		if r := f.readers[i]; r.behind {
			f.dismiss(r, errLaggard)
		}
	}
}

// caughtUp notes that a reader has reached a position. f.mu is held.
func (f *fill) caughtUp(r *reader, position int64) {
	if r.behind && position >= f.size() {
		r.behind = false
		// The first to catch up starts the others' time; the last frees the piece.
		if f.behind--; f.behind == 0 || f.behind >= len(f.readers)-1 {
			f.changed.Broadcast()
		}
	}
}
